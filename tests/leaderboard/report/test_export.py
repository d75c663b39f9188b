import csv
import json
from operator import itemgetter

import pytest
from markdown_it import MarkdownIt

from leaderboard.report.data import collect_report_data
from leaderboard.report.export import write_outputs
from tests.leaderboard.report.factories import (
    MALICIOUS_MODEL,
    build_answers,
    build_dataset,
    build_malicious_dataset,
    create_audit,
)

pytestmark = pytest.mark.slow


def export_rows(rows, directory, **options):
    audit = create_audit(rows, directory)
    write_outputs(audit, collect_report_data(audit, **options), directory / "new" / "out")
    return directory / "new" / "out"


def read_ranking(output_directory):
    with (output_directory / "ranking.csv").open(newline="") as file:
        return {record["model"]: record for record in csv.DictReader(file)}


def read_verdicts(output_directory):
    return [json.loads(line) for line in (output_directory / "verdicts.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return export_rows(build_dataset(), tmp_path_factory.mktemp("audit"))


def test_verdicts_file_has_one_record_per_answer(output_directory):
    records = read_verdicts(output_directory)
    get_key = itemgetter("model", "id")
    assert list(map(get_key, records)) == list(map(get_key, build_dataset()))
    evidence = {
        "probability": 1,
        "reason": "match",
        "extracted": "110",
        "span": [23, 26],
        "cut": False,
        "uncertain": False,
    }
    key = {"model": "riser", "task": "sums", "id": "010"}
    assert records[10] == key | {"regex": True, "reported": False, "evidence": {"regex": evidence}}


@pytest.mark.parametrize("reported", [True, 0.25, 1.0])
def test_reported_value_and_type_are_preserved(tmp_path, reported):
    [record] = read_verdicts(export_rows([build_dataset()[0] | {"reported": reported}], tmp_path))
    assert (record["reported"], type(record["reported"])) == (reported, type(reported))


def test_ranking_has_percent_scores_and_tied_ranks(output_directory):
    columns = ["reported_score", "reported_rank", "regex_score", "regex_rank", "shift"]
    ranking = read_ranking(output_directory)
    assert {model: [float(record[name]) for name in columns] for model, record in ranking.items()} == {
        "riser": [10, 4, 95, 1, 3],
        "steady": [75, 1, 70, 2, -1],
        "twin-a": [50, 2, 50, 3, -1],
        "twin-b": [50, 2, 50, 3, -1],
    }


def test_unranked_model_has_row_without_rank(tmp_path):
    rows = build_dataset() + build_answers("partial", 60, ())[:10]
    record = read_ranking(export_rows(rows, tmp_path))["partial"]
    assert (record["regex_score"], record["regex_rank"]) == ("100.0", "")
    assert record["not_ranked_because"]


def test_disjoint_models_produce_every_file(tmp_path):
    rows = build_answers("early", 60, ())[:20] + build_answers("late", 60, ())[30:50]
    output_directory = export_rows(rows, tmp_path)
    assert len(read_verdicts(output_directory)) == 40
    ranks = {model: record["regex_rank"] for model, record in read_ranking(output_directory).items()}
    assert ranks == {"early": "", "late": ""}
    for name in ("report.html", "ranking.md"):
        assert "too few questions" in (output_directory / name).read_text()


def test_single_method_omits_shifts(tmp_path):
    output_directory = export_rows([row | {"reported": None} for row in build_dataset()], tmp_path)
    assert "shift" not in read_ranking(output_directory)["riser"]
    assert "Why the scores changed</h2>" not in (output_directory / "report.html").read_text()


def test_graded_metric_omits_causes(tmp_path):
    rows = [row | {"reported": 0.4} for row in build_dataset()]
    output_directory = export_rows(rows, tmp_path, baseline="reported")
    assert "change_mismatched" not in read_ranking(output_directory)["riser"]
    assert "not attributed to formatting" in (output_directory / "report.html").read_text()


def test_malicious_name_is_escaped_in_each_format(tmp_path):
    output_directory = export_rows(build_malicious_dataset(), tmp_path)
    assert f"'{MALICIOUS_MODEL}" in read_ranking(output_directory)
    assert read_verdicts(output_directory)[0]["model"] == MALICIOUS_MODEL
    tokens = MarkdownIt().enable("table").parse((output_directory / "ranking.md").read_text())
    children = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in children} == {"text"}
    assert MALICIOUS_MODEL in [child.content for child in children]
