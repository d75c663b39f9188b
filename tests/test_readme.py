import re
import shlex
from pathlib import Path

import pytest

from recount import cli
from tests.paths import REPOSITORY_ROOT

README = (REPOSITORY_ROOT / "README.md").read_text(encoding="utf-8")


def find_code_block(language, substring):
    return next(code for code in re.findall(rf"```{language}\n(.*?)```", README, re.S) if substring in code)


@pytest.mark.slow
def test_readme_examples_run(tmp_path, monkeypatch, capsys):
    (tmp_path / "leaderboard").symlink_to(REPOSITORY_ROOT / "leaderboard")
    (tmp_path / "sample.jsonl").write_text(find_code_block("json", "output"))
    monkeypatch.chdir(tmp_path)

    assert cli.main(shlex.split(find_code_block("sh", "recount audit"))[1:]) == 0
    assert len(Path("results/verdicts.jsonl").read_text().splitlines()) == 750
    command_output = " ".join(capsys.readouterr().out.split())

    exec(find_code_block("python", "run_audit"), {})
    summary = capsys.readouterr().out.strip()
    assert summary and summary in command_output

    assert cli.main(["audit", "sample.jsonl", "--methods", "hybrid", "--out", "one"]) == 0
    assert '"hybrid":true' in Path("one/verdicts.jsonl").read_text()


def test_manual_has_no_broken_links():
    pages = [
        page
        for pattern in ("*.md", "judge/builtin/*.md", "docs/*.md")
        for page in REPOSITORY_ROOT.glob(pattern)
    ]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
