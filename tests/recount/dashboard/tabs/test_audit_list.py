import signal

import pytest
from playwright.sync_api import expect

from leaderboard import example
from leaderboard.boards import DEFAULT_BOARD
from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import build_answers, write_jsonl

pytestmark = pytest.mark.browser


def test_audit_is_extended_edited_renamed_and_deleted_after_sigkill(start_server, open_page, answers_path):
    server = start_server()
    page = open_page(server)
    ui.run_audit(page, answers_path, "First", ["regex"])
    ui.label_first_answer(page)
    page.close()
    server.restart(signal.SIGKILL)

    page = open_page(server)
    ui.find_audit_row(page, "First").get_by_text("Add models").click()
    expect(page.locator("#read-status")).to_contain_text("to add to First")
    added_path = write_jsonl(answers_path.with_name("added.jsonl"), build_answers(["tidy"]))
    page.locator("#files input[type=file]").set_input_files(added_path)
    ui.click_button(page, "Run the audit")
    expect(page.locator("#form-error")).to_contain_text("two sets of answers")
    page.get_by_label("Name of the model tidy").fill("tidy-2")
    ui.click_button(page, "Run the audit")
    expect(ui.get_ranked_names(page, "after")).to_have_text(["tidy", "tidy-2", "steady", "chatty"])

    ui.find_audit_row(page, "First").get_by_text("Settings").click()
    ui.start_audit(page, "First", ["regex", "hybrid"])
    ui.wait_for_scoring(page, "hybrid")
    expect(ui.get_ranked_names(page, "after").first).to_have_text("chatty")
    ui.open_tab(page, "Review")
    ui.expect_label_count(page, 1)

    page.on("dialog", lambda dialog: dialog.accept("Second"))
    ui.find_audit_row(page, "First").get_by_text("Rename").click()
    ui.find_audit_row(page, "Second").get_by_text("Delete").click()
    expect(page.locator("#audits")).to_contain_text("You have no audits yet")
    ui.open_tab(page, "Results")
    expect(page.locator("#about")).to_contain_text(DEFAULT_BOARD.source_name)
    expect(page.locator("#audit-notice")).to_be_hidden()


def test_link_to_missing_audit_shows_notice(open_page, server):
    page = open_page(server, query="?audit=0123456789&task=sums")
    expect(page).to_have_url(f"{server.url}/?audit={DEFAULT_BOARD.key}")
    expect(page.locator("#audit-notice")).to_contain_text("has been deleted")
    ui.select_option(page, "Audit", example.AUDIT_NAME)
    expect(page.locator("#audit-notice")).to_be_hidden()


def test_ranking_updates_after_model_names_are_swapped(page, answers_path):
    ui.run_audit(page, answers_path, "Swapped", ["regex"])
    expect(ui.get_ranked_names(page, "after")).to_have_text(["tidy", "steady", "chatty"])
    ui.find_audit_row(page, "Swapped").get_by_text("Settings").click()
    expect(page.locator("#read-status")).to_contain_text("You are changing Swapped")
    page.get_by_label("Name of the model tidy").fill("chatty")
    page.get_by_label("Name of the model chatty").fill("tidy")
    ui.click_button(page, "Run the audit")
    expect(ui.get_ranked_names(page, "after")).to_have_text(["chatty", "steady", "tidy"])


def test_model_is_removed_in_settings(page, answers_path):
    ui.run_audit(page, answers_path, "Trimmed", ["regex"])
    expect(ui.get_ranked_names(page, "after")).to_have_text(["tidy", "steady", "chatty"])
    ui.find_audit_row(page, "Trimmed").get_by_text("Settings").click()
    expect(page.locator("#read-status")).to_contain_text("You are changing Trimmed")
    page.get_by_label("Remove steady").check()
    ui.click_button(page, "Run the audit")
    expect(ui.get_ranked_names(page, "after")).to_have_text(["tidy", "chatty"])


def test_added_task_is_matched_and_its_pattern_is_merged(page, answers_path):
    ui.run_audit(page, answers_path, "Extended", ["regex"])
    ui.find_audit_row(page, "Extended").get_by_text("Add models").click()
    expect(page.locator("#read-status")).to_contain_text("to add to Extended. Its tasks: sums.")
    rows = [row | {"output": f"Result: {row['reference']}"} for row in build_answers(["added"], "addition")]
    page.locator("#files input[type=file]").set_input_files(
        write_jsonl(answers_path.with_name("added.jsonl"), rows)
    )
    expect(page.locator("select[name=match] :checked")).to_have_text("sums (same questions)")
    page.locator("[name=marker]").select_option("pattern")
    page.locator("[name=pattern]").fill(r"Result: (\d+)")

    # An error renders the form again, which must preserve the pattern.
    page.get_by_label("Name of the model added").fill("tidy")
    ui.click_button(page, "Run the audit")
    expect(page.locator("#form-error")).to_contain_text("two sets of answers")
    expect(page.locator("[name=marker] option").first).to_contain_text("Final answer:")
    page.get_by_label("Name of the model tidy").fill("added")
    ui.click_button(page, "Run the audit")
    expect(ui.get_ranked_names(page, "after")).to_have_text(["added", "tidy", "steady", "chatty"])
    expect(page.locator("#ranking .rc-after .rc-score b")).to_have_text(["100.0", "60.0", "40.0", "20.0"])
