"""The browser actions and locators that several tests use."""

from playwright.sync_api import expect

# A full leaderboard takes minutes on a slow CPU, and may have to export the encoders first.
SCORING_TIMEOUT_MS = 600_000


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def select_option(page, dropdown_label, option):
    page.get_by_label(dropdown_label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()
    # The options stay in the DOM during the fade-out, and would match in the next call.
    expect(page.get_by_role("option")).to_have_count(0)


def upload_files(page, *paths):
    open_tab(page, "New audit")
    page.locator("#files input[type=file]").set_input_files(paths)


def start_audit(page, name, methods=("regex", "hybrid")):
    page.get_by_label("Name", exact=True).fill(name)
    if not page.get_by_label("regex (").is_visible():
        page.get_by_role("button", name="Methods and judge").click()
    expect(page.get_by_label("regex (")).to_be_visible()
    for checkbox in page.get_by_role("checkbox").all():
        checkbox.set_checked(checkbox.get_attribute("name") in methods)
    click_button(page, "Run the audit")
    expect(page.get_by_label("Audit", exact=True)).to_have_value(name)


def run_audit(page, path, name, methods=("regex", "hybrid")):
    upload_files(page, path)
    expect(page.locator("#preview .section-title")).to_be_visible()
    start_audit(page, name, methods)
    wait_for_scoring(page, methods[-1])


def wait_for_scoring(page, method):
    expect(page.locator("#status-bar")).to_be_hidden(timeout=SCORING_TIMEOUT_MS)
    expect(page.get_by_label("After", exact=True)).to_have_value(method)


def open_review(page):
    open_tab(page, "Review")
    expect(page.locator("#review-card .rc-card")).to_be_visible()


def expect_label_count(page, label_count):
    expect(page.locator("#review-status")).to_contain_text(f" {label_count} labelled")


def label_first_answer(page):
    open_review(page)
    page.keyboard.press("r")
    expect_label_count(page, 1)


def get_ranked_names(page, column):
    return page.locator(f"#ranking .rc-{column} .rc-name")


def find_audit_row(page, name):
    open_tab(page, "My audits")
    return page.locator(".audit-row", has=page.get_by_text(name, exact=True))


def download_text(page, link_label):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_label).click()
    return download.value.path().read_text()
