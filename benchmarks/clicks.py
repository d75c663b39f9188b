"""Measures the latency of the dashboard's most common clicks in Chromium, on an audit of one file."""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from db import open_database
from leaderboard import run_audit
from leaderboard.audit import Workspace
from leaderboard.example import store_example
from leaderboard.readers import ReadOptions

AUDIT_NAME = "Benchmark"
METHODS = ("regex", "hybrid")
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
RANKING_SELECTOR = "#ranking .rc-before, #ranking .rc-after"
PAGER_SELECTOR = "#answers .pager"
TEXT_EXPRESSION = "[...document.querySelectorAll(selector)].map(element => element.textContent).join('')"
# The delay between measurements, in which pending events complete.
IDLE_MS = 1500
# After it starts, the server stores the bundled boards in the background.
SERVER_PRELOAD_MS = 25_000
TIMEOUT_MS = 180_000


def measure_clicks(page: Page, task: str) -> None:
    def open_dropdown(label: str, option: str) -> Callable[[], None]:
        """Return the action that selects `option`."""
        page.get_by_label(label, exact=True).click()
        return page.get_by_role("option", name=option).first.click

    def print_latency(name: str, selector: str, action: Callable[[], None]) -> None:
        """Print the time from `action` until the text under `selector` changes."""
        initial_text = page.evaluate(f"selector => {TEXT_EXPRESSION}", selector)
        text_changed_script = f"([selector, before]) => ({TEXT_EXPRESSION} || before) !== before"
        start_time = time.perf_counter()
        action()
        page.wait_for_function(text_changed_script, arg=[selector, initial_text])
        print(f"{name}: {time.perf_counter() - start_time:.2f} s", flush=True)
        page.wait_for_timeout(IDLE_MS)

    open_dropdown("Audit", "Example")()
    page.wait_for_timeout(IDLE_MS)
    print_latency("Open the audit", RANKING_SELECTOR, open_dropdown("Audit", AUDIT_NAME))
    print_latency("Switch method", RANKING_SELECTOR, open_dropdown("Before", "regex"))
    print_latency("Move the threshold", RANKING_SELECTOR, lambda: page.get_by_role("slider").press("End"))
    if task:
        print_latency("Switch task", RANKING_SELECTOR, open_dropdown("Task", task))
    print_latency("Show answers", PAGER_SELECTOR, page.get_by_role("tab", name="Answers").click)
    print_latency("Next page", PAGER_SELECTOR, page.get_by_role("button", name="Next").first.click)
    print_latency("Show causes", "#why", page.get_by_role("tab", name="Why").click)
    print_latency("Suspect references", "#why", page.get_by_role("radio", name="Suspect references").click)
    print_latency("Start the review", "#review-card", page.get_by_role("tab", name="Review").click)
    print_latency("Label an answer", "#review-card", page.locator("#key-c").click)
    print_latency("Undo the label", "#review-card", page.locator("#key-u").click)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a file of answers with `reported` verdicts")
    parser.add_argument("--task", default="", help="a task to switch to, if the file has several")
    parser.add_argument("--task-column", help="the column that contains the task")
    parser.add_argument("--db", help="an SQLite file that keeps the audit, so that a later run skips it")
    parser.add_argument("--port", default="7871")
    args = parser.parse_args()
    with TemporaryDirectory() as directory, sync_playwright() as playwright:
        database_path = args.db or f"{directory}/recount.db"
        options = ReadOptions(columns={"task": args.task_column} if args.task_column else {})
        workspace = Workspace(open_database(database_path))
        if not any(info.name == AUDIT_NAME and info.finished == METHODS for info in workspace.list_audits()):
            run_audit(args.path, METHODS, name=AUDIT_NAME, db=database_path, options=options)
        # The server preloads only its newest audit, so this one makes the first click a cold open.
        store_example(workspace, "Placeholder")
        command = [sys.executable, "-u", "-m", "recount", "serve", "--port", args.port, "--db", database_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                next(line for line in server.stdout if "http://" in line)
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
                )
                page = browser.new_page()
                page.set_default_timeout(TIMEOUT_MS)
                page.wait_for_timeout(SERVER_PRELOAD_MS)
                start_time = time.perf_counter()
                page.goto(f"http://127.0.0.1:{args.port}")
                page.wait_for_selector("#ranking .rc-name")
                print(f"Load the page: {time.perf_counter() - start_time:.2f} s", flush=True)
                measure_clicks(page, args.task)
            finally:
                server.terminate()
                server.communicate()


if __name__ == "__main__":
    main()
