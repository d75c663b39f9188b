"""Shared by the smoke tests: clean virtual environments, and audits through the CLI and a browser."""

import csv
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from playwright.sync_api import expect

from tests.recount.dashboard import ui

# The first audit compiles torch and transformers, and exports the judge.
COLD_START_TIMEOUT_MS = 600_000
# Under hybrid the rules decide every test answer, so bert is needed to load the encoder.
METHODS = ("regex", "bert", "hybrid")
# If inherited, these variables would expose the checkout or the user's caches to the environment.
EXCLUDED_VARIABLE_PREFIXES = (
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_TOKEN",
    "PYTHON",
    "RECOUNT_",
    "VIRTUAL_ENV",
    "XDG_",
)


class Environment:
    def __init__(self, python, directory):
        subprocess.run([python, "-m", "venv", directory], check=True)
        self.bin = Path(directory) / "bin"

    def run_pip(self, *arguments):
        subprocess.run([self.bin / "python", "-m", "pip", *arguments], cwd=self.bin, check=True)

    def install(self, *requirements):
        self.run_pip("install", "--no-compile", *requirements)
        self.run_pip("check")

    def build_variables(self, home):
        inherited_variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(EXCLUDED_VARIABLE_PREFIXES)
        }
        return inherited_variables | {
            "HOME": str(home),
            "TMPDIR": str(home),
            "PATH": f"{self.bin}:{os.defpath}",
        }


@contextmanager
def run_server(command, env, **options):
    env = env | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url_matches = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stdout)
            yield SimpleNamespace(pid=process.pid, url=next(match[0] for match in url_matches if match))
        finally:
            process.terminate()
            process.communicate()


def parse_scores(ranking_csv):
    rows = csv.DictReader(ranking_csv.splitlines())
    return {row["model"]: [float(row[f"{method}_score"]) for method in METHODS] for row in rows}


def run_cli_audit(recount_command, answers_path, output_directory, **options):
    arguments = [
        "audit",
        answers_path,
        "--methods",
        ",".join(METHODS),
        "--out",
        output_directory,
        "--db",
        f"{output_directory}.db",
    ]
    subprocess.run([*recount_command, *arguments], stdout=subprocess.DEVNULL, check=True, **options)
    assert "chatty" in (output_directory / "report.html").read_text()
    return parse_scores((output_directory / "ranking.csv").read_text())


def run_browser_audit(page, answers_path):
    expect(ui.get_ranked_names(page, "after")).to_have_count(5)
    expect(page.locator("#ranking .scatterlayer .trace").first).to_be_attached()
    # With no GPU, animating the progress bar competes with the ONNX export for the CPU.
    page.add_style_tag(content="* { animation: none !important }")
    ui.upload_files(page, answers_path)
    expect(page.locator("#preview .section-title")).to_be_visible()
    ui.start_audit(page, "Sums", METHODS)
    expect(ui.get_ranked_names(page, "after")).to_have_text(
        ["chatty", "tidy", "steady"], timeout=COLD_START_TIMEOUT_MS
    )
    expect(page.locator("#status-bar")).to_be_hidden(timeout=COLD_START_TIMEOUT_MS)
    ui.open_tab(page, "Download")
    return parse_scores(ui.download_text(page, "Ranking as CSV"))
