import hashlib
import html
import re

from db import open_database
from leaderboard.audit import Workspace
from leaderboard.example import store_example
from leaderboard.report.data import collect_report_data
from leaderboard.report.export import write_outputs


def extract_visible_text(page):
    body = re.sub(r"(?s)<(script|style)\b.*?</\1>", "", page)
    lines = (" ".join(html.unescape(text).split()) for text in re.split(r"<[^>]*>", body))
    text = "\n".join(filter(None, lines))
    return re.sub(r"[\d.]+, audit created [\d-]+", "VERSION, audit created DATE", text) + "\n"


def test_example_exports_are_unchanged(tmp_path, assert_golden):
    audit = store_example(Workspace(open_database()))
    write_outputs(audit, collect_report_data(audit), tmp_path)
    for filename in ("ranking.csv", "ranking.md"):
        assert_golden(filename, (tmp_path / filename).read_text(encoding="utf-8"))
    assert_golden("report.txt", extract_visible_text((tmp_path / "report.html").read_text(encoding="utf-8")))
    assert_golden("verdicts.sha256", hashlib.sha256((tmp_path / "verdicts.jsonl").read_bytes()).hexdigest())
