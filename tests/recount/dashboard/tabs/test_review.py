import csv
import json
import re
import signal
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import build_answers, write_jsonl

pytestmark = pytest.mark.browser


def test_example_is_labelled_in_copy(page):
    ui.open_tab(page, "Review")
    ui.click_button(page, "Make my own copy of the example")
    expect(page.locator("#review-card .rc-card")).to_be_visible()
    page.locator("#key-c").click()
    ui.expect_label_count(page, 1)


def test_fully_labelled_single_method_audit_shows_empty_states(page, tmp_path):
    rows = [row | {"label": True} for row in build_answers()]
    ui.run_audit(page, write_jsonl(tmp_path / "labelled.jsonl", rows), "Labelled", ["regex"])
    ui.open_tab(page, "Review")
    expect(page.locator("#review-status")).to_contain_text("Every answer has a label")
    expect(page.locator("#key-c")).to_be_hidden()
    ui.open_tab(page, "Answers")
    expect(page.locator("#answers")).to_contain_text("two different methods")


def test_label_is_cleared_only_in_view_that_set_it(page, answers_path):
    ui.run_audit(page, answers_path, "Corrected")
    ui.label_first_answer(page)

    ui.open_tab(page, "Answers")
    expect(page.locator("#answers .answer")).to_have_count(10)
    unlabelled_button = page.locator(".manual-label:not(:has([aria-pressed=true])) button").first
    answer_id = unlabelled_button.get_attribute("data-label").split()[0]
    incorrect_button = page.locator(f'[data-label="{answer_id} incorrect"]')
    incorrect_button.click()
    expect(incorrect_button).to_have_attribute("aria-pressed", "true")

    ui.open_review(page)
    page.locator("#key-u").click()
    ui.expect_label_count(page, 0)
    # A key press is ignored while the previous undo is pending, and this undo is idempotent.
    for _ in range(30):
        page.keyboard.press("u")
        with suppress(PlaywrightTimeoutError):
            page.locator("#error-banner").wait_for(timeout=4000)
            break
    expect(page.locator("#error-banner")).to_contain_text("There is no label")

    ui.open_tab(page, "Answers")
    expect(incorrect_button).to_have_attribute("aria-pressed", "true")
    page.locator(f'[data-label="{answer_id} clear"]').click()
    expect(page.locator("#answers [aria-pressed=true]")).to_have_count(0)


def test_shortcuts_are_ignored_in_focused_control(page, answers_path):
    ui.run_audit(page, answers_path, "Shortcuts", ["regex"])
    ui.open_review(page)
    page.evaluate(
        "window.clickedIds = []; addEventListener('click', (event) => clickedIds.push(event.target.id))"
    )
    dropdowns = [page.get_by_label(name, exact=True) for name in ("Before", "After", "Task", "Audit")]
    for control in [*dropdowns, page.locator("#controls [type=range]")]:
        control.focus()
        for key in "cirwu":
            page.keyboard.press(key)
    assert page.evaluate("clickedIds") == []

    page.locator("#review-status").click()
    page.keyboard.press("r")
    ui.expect_label_count(page, 1)


def test_random_sample_checkbox_changes_review_and_report(page, tmp_path):
    rows = [
        row | {"label": row["reference"] in row["output"] if index % 2 else None}
        for index, row in enumerate(build_answers())
    ]
    checkbox = page.get_by_label("The file's labels are a random sample")
    expect(checkbox).to_be_hidden()
    ui.run_audit(page, write_jsonl(tmp_path / "labelled.jsonl", rows), "Partly labelled")
    ui.open_tab(page, "Review")
    expect(page.locator("#corrected")).to_contain_text("treated as hand-picked")
    checkbox.check()
    expect(page.locator("#corrected")).to_contain_text("100.0% of 60 random labels")
    ui.open_tab(page, "Download")
    assert "100.0% of 60 random labels" in ui.download_text(page, "Report")


def download_all(page):
    ui.open_tab(page, "Download")
    links = "Report", "Ranking as CSV", "Ranking as Markdown", "Verdicts"
    return [ui.download_text(page, link) for link in links]


def test_correction_changes_ranking_and_downloads_and_survives_restart(start_server, open_page, tmp_path):
    # The harness credits all 10 answers of `a`. `regex` rejects one, which drops `a` into a tie with `b`.
    rows = [
        {"model": model, "id": index, "question": f"What is {index}?", "reference": str(index)}
        | {"output": f"Final answer: {index or incorrect_text}", "reported": index > 0 or model == "a"}
        for model, incorrect_text in (("a", "nil"), ("b", "5"))
        for index in range(10)
    ]
    server = start_server()
    page = open_page(server)
    ui.run_audit(page, write_jsonl(tmp_path / "tied.jsonl", rows), "Tied", ["regex"])
    expect(page.locator("#ranking .rc-after .rc-rank")).to_have_text(["=1", "=1"])
    original_downloads = download_all(page)

    ui.open_tab(page, "Answers")
    ui.click_button(page, "Correct")
    expect(page.locator("#answers .rc-verdicts")).to_contain_text(re.compile(r"final\s*Correct"))
    server.restart(signal.SIGKILL)
    restarted_page = open_page(server)
    ui.select_option(restarted_page, "Audit", "Tied")

    expect(restarted_page.locator("#headline")).to_contain_text("Overruled: 1 regex verdict (1 to correct")
    expect(restarted_page.locator("#ranking .rc-after .rc-rank")).to_have_text(["1", "2"])
    expect(restarted_page.locator("#ranking .rc-after .rc-score b")).to_have_text(["100.0", "90.0"])
    report, ranking, markdown, verdicts = downloads = download_all(restarted_page)
    assert all(new != old for new, old in zip(downloads, original_downloads, strict=True))
    records = [
        (row["regex_score"], row["final_score"], row["final_rank"])
        for row in csv.DictReader(ranking.splitlines())
    ]
    assert records == [("90.0", "100.0", "1"), ("90.0", "90.0", "2")]
    assert "Applied: 1 label. Overruled: 1 regex verdict" in report
    assert "| 90.0 | 100.0 (" in markdown
    assert json.loads(verdicts.splitlines()[0])["hand_label"] is True


def test_correction_changes_the_open_ranking(page, answers_path):
    ui.run_audit(page, answers_path, "Live")
    ui.open_tab(page, "Answers")
    ui.click_button(page, "Incorrect")
    expect(page.locator("#headline")).to_contain_text("1st under hybrid with labels")
    ui.open_tab(page, "Ranking")
    expect(page.locator("#ranking .rc-after .rc-score b").first).to_have_text("92.5")


def test_suspect_reference_is_fixed_and_restored(page, answers_path):
    ui.run_audit(page, answers_path, "Suspect")
    ui.open_tab(page, "Why")
    page.get_by_label("Suspect references").check()
    ui.click_button(page, "Replace the reference with it")
    expect(page.locator("#headline")).to_contain_text("The reference is replaced on 1 question")
    ui.click_button(page, "Restore")
    expect(page.locator("#headline")).not_to_contain_text("replaced")


def test_label_bar_stays_in_view_on_a_phone(open_page, server, tmp_path):
    rows = [row | {"question": row["question"] + "\nline" * 60} for row in build_answers()]
    page = open_page(server, viewport={"width": 375, "height": 667})
    ui.run_audit(page, write_jsonl(tmp_path / "long.jsonl", rows), "Phone", ["regex"])
    ui.open_review(page)
    for offset in (0, 900):
        page.evaluate("offset => scrollTo(0, offset)", offset)
        for button in page.locator("#review-bar button").all():
            expect(button).to_be_in_viewport(ratio=1)
