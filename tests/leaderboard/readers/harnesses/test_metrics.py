"""`reported` comes from the metric that the harness ranks by."""

import pytest

DATE = "2025-03-01T10-00-00.123456"


def build_lighteval_log(build_log, metrics):
    files = build_log("lighteval")
    next(iter(files.values()))[0]["metric"] = metrics
    return files


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"extract_fail": 0, "extractive_match": 1}, 1),
        ({"extract_fail": 0, "judge": 1}, 1),
        ({"f1": 0.5, "em": 1}, 1),
        ({"pass@k:k=4&n=4": 1, "pass@k:k=1&n=4": 0.25}, 0.25),
        ({"first": 1, "second": 1}, 1),
        ({"extract_fail": 1}, None),
        ({"first": 0, "second": 1}, None),
        ({"has_code": 1, "quality": 7}, None),
    ],
)
def test_undeclared_metric_is_inferred(read_files, build_log, metrics, expected):
    assert read_files(build_lighteval_log(build_log, metrics)).answers[0].reported == expected


def test_undetermined_metric_adds_note_and_is_selectable(read_files, build_log):
    files = build_lighteval_log(build_log, {"first": 0, "second": 1})
    assert "metric option accepts first, second" in read_files(files).notes[0]
    assert read_files(files, metric="second").answers[0].reported == 1


def test_lower_is_better_metric_is_not_selected(read_files, build_log):
    metrics = [{"metric_name": "distance", "higher_is_better": False}]
    summary = {"config_general": {}, "config_tasks": {"sums": {"metrics": metrics}}}
    files = build_lighteval_log(build_log, {"distance": 0, "overlap": 1}) | {f"results_{DATE}.json": summary}
    assert read_files(files).answers[0].reported == 1


def test_lm_eval_ignores_diagnostic_metric(read_files, build_log):
    files = build_log("lm-eval")
    entry = files[f"samples_sums_{DATE}.jsonl"][0]
    entry |= {"metrics": ["extraction_rate", "exact_match"], "extraction_rate": 1}
    assert read_files(files).answers[0].reported == 0


@pytest.mark.parametrize(
    ("spec", "stats", "expected"),
    [
        ({"name": "gsm:model=m"}, {"exact_match_indicator": 0, "final_number_exact_match": 1}, 1),
        ({"name": "gsm:model=m"}, {"exact_match": 0, "exact_match_indicator": 1}, 1),
        ({"name": "math:level=1,model=m"}, {"exact_match": 0, "math_equiv_chain_of_thought": 1}, 1),
        (
            {"name": "x:model=m", "groups": ["natural_qa_closedbook"]},
            {"exact_match": 0, "f1_score": 0.5},
            0.5,
        ),
        ({"name": "legalbench:model=m"}, {"exact_match": 0, "quasi_exact_match": 1}, 1),
        ({"name": "custom:model=m"}, {"exact_match": 0, "quasi_exact_match": 1}, None),
    ],
)
def test_helm_uses_scenario_main_metric(read_files, build_log, spec, stats, expected):
    files = build_log("helm")
    files["run/run_spec.json"] |= spec
    files["run/display_predictions.json"][0]["stats"] = stats
    assert read_files(files).answers[0].reported == expected


RESULTS = [{"scorer": "match", "name": "match"}, {"scorer": "rubric", "name": "right"}]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ({"scores": RESULTS}, 0),
        ({"scores": RESULTS[::-1]}, 0.75),
        ({"scores": RESULTS, "headline": {"scorer": "rubric", "score": "right"}}, 0.75),
        (None, 0),
    ],
)
def test_inspect_uses_headline_metric(read_files, build_log, results, expected):
    files = build_log("inspect")
    files["log.eval"]["header.json"]["results"] = results
    values = {"format_ok": "C", "match": "No", "rubric": {"polite": 1, "right": "0.75"}}
    files["log.eval"]["samples/0_epoch_1.json"]["scores"] = {name: {"value": values[name]} for name in values}
    assert read_files(files).answers[0].reported == expected


def test_evalscope_uses_report_primary_metric(read_files, build_log):
    (review,) = build_log("evalscope")["reviews/acme/small/sums.jsonl"]
    review["sample_score"]["score"] |= {"value": {"em": 0, "f1": 0.5}, "main_score_name": "em"}
    files = {
        "reviews/small/drop_default.jsonl": [review],
        "reports/small/drop.json": {"primary_metric_identity": {"name": "f1"}},
    }
    assert read_files(files).answers[0].reported == read_files({"run.zip": files}).answers[0].reported == 0.5
