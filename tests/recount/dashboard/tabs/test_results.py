import csv
import json
import re
import threading

import pytest
from playwright.sync_api import expect

from leaderboard import example
from leaderboard.boards import DEFAULT_BOARD
from tests.leaderboard.report.factories import (
    MALICIOUS_MODEL,
    MALICIOUS_OUTPUT,
    build_malicious_dataset,
    create_audit,
)
from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import build_answers, write_jsonl

pytestmark = pytest.mark.browser


def test_page_opens_on_public_board_and_offers_example(page):
    expect(page.locator("#headline")).to_contain_text("The biggest mover is")
    expect(ui.get_ranked_names(page, "after")).to_have_count(5)
    expect(page.locator("#ranking .scatterlayer .trace").first).to_be_attached()
    expect(page.locator("#status-bar")).to_be_hidden()
    expect(page.locator("#about a").first).to_have_attribute("href", DEFAULT_BOARD.source_url)
    page.set_viewport_size({"width": 375, "height": 667})
    expect(page.locator("#ranking .rc-after .rc-row").nth(1)).to_be_in_viewport(ratio=1)

    ui.select_option(page, "Audit", example.AUDIT_NAME)
    assert ui.download_text(page, "format sample") == example.ANSWERS_PATH.read_text()


def test_ranking_updates_on_upload_and_method_change(page, answers_path):
    ui.run_audit(page, answers_path, "Sums", ("regex", "bert", "hybrid"))
    expect(ui.get_ranked_names(page, "before")).to_have_text(["tidy", "steady", "chatty"])
    expect(ui.get_ranked_names(page, "after")).to_have_text(["chatty", "tidy", "steady"])
    expect(page.locator("#headline")).to_contain_text("chatty, up 2 ranks")

    ui.select_option(page, "Before", "hybrid")
    ui.select_option(page, "After", "regex")
    expect(ui.get_ranked_names(page, "before")).to_have_text(["chatty", "tidy", "steady"])
    expect(page.locator("#headline")).to_contain_text("chatty, down 2 ranks")

    expect(page).to_have_url(re.compile("baseline=hybrid&method=regex"))
    page.reload()
    expect(page.locator("#headline")).to_contain_text("chatty, down 2 ranks")


def test_task_threshold_and_view_are_restored_from_address(page):
    ui.select_option(page, "Audit", example.AUDIT_NAME)
    expect(page.locator("#headline")).to_contain_text("in 3 tasks")
    ui.select_option(page, "Task", "trivia")
    expect(page.locator("#headline")).to_contain_text("questions of trivia")
    ui.select_option(page, "After", "bert")
    expect(page.locator("#ranking .rc-column-head").last).to_contain_text("bert")
    default_ranking = page.locator("#ranking").text_content()
    page.get_by_role("slider").press("End")
    expect(page.locator("#ranking")).not_to_have_text(default_ranking)

    ui.open_tab(page, "Why")
    query = "?audit=example&baseline=regex&method=bert&task=trivia&threshold=0.99&tab=Why"
    expect(page).to_have_url(re.compile(f"{re.escape(query)}$"))
    page.reload()
    expect(page.locator("#why .rc-bars")).to_be_visible()
    expect(page.get_by_label("After", exact=True)).to_have_value("bert")
    expect(page.get_by_label("Task", exact=True)).to_have_value("trivia")
    expect(page.get_by_role("slider")).to_have_value("0.99")


def test_samples_and_groups_change_ranking_and_downloads(page, tmp_path):
    # Of two samples, one is correct on each even question. Both are incorrect on the others.
    rows = [
        row
        | {"output": f"Final answer: {int(row['reference']) + offset + index % 2}", "level": f"l{index % 2}"}
        for index, row in enumerate(build_answers(["one"]))
        for offset in (0, 1)
    ]
    ui.run_audit(page, write_jsonl(tmp_path / "samples.jsonl", rows), "Samples", ["regex"])
    score = page.locator("#ranking .rc-after .rc-score b")
    expect(score).to_have_text("25.0")
    ui.select_option(page, "Repeated samples", "pass@2")
    expect(score).to_have_text("50.0")
    ui.select_option(page, "Group by", "level")
    expect(page.locator("#headline")).to_contain_text("in 2 groups")
    ui.open_tab(page, "Download")
    [record] = csv.DictReader(ui.download_text(page, "Ranking as CSV").splitlines())
    assert (record["samples"], record["final_score:l0"], record["final_score:l1"]) == (
        "pass@2",
        "100.0",
        "0.0",
    )


