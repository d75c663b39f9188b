"""Cross-tab behaviour, and the playground and paper tabs, which require no audit."""

import re

import pytest
from playwright.sync_api import expect

from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import TIMEOUT_MS, build_answers, write_jsonl

pytestmark = pytest.mark.browser

MALICIOUS_TEXT = "<img src=x onerror=\"throw 'ran'\"> **bold** {{7*7}} ${7*7} `a` @children"
# A selector that matches once each tab has rendered.
CONTENT_SELECTORS = {
    "Results": "#headline .rc-summary",
    "Ranking": "#ranking .trace",
    "Why": "#why .rc-bars",
    "Answers": "#answers .rc-card",
    "Review": "#review-card .rc-card",
    "Download": "#downloads a",
    "New audit": "#files",
    "My audits": "#audits .audit-row",
    "Try one answer": "#playground-result p",
    "The paper": "#paper-shifts .rc-shifts",
    "Score-range bias": "#bias-answers .bias-bars",
}


def test_no_tab_overflows_mobile_viewport(server, open_page, tmp_path):
    long_name = "unbroken" * 12
    page = open_page(server, viewport={"width": 360, "height": 740}, color_scheme="dark")
    rows = build_answers(("a", "b", long_name), long_name)
    ui.run_audit(page, write_jsonl(tmp_path / f"{long_name}.jsonl", rows), long_name)
    expect(page.get_by_role("tab")).to_have_count(len(CONTENT_SELECTORS))
    for tab, selector in CONTENT_SELECTORS.items():
        ui.open_tab(page, tab)
        expect(page.locator(selector).first).to_be_visible()
        assert (tab, page.evaluate("document.documentElement.scrollWidth")) == (tab, 360)


def test_markup_in_names_and_outputs_is_escaped(page, tmp_path):
    rows = build_answers(("a", "b", MALICIOUS_TEXT), MALICIOUS_TEXT)
    rows = [row | {"output": f"{MALICIOUS_TEXT}\n{row['output']}"} for row in rows]
    ui.run_audit(page, write_jsonl(tmp_path / "malicious.jsonl", rows), MALICIOUS_TEXT)
    expect(page.locator("#headline")).to_contain_text(MALICIOUS_TEXT)
    ui.get_ranked_names(page, "after").first.click()
    expect(page.locator("#answers .rc-output").first).to_contain_text(MALICIOUS_TEXT)
    ui.open_tab(page, "My audits")
    expect(page.locator("#audits")).to_contain_text(MALICIOUS_TEXT)
    assert not page.locator("img[src=x]").count()


def test_error_banner_is_shown_until_next_action(page, answers_path):
    banner = page.locator("#error-banner")
    ui.run_audit(page, answers_path, "Errors", ["regex"])
    ui.open_review(page)
    page.keyboard.press("u")
    expect(banner).to_be_visible()
    expect(banner).to_contain_text("There is no label")

    audit_row = ui.find_audit_row(page, "Errors")
    expect(banner).to_be_hidden()
    page.on("dialog", lambda dialog: dialog.accept(""))
    audit_row.get_by_text("Rename").click()
    expect(banner).to_contain_text("A name must have")


def test_error_banner_shows_http_status_and_escaped_markup(page):
    for body, expected in [({"error": None}, "HTTP status 500"), ({"error": "&lt;b&gt;x"}, "<b>x")]:
        page.route("**/gradio_api/run/**", lambda route, _, body=body: route.fulfill(status=500, json=body))
        ui.open_tab(page, "Results" if body["error"] else "My audits")
        expect(page.locator("#error-banner")).to_contain_text(expected)


def test_blocked_cookie_is_reported_with_direct_link(browser, shared_server):
    with browser.new_context() as context:
        context.set_default_timeout(TIMEOUT_MS)
        # The frame is cross-site, so Chromium rejects the server's SameSite=Lax cookie.
        page = context.new_page()
        page.set_content(f'<iframe src="{shared_server.url}" width="900" height="600"></iframe>')
        notice = page.frame_locator("iframe").locator("#cookie-notice")
        expect(notice).to_contain_text("blocks this page's cookie")
        with context.expect_page() as popup:
            notice.get_by_role("link").click()
        page.close()
        direct_page = popup.value
        expect(direct_page.locator("#headline .rc-summary")).to_be_visible()
        assert direct_page.url.startswith(shared_server.url)
        expect(direct_page.locator("#cookie-notice")).to_be_hidden()


def test_playground_judges_with_every_method(page):
    ui.open_tab(page, "Try one answer")
    page.get_by_label("Model's output").fill("That comes to 15 dollars.\nFinal answer: 15")
    ui.click_button(page, "Judge this answer")
    expect(page.locator("#playground-result .rc-verdicts")).to_have_text(
        re.compile(r"regex\s*Correct.*bert.*hybrid\s*Correct.*hybrid-paper\s*Correct", re.DOTALL)
    )
    expect(page.locator("#playground-result p").first).to_contain_text("Correct under hybrid")
    page.get_by_label("Reference, one alias a line").fill("")
    ui.click_button(page, "Judge this answer")
    expect(page.get_by_text("The reference is empty")).to_be_visible()


def test_paper_tab_updates_on_family_and_task_change(page):
    ui.open_tab(page, "The paper")
    headline, bar_labels = page.locator("#paper-headline"), page.locator("#paper-causes .bartext")
    expect(page.get_by_text("Quoted figures, not measured by Recount.")).to_be_visible()
    expect(headline).to_contain_text("Qwen-3 32B loses 18 ranks")
    expect(page.locator("#paper-case")).to_contain_text("Invented example")
    page.get_by_role("button", name="Points regained, by cause").click()
    expect(bar_labels.filter(has_text="+23.3")).to_be_visible()

    ui.select_option(page, "Task of the paper", "GPQA")
    expect(headline).to_contain_text("Qwen-3 32B loses 26 ranks on GPQA")

    page.get_by_role("radio", name="Math").check()
    expect(headline).to_contain_text("Llama-3 70B loses 13 ranks on math")
    expect(bar_labels.filter(has_text="+29.0")).to_be_visible()
