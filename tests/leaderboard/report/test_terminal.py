import re

from leaderboard.report.data import collect_report_data
from leaderboard.report.tables import Cell, Table
from leaderboard.report.terminal import format_audit, format_terminal_table
from tests.leaderboard.report.factories import build_dataset, build_malicious_dataset, create_audit


def test_output_has_summary_ranking_and_causes(tmp_path):
    text = format_audit(collect_report_data(create_audit(build_dataset(), tmp_path)))
    assert text.startswith("The biggest mover is riser, up 3 ranks")
    assert re.search(r"^riser +4 +1 \(.+\) +\+3 \(.+\) +yes +10\.0 +95\.0 \(", text, re.MULTILINE)
    assert re.search(r"^steady +-5\.0 \(.+\) +0\.0 +0\.0 +-5\.0", text, re.MULTILINE)
    assert "Agreement" not in text


def test_labels_add_agreement_table(tmp_path):
    labelled_rows = [
        row | {"label": row["output"].endswith(f" {row['reference']}")} for row in build_dataset()
    ]
    text = format_audit(collect_report_data(create_audit(labelled_rows, tmp_path)))
    assert re.search(r"^regex +240 +100\.0 ", text, re.MULTILINE)
    assert re.search(r"^reported +240 +77\.5 \(.+\) +3 \(.+\) +51 ", text, re.MULTILINE)


def test_control_characters_are_escaped(tmp_path):
    rows = [row | {"model": f"\x1b[2J\r\x9b{row['model']}"} for row in build_malicious_dataset()]
    audit = create_audit(rows, tmp_path)
    text = format_audit(collect_report_data(audit, task=rows[1]["task"]))
    assert text.replace("\n", "").isprintable()
    assert r"\x1b[2J\r\x9bsteady" in text


def test_columns_align_with_wide_characters():
    table = Table(["Model", "Score"], [("通义", [Cell("9.5", "9–10")]), ("abcdef", [Cell("10.5")])])
    lines = format_terminal_table(table).splitlines()
    assert lines == ["Model   Score", "通义      9.5 (9–10)", "abcdef   10.5"]