@pytest.mark.parametrize("source", ["synthetic", "zeroeval_gsm8k"])
def test_workflow_runs_from_largest_rank_shift_to_report(page, answers_path, source, request):
    if source != "synthetic":
        answers_path = request.getfixturevalue("public_data") / "boards" / f"{source}.jsonl.gz"
    ui.run_audit(page, answers_path, source)
    shifted_model = re.search(r"biggest mover is (.+?), ", page.locator("#headline").inner_text())[1]

    page.locator(f'#ranking [data-model="{shifted_model}"]').first.click()
    expect(page.locator("#answers .rc-card > header b").nth(4)).to_have_text(shifted_model)
    expect(page.locator("#answers .rc-card mark").first).to_be_visible()

    ui.open_tab(page, "Review")
    for label_count in range(21):
        ui.expect_label_count(page, label_count)
        last_card_text = page.locator("#review-card").text_content()
        page.keyboard.press("w" if label_count % 4 else "r")
    ui.expect_label_count(page, 21)
    page.keyboard.press("u")
    expect(page.locator("#review-card")).to_have_text(last_card_text)
    expect(page.locator("#review-card")).not_to_contain_text("hybrid")
    expect(page.locator("#headline")).to_contain_text("Applied: 20 labels")
    expect(page.locator("#corrected")).to_contain_text("random labels")

    ui.open_tab(page, "Download")
    assert shifted_model in ui.download_text(page, "Report")
    labels = [json.loads(line)["label"] for line in ui.download_text(page, "Your labels").splitlines()]
    assert labels == [True, False, False, False] * 5


def test_answers_are_paged_filtered_searched_and_labelled(page, answers_path):
    ui.run_audit(page, answers_path, "Browsed")
    ui.open_tab(page, "Answers")
    pager = page.locator("#answers .pager").first
    expect(pager).to_contain_text("1–10 of 30 answers")
    ui.click_button(page, "Next")
    expect(pager).to_contain_text("11–20 of 30 answers")
    ui.select_option(page, "Show", "All answers")
    expect(pager).to_contain_text("1–10 of 120 answers")
    page.get_by_placeholder("Search").fill("is 17 plus")
    expect(pager).to_contain_text("1–3 of 3 answers")
    ui.select_option(page, "Cause", "Not parsed")
    expect(pager).to_contain_text("1–1 of 1 answer")
    ui.click_button(page, "Incorrect")
    expect(page.locator("#answers [aria-pressed=true]")).to_have_text("Incorrect")


def test_finished_methods_are_shown_while_scoring_is_cancelled_and_resumed(
    start_server,
    open_page,
    answers_path,
    scripted_server,
):
    unblock_event = threading.Event()

    def block_after_30_prompts(_prompt):
        if len(scripted_server.prompts) > 30:
            unblock_event.wait(600)
        return "Verdict: correct"

    scripted_server.reply = block_after_30_prompts
    server = start_server(shared=True, llm_model="slow", llm_url=scripted_server.url)
    page = open_page(server)
    try:
        ui.upload_files(page, answers_path)
        ui.start_audit(page, "Slow", ["regex", "hybrid", "llm"])
        expect(page.locator("#status")).to_contain_text("Scoring with llm")
        expect(ui.get_ranked_names(page, "after")).to_have_text(["chatty", "tidy", "steady"])

        ui.run_audit(open_page(server), answers_path, "Another session", ["regex"])

        ui.click_button(page, "Cancel")
        expect(page.locator("#status")).to_contain_text("unfinished: no ranking under llm")
        expect(ui.get_ranked_names(page, "after")).to_have_count(3)
    finally:
        unblock_event.set()
    ui.click_button(page, "Resume")
    expect(page.locator("#status-bar")).to_be_hidden()
    page.get_by_role("button", name="Every method's scores").click()
    expect(page.locator("#scores")).to_contain_text("llm")
    assert scripted_server.url not in page.content()


@pytest.fixture(scope="module")
def malicious_audit_server(start_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("why")
    create_audit(build_malicious_dataset(), directory).rename("Malicious")
    return start_server(database_url=f"sqlite:///{directory / 'recount.db'}")


@pytest.fixture
def why_page(open_page, malicious_audit_server):
    page = open_page(malicious_audit_server)
    ui.select_option(page, "Audit", "Malicious")
    expect(page.locator("#headline")).to_contain_text(MALICIOUS_MODEL)
    ui.open_tab(page, "Why")
    yield page
    assert page.evaluate("window.ran") is None


def test_why_view_renders_each_section(why_page):
    content = why_page.locator("#why")
    expect(content.locator(".rc-totals > *")).to_have_text(["+85.0", "-5.0"])
    expect(content.locator(".bartext", has_text="+85.0")).to_be_visible()

    why_page.get_by_role("radio", name="Task by task").check()
    expect(content.locator(".rc-heatmap tbody tr").first).to_contain_text("+86.7")
    expect(content.locator(".rc-heatmap thead")).to_contain_text("</script><script>")

    why_page.get_by_role("radio", name="No answer").check()
    expect(content).to_contain_text("How answers ended under regex")

    why_page.get_by_role("radio", name="Suspect references").check()
    expect(content).to_contain_text("What is 59 plus 100?")

    why_page.get_by_role("radio", name="Head to head").check()
    expect(content).to_contain_text("leads steady by 25.0 points")
    ui.select_option(why_page, "Second model", "twin-a")
    expect(content).to_contain_text("leads twin-a by 45.0 points")


def test_cause_bar_opens_escaped_flipped_answers(why_page):
    why_page.locator("#why").get_by_role("button", name="=1+1").click()
    expect(why_page.locator(".rc-output").first).to_contain_text(MALICIOUS_OUTPUT)
    expect(why_page.locator(".rc-card .rc-name").first).to_have_text(MALICIOUS_MODEL)
