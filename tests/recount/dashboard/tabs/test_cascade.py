import json
import re

import pytest
from playwright.sync_api import expect

from judge.errors import RecountError
from judge.methods import JudgeSettings
from leaderboard import example
from recount.dashboard.tabs.new_audit_controls import apply_request_cap
from tests.factories import write_jsonl
from tests.recount.dashboard import ui


@pytest.mark.parametrize(("text", "expected"), [("", 10), (" 0 ", 0), ("10", 10)])
def test_request_cap_defaults_to_server_cap(text, expected):
    assert apply_request_cap(JudgeSettings(llm_max_requests=10), text).llm_max_requests == expected


@pytest.mark.parametrize("text", ["11", "-1", "many"])
def test_invalid_or_excessive_request_cap_is_rejected(text):
    with pytest.raises(RecountError, match="request cap"):
        apply_request_cap(JudgeSettings(llm_max_requests=10), text)


@pytest.mark.browser
def test_cap_of_zero_counts_requests_and_higher_cap_sends_them(
    start_server, open_page, scripted_server, tmp_path
):
    scripted_server.reply = lambda prompt: "Verdict: correct"
    # The example has answers on which the built-in judge is uncertain.
    rows = [json.loads(line) for line in example.ANSWERS_PATH.read_text().splitlines()]
    path = write_jsonl(tmp_path / "trivia.jsonl", [row for row in rows if row["task"] == "trivia"])
    page = open_page(start_server(llm_model="grader", llm_url=scripted_server.url))
    ui.upload_files(page, path)
    page.get_by_role("button", name="Methods and judge").click()
    page.get_by_label("Request cap for cascade").fill("0")
    ui.start_audit(page, "Trivia", ["regex", "cascade"])
    expect(page.locator("#status")).to_contain_text("raise the request cap to")
    expect(page.get_by_label("After", exact=True)).to_have_value("cascade")
    assert not scripted_server.prompts
    request_count = int(re.search(r"cap to (\d+)", page.locator("#status").inner_text())[1])

    ui.open_tab(page, "My audits")
    ui.click_button(page, "Settings")
    expect(page.get_by_label("Request cap for cascade")).to_have_value("0")
    page.get_by_label("Request cap for cascade").fill("")
    ui.start_audit(page, "Uncapped", ["regex", "cascade"])
    ui.wait_for_scoring(page, "cascade")
    assert len(scripted_server.prompts) == request_count
