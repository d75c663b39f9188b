import csv
import json
import shlex
from pathlib import Path

import pytest

from judge.rules.equivalence import classify_answers
from judge.types import Question
from recount import Aggregation, RecountError, cli, run_audit
from tests.factories import write_jsonl
from tests.manual import find_code_blocks, run_python_examples

TASK_SIZES = {"gsm8k": 12, "aime_24": 12, "trivia": 16}


def build_rows():
    """`steady` is always correct on trivia and never elsewhere. `varied` has one correct sample in four."""
    rows = []
    for task, size in TASK_SIZES.items():
        for index in range(size):
            row = {"task": task, "id": index, "question": f"What is {index} + 7?", "reference": index + 7}
            row["metadata"] = {"subject": "geometry" if task == "trivia" else "algebra"}
            values = {
                "steady": [index + 7 if task == "trivia" else 99] * 4,
                "varied": [91, index + 7, 92, 93],
            }
            for model, numbers in values.items():
                rows.append(
                    row | {"model": model, "output": [f"The answer is {number}." for number in numbers]}
                )
    return rows


@pytest.fixture
def audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(Path("answers.jsonl"), build_rows())
    return run_audit("answers.jsonl", ["regex", "hybrid"])


def get_scores(audit, **settings):
    return {row.model: row.after.score for row in audit.compare(aggregation=Aggregation(**settings)).rows}


def test_scores_under_each_aggregation(audit):
    for settings, steady, varied in [
        ({}, 100 / 3, 25),
        ({"samples": "pass@1"}, 100 / 3, 25),
        ({"samples": "pass@2"}, 100 / 3, 50),
        ({"samples": "pass@4"}, 100 / 3, 100),
        ({"samples": "majority"}, 100 / 3, 25),
        ({"weights": "size"}, 40, 25),
        ({"weights": {"gsm8k": 1, "aime_24": 0, "trivia": 3}}, 75, 25),
        ({"group_by": "subject"}, 50, 25),
        ({"group_by": "subject", "group": "algebra"}, 0, 25),
        ({"task_groups": {"math": ["gsm8k", "aime_*"]}, "weights": {"math": 4, "trivia": 1}}, 20, 25),
    ]:
        assert get_scores(audit, **settings) == pytest.approx({"steady": steady, "varied": varied}), settings


def test_size_weights_give_about_the_interval_of_one_pooled_task():
    rows = [
        {
            "task": f"t{index < 50}",
            "id": index,
            "question": f"{index}?",
            "reference": 1,
            "output": f"#### {index % 2}",
        }
        for index in range(400)
    ]
    audit = run_audit(rows, ["regex"])
    settings = [{"weights": "size"}, {"task_groups": {"all": ["*"]}}, {}]
    size, pooled, equal = (
        audit.compare(aggregation=Aggregation(**item)).rows[0].after.interval for item in settings
    )
    assert size == pytest.approx(pooled, abs=0.1) and equal.low < size.low - 1


def test_majority_pools_equivalent_answers_and_applies_labels():
    outputs = [f"The answer is {value}." for value in ("3", "1/2", "0.5")] + ["", "", ""]
    audit = run_audit([{"question": "What is 6 / 2?", "reference": 3, "output": outputs}], ["hybrid"])
    assert get_scores(audit, samples="majority") == {"model": 0}
    audit.set_label(list(audit.answers())[1].answer_id, True)
    assert get_scores(audit, samples="majority") == {"model": 100}


def test_answers_are_classified_by_value():
    question = Question("Which city?", ("A",), ("Rome", "Paris", "Oslo"))
    first, second, third = classify_answers(question, ["B", "(B) Paris", "C"])
    assert first == second != third
    assert len(set(classify_answers(Question("How much?", ("7",)), ["1,000", "1000", "1000.4", "3"]))) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"samples": "pass@5"}, "no model has more than 4"),
        ({"samples": "pass@0"}, "samples must be"),
        ({"group_by": "level"}, "The columns are metadata.subject"),
        ({"group": "physics"}, "There is no group"),
        ({"weights": {"gsm8k": 1}}, "no weight for aime_24 and trivia"),
        ({"weights": {"gsm8k": -1}}, "0 or more"),
        ({"task_groups": {"a": ["mmlu*"]}}, "matches no task"),
        ({"task_groups": {"a": ["gsm8k"], "b": ["g*"]}}, "in two groups"),
    ],
)
def test_invalid_aggregation_raises(audit, settings, message):
    with pytest.raises(RecountError, match=message):
        get_scores(audit, **settings)


def test_exports_carry_samples_metadata_and_groups(audit, capsys):
    assert cli.main(f"show {audit.id} --samples pass@2 --group-by subject --out out".split()) == 0
    assert "Scores are pass@2" in " ".join(capsys.readouterr().out.split())
    records = list(map(json.loads, Path("out/verdicts.jsonl").read_text().splitlines()))
    assert [record["sample"] for record in records[:5]] == [0, 1, 2, 3, 0]
    assert records[0]["metadata"] == {"metadata.subject": "algebra"}
    rows = {row["model"]: row for row in csv.DictReader(Path("out/ranking.csv").read_text().splitlines())}
    columns = "samples", "final_score:algebra", "final_rank:algebra", "final_rank:geometry"
    assert [rows["varied"][name] for name in columns] == ["pass@2", "50.0", "1", "2"]
    assert cli.main(["repeat", "out"]) == 0


def test_manual_examples_run(audit):
    for command in find_code_blocks("aggregation.md", "sh")[0].replace("ID", audit.id).splitlines():
        assert cli.main(shlex.split(command)[1:]) == 0
    assert run_python_examples("aggregation.md")["diff"].tasks == ("algebra", "geometry")


def test_notebook_output_draws_the_ranking_without_scripts(audit):
    audit.rename_models_and_tasks({"steady": "<script>x"}, {})
    page = audit._repr_html_()
    assert page.count("<polyline") == 2 and "varied" in page and "<script" not in page
