import json

import pytest

from recount import RecountError
from recount.integrations.lm_eval import TASK_DIRECTORY, RecountMetric, process_results
from tests.manual import find_code_blocks

OUTPUTS = {"6 * 7?": "The answer is **42**.", "9 * 9?": "The answer is 18.", "10 ** 3?": "Answer: 1,000"}
REFERENCES = ["6 * 7 = 42\n#### 42", "9 * 9 = 81\n#### 81", "#### 1000"]


@pytest.mark.slow
def test_harness_reports_the_scores_of_an_audit(import_extra, audit_log, tmp_path, monkeypatch):
    lm_eval = import_extra("lm_eval")
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.dummy import DummyLM
    from lm_eval.tasks import TaskManager

    class ScriptedModel(DummyLM):
        def generate_until(self, requests, **_):
            return [OUTPUTS[request.doc["question"]] for request in requests]

    data_path, task_path = tmp_path / "test.jsonl", TASK_DIRECTORY / "gsm8k_recount.yaml"
    rows = [{"question": text, "answer": answer} for text, answer in zip(OUTPUTS, REFERENCES, strict=True)]
    data_path.write_text("\n".join(map(json.dumps, rows)))
    assert find_code_blocks("integrations.md", "yaml")[0] in task_path.read_text()
    dataset_arguments = {"data_files": {"test": str(data_path)}, "cache_dir": str(tmp_path / "cache")}
    (tmp_path / "local.yaml").write_text(
        f"include: {task_path}\ntask: local\ndataset_path: json\ndataset_name: null\n"
        f"dataset_kwargs: {json.dumps(dataset_arguments)}\n"
    )
    monkeypatch.chdir(tmp_path)
    tracker = EvaluationTracker(str(tmp_path / "logs"))
    results = lm_eval.simple_evaluate(
        ScriptedModel(),
        tasks=["local"],
        task_manager=TaskManager(include_path=str(tmp_path), include_defaults=False),
        evaluation_tracker=tracker,
        bootstrap_iters=0,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results, samples)
    tracker.save_results_samples("local", samples["local"])

    assert results["results"]["local"]["recount,none"] == pytest.approx(2 / 3)
    assert audit_log(tmp_path / "logs") == {"0": (True, True), "1": (False, False), "2": (True, True)}


def test_option_index_counts_from_zero():
    doc = {"question": "Which is a city?", "choices": ["Rhine", "Rome", "Etna"], "answer": 1}
    assert process_results(doc, [["Answer: B", "Answer: A"]]) == {"recount": 0.5}


def test_columns_can_be_named():
    doc = {"q": "1 + 1?", "sum": 2}
    assert RecountMetric(question_column="q", reference_column="sum")(doc, ["Answer: 2"]) == {"recount": 1}
    with pytest.raises(RecountError, match="set reference_column"):
        process_results(doc, ["2"])
    with pytest.raises(RecountError, match="set question_column"):
        RecountMetric(reference_column="sum")(doc, ["2"])


def test_log_likelihoods_are_rejected():
    with pytest.raises(RecountError, match="generate_until"):
        process_results({"question": "1 + 1?", "answer": 2}, [(-1.5, False)])
