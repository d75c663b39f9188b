import json
from collections import Counter
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest

from leaderboard.readers import read_answers

DATE = "2025-03-01T10-00-00.123456"
SAMPLES = f"samples_sums_{DATE}.jsonl"


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("harness", ["lm-eval", "lighteval", "inspect", "helm", "evalscope", "opencompass"])
def test_harness_log_yields_one_answer_without_few_shot_examples(read_files, build_log, harness, is_zipped):
    (answer,) = read_files({"run.zip": build_log(harness)} if is_zipped else build_log(harness)).answers
    assert answer.model == ("small" if harness == "opencompass" else "acme/small")
    assert (answer.task, answer.id, answer.output, answer.reported) == ("sums", "0", "It is 42.", 0)
    assert (answer.question.text, answer.question.references) == ("What is 6 times 7?", ("42",))


def test_lm_eval_filter_and_metric_are_selectable(read_files, read_error, build_log):
    reader = read_files(build_log("lm-eval"), filter="flexible")
    assert (reader.filters, reader.metrics) == (["strict", "flexible"], ["exact_match", "math_verify"])
    assert [answer.reported for answer in reader.answers] == [1]
    assert read_files(build_log("lm-eval"), metric="math_verify").answers[0].reported == 1
    assert "Choose from strict, flexible" in read_error(build_log("lm-eval"), filter="loose")


def test_lm_eval_unnamed_filters_are_inferred_from_repeated_ids(read_files, build_log):
    files = build_log("lm-eval")
    for line in files[SAMPLES]:
        del line["filter"], line["metrics"]
    assert [answer.reported for answer in read_files(files, filter="flexible").answers] == [1]


def test_lm_eval_summary_is_found_across_upload_directories(write_files, build_log):
    paths = [write_files({name: content}) / name for name, content in build_log("lm-eval").items()]
    assert [answer.model for answer in read_answers(paths)] == ["acme/small"]


def test_lm_eval_model_falls_back_to_directory_or_file_name(read_files, build_log):
    lines = build_log("lm-eval")[SAMPLES]
    assert read_files({f"acme__big/{SAMPLES}": lines}).answers[0].model == "acme/big"
    (legacy_answer,) = read_files(
        {"pretrained=acme__big,trust_remote_code=True_word_sums.jsonl": lines}
    ).answers
    assert (legacy_answer.model, legacy_answer.task) == ("acme/big", "word_sums")
    assert "no file contains the model name" in read_files({SAMPLES: lines}).notes[0]


def build_later_run(files, task):
    return {name.replace("03-01", "03-02").replace("sums", task): content for name, content in files.items()}


def test_runs_are_numbered_only_if_task_repeats(read_files, build_log):
    files = build_log("lm-eval")
    answers = read_files(files | build_later_run(files, "sums")).answers
    assert [answer.model for answer in answers] == ["acme/small (run 1)", "acme/small (run 2)"]
    answers = read_files(files | build_later_run(files, "other")).answers
    assert [answer.model for answer in answers] == ["acme/small"] * 2


@pytest.mark.parametrize(
    ("doc", "target", "expected"),
    [
        ({"answer": {"value": "a", "aliases": ["a", "b"]}}, "['a', 'b']", ("a", "b")),
        ({"answer": ["a", "b"]}, "['a', 'b']", ("a", "b")),
        ({"answer": "['a', 'b']"}, "['a', 'b']", ("['a', 'b']",)),
        ({"answers": [["a", "b"], ["c"]]}, "a,b", ("a, b", "c")),
        ({"answers": {"text": []}}, " unanswerable", ("unanswerable",)),
        ({"correct_answers": ["a", "b"]}, " ", ("a", "b")),
        ({"choices": ["x", "y"], "answer": 1}, "1", ("B) y",)),
        ({"choices": ["5", "1", "0"], "answer": 1}, "1", ("B) 1",)),
        ({"choices": ["5", "1", "0"], "answer": 2}, "0", ("0",)),
    ],
)
def test_lm_eval_target_is_parsed(read_files, build_log, doc, target, expected):
    files = build_log("lm-eval")
    files[SAMPLES][0] |= {"doc": {"question": "q"} | doc, "target": target}
    assert read_files(files).answers[0].question.references == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "Q: 1+1?\nA: 2\n\nQ: Six sevens?\n\nThink first.",
        "<|im_start|>user\n1+1?<|im_end|><|im_start|>user\nQ: Six sevens?\n\nThink first.<|im_end|>\n",
        [json.dumps([{"role": "user", "content": "So the answer is 2.\n\nQ: Six sevens?\n\nThink first."}])],
    ],
)
def test_lm_eval_prompt_suffix_replaces_missing_question(read_files, build_log, prompt):
    files = build_log("lm-eval")
    files[SAMPLES][0] |= {"doc": {}, "arguments": {"gen_args_0": {"arg_0": prompt}}}
    reader = read_files(files)
    assert reader.answers[0].question.text == "Q: Six sevens?\n\nThink first."
    assert "no separate question field" in reader.notes[0]


def test_log_likelihood_run_is_rejected_alone_and_skipped_among_others(read_files, read_error, build_log):
    files = build_log("lm-eval")
    files[SAMPLES][0]["resps"] = [[["-10.1", "False"]], [["-2.5", "True"]]]
    assert "log-likelihoods" in read_error(files)
    (skipped,) = read_files(files | build_log("helm")).skipped
    assert "log-likelihoods" in skipped.reason


def test_entry_with_invalid_schema_reports_line(read_error, build_log):
    files = build_log("lm-eval")
    del files[SAMPLES][1]["target"]
    expected = "line 2: this does not match the lm-evaluation-harness log format ('target' is missing)"
    assert expected in read_error(files)


@pytest.mark.parametrize("serialize", [lambda value: value, str])
def test_lighteval_flat_columns_are_parsed(read_files, serialize):
    list_columns = {"predictions": [" Paris"], "gold": ["Paris", "Lutetia"], "metrics": {"f1": 0.5}}
    row = {"example": "France?", "full_prompt": "Peru? Lima\n\nFrance?"}
    row |= {name: serialize(value) for name, value in list_columns.items()}
    summary = {"config_general": {"model_name": "acme/small"}}
    (answer,) = read_files({f"details_geo_{DATE}.parquet": [row], f"results_{DATE}.json": summary}).answers
    assert (answer.model, answer.question.text, answer.reported) == ("acme/small", "France?", 0.5)
    assert answer.question.references == ("Paris", "Lutetia")


@pytest.mark.parametrize("predictions", [[], [[-1.5, 0.0]], ["(-1.5, False)"]])
def test_lighteval_log_likelihoods_are_rejected(read_error, predictions):
    row = {"example": "q", "full_prompt": "q", "gold": ["a"], "pred_logits": [-1.5]}
    row["predictions"] = predictions
    assert "log-likelihoods" in read_error({"details.parquet": [row]})


def test_inspect_epochs_are_repeats_and_converted_log_is_skipped(read_files, build_log):
    members = build_log("inspect")["log.eval"]
    second = members["samples/0_epoch_1.json"] | {"epoch": 2, "scores": {"match": {"value": "C"}}}
    converted_log = members["header.json"] | {"samples": [members["samples/0_epoch_1.json"], second]}
    reader = read_files({"log.eval": members | {"samples/0_epoch_2.json": second}, "log.json": converted_log})
    assert [(answer.id, answer.reported) for answer in reader.answers] == [("0", False), ("0", True)]
    assert "same run" in reader.skipped[0].reason
    assert read_files({"log.json": converted_log}).answers == reader.answers


def test_helm_choices_follow_output_mapping(read_files, build_log):
    files = build_log("helm")
    (state,) = files["run/scenario_state.json"]["request_states"]
    state["instance"]["references"][0]["output"]["text"] = "42"
    state["output_mapping"] = {"A": "41", "B": "42"}
    question = read_files(files).answers[0].question
    assert (question.choices, question.references) == (("41", "42"), ("B) 42",))


def test_helm_falls_back_to_display_predictions(read_files, build_log):
    files = build_log("helm")
    del files["run/scenario_state.json"]
    assert read_files(files).answers == read_files(build_log("helm")).answers


def test_evalscope_2025_api_key_is_omitted_from_answers_and_notes(read_files):
    reply = {"message": {"content": "42"}, "review": {"gold": "42", "result": True}}
    review = {"model": "small", "choices": [reply], "raw_input": {"question": "q"}, "reviewed": True}
    reader = read_files({"sums.jsonl": [review | {"model_spec": {"api_key": "sk-1"}}]})
    assert [(answer.model, answer.reported) for answer in reader.answers] == [("small", True)]
    assert "sk-1" not in repr((reader.answers, reader.notes))


def test_opencompass_shards_are_one_task_and_missing_gold_is_zero(read_files):
    first = {"origin_prompt": "1+1?", "prediction": "2", "gold": 2}
    second = {"origin_prompt": "1-1?", "prediction": "0"}
    files = {"sums_0.json": {"0": first}, "sums_1.json": {"0": second}, "tmp_sums_2.json": {"0": first}}
    reader = read_files({f"predictions/small/{name}": content for name, content in files.items()})
    actual = [(answer.task, answer.id, *answer.question.references) for answer in reader.answers]
    assert actual == [("sums", "0", "2"), ("sums", "1", "0")]
    assert [skipped.name for skipped in reader.skipped] == ["results/predictions/small/tmp_sums_2.json"]


def test_batches_are_one_run_unless_requests_repeat(read_files, build_log):
    references = {
        "gold.jsonl": [{"id": name, "question": name, "reference": "42"} for name in ("q-0", "q-1", "q-2")]
    }
    first = build_log("batch")["batch.jsonl"]
    continuation_records, retried_records = [first[0] | {"id": "r3", "custom_id": "q-2"}], deepcopy(first)
    retried_records[0]["id"] = "r4"
    for second, run_count in ((continuation_records, 1), (retried_records, 2)):
        answers = read_files({"a.jsonl": first, "b.jsonl": second}, references=references).answers
        assert len({answer.model for answer in answers}) == run_count


def test_lm_eval_one_based_targets_require_index_base(read_files, read_error, build_log):
    line = build_log("lm-eval")[SAMPLES][0]
    docs = {index: {"question": f"q{index}", "options": ["x", "y"]} for index in (1, 2)}
    files = {
        SAMPLES: [line | {"doc_id": index, "doc": doc, "target": str(index)} for index, doc in docs.items()]
    }
    assert "index_base to '1'" in read_error(files)
    answers = read_files(files, index_base=1).answers
    assert [answer.question.references for answer in answers] == [("A) x",), ("B) y",)]


@pytest.mark.parametrize("task_in_file_name", ["suite|sums:easy|0", "suitesumseasy0", "suite_sums_easy_0"])
def test_lighteval_task_name_is_restored_from_summary(read_files, build_log, task_in_file_name):
    (rows,) = build_log("lighteval").values()
    summary = {"config_general": {"model_name": "small"}, "results": {"suite|sums:easy|0": {}, "all": {}}}
    files = {f"details_{task_in_file_name}_{DATE}.parquet": rows, f"results_{DATE}.json": summary}
    (answer,) = read_files(files).answers
    assert answer.task == "suite|sums:easy|0"


def test_opencompass_missing_shard_is_rejected(read_error):
    shard = {"0": {"origin_prompt": "1+1?", "prediction": "2", "gold": 2}}
    files = {f"predictions/small/sums_{number}.json": shard for number in (0, 1, 3)}
    assert "sums_2.json is missing" in read_error(files)


METALS = ["Iron", "Mercury", "Zinc"]


def count_answers(reader):
    return Counter((answer.model, answer.task) for answer in reader.answers)


def format_question(options):
    return "Which is liquid?\n\n" + "\n".join(f"{'ABC'[index]}) {text}" for index, text in enumerate(options))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gsm:model=m,stop=none", "gsm"),
        ("mmlu:subject=law,temperature=1,model=m,max_eval_instances=10", "mmlu:subject=law"),
    ],
)
def test_helm_task_name_excludes_request_arguments(read_files, build_log, name, expected):
    files = build_log("helm")
    files["run/run_spec.json"]["name"] = name
    assert read_files(files).answers[0].task == expected


def test_helm_encrypted_run_is_rejected_unless_decrypted(read_files, read_error, build_log):
    files = build_log("helm")
    decrypted_state = deepcopy(files["run/scenario_state.json"])
    files["run/scenario_state.json"]["request_states"][0]["instance"]["input"]["text"] = "[encrypted_text_0]"
    assert "is encrypted" in read_error(files)
    files["run/decrypted_scenario_state.json"] = decrypted_state
    assert count_answers(read_files(files)) == {("acme/small", "sums"): 1}


def test_helm_perturbed_instances_are_excluded(read_files, build_log):
    files = build_log("helm")
    states = files["run/scenario_state.json"]["request_states"]
    states.append(states[0] | {"instance": states[0]["instance"] | {"perturbation": {"name": "typos"}}})
    assert [answer.id for answer in read_files(files).answers] == ["0"]


def build_lighteval_log(model, docs):
    rows = [
        {"doc": {"id": "0", "choices": "ABC", "gold_index": 0} | doc, "model_response": {"text": ["A"]}}
        for doc in docs
    ]
    return {f"details/{model}/{DATE}/details_quiz_{DATE}.parquet": rows}


def test_lighteval_query_equal_to_instruction_is_retained(read_files):
    query = format_question(METALS)
    files = build_lighteval_log("a", [{"query": query, "instruction": query}])
    assert read_files(files).answers[0].question.text == query


@pytest.mark.parametrize("columns", [{}, {"id": ""}])
def test_lighteval_shuffled_options_are_one_question(read_files, columns):
    files = build_lighteval_log("a", [{"query": format_question(METALS), "gold_index": 1}])
    files |= build_lighteval_log("b", [{"query": format_question(["Mercury", "Zinc", "Iron"])}])
    reader = read_files(files, columns=columns)
    first, second = reader.answers
    assert (first.id, first.question.references, second.question.references) == (second.id, ("B",), ("A",))
    assert reader.notes == []


def test_lighteval_ids_restart_in_each_split(read_files):
    docs = [{"query": "Which metal?"}, {"query": "Which planet?"}]
    answers = read_files(build_lighteval_log("a", docs) | build_lighteval_log("b", docs[::-1])).answers
    assert sorted(Counter((answer.id, answer.question.text) for answer in answers).values()) == [2, 2]


def build_inspect_log(samples, **spec):
    defaults = {"id": 1, "input": "Which is liquid?", "target": "Mercury", "output": {"completion": "A"}}
    return {
        "status": "success",
        "eval": {"model": "m", "task": "quiz"} | spec,
        "samples": [defaults | sample for sample in samples],
    }


def test_inspect_agent_output_is_the_completion(read_files):
    output = {"choices": [{"message": {"content": "I will submit."}}], "completion": "Mercury"}
    assert read_files({"log.json": build_inspect_log([{"output": output}])}).answers[0].output == "Mercury"


@pytest.mark.parametrize(
    ("prompt_options", "target", "expected"),
    [
        (["Mercury", "Zinc", "Iron"], "B", "A"),
        (["Mercury", "Zinc", "Iron"], ["A", "B"], "A, C"),
        (METALS, "B", "B"),
    ],
)
def test_inspect_options_follow_the_prompt(read_files, prompt_options, target, expected):
    messages = [{"role": "user", "content": "attachment://p"}]
    attachments = {"p": format_question(prompt_options)}
    sample = {"choices": METALS, "target": target, "messages": messages, "attachments": attachments}
    question = read_files({"log.json": build_inspect_log([sample])}).answers[0].question
    assert (question.choices, question.references) == (tuple(prompt_options), (expected,))


def test_inspect_task_arguments_split_a_task_only_where_the_questions_differ(read_files):
    files = {
        f"{model}-{subset}.json": build_inspect_log(
            [{"input": f"Which {subset}?"}],
            model=model,
            task_args={"subset": subset, "grader": model, "api_key": subset},
        )
        for model in "ab"
        for subset in ("metal", "planet")
    }
    assert set(count_answers(read_files(files))) == {
        (model, f"quiz (subset={subset})") for model in "ab" for subset in ("metal", "planet")
    }


@pytest.mark.parametrize(
    ("status", "task_id", "retry_ids", "expected"),
    [("success", "x", [1, 2, 3], [3]), ("error", "x", [1], [2]), ("success", "y", [1, 2, 3], [2, 3])],
)
def test_inspect_retry_and_interrupted_log_are_one_run(read_files, status, task_id, retry_ids, expected):
    interrupted_log = build_inspect_log([{"id": 1}, {"id": 2}], task_id="x", created="1") | {
        "status": "error"
    }
    retry_log = build_inspect_log([{"id": number} for number in retry_ids], task_id=task_id, created="2")
    reader = read_files({"a.json": interrupted_log, "b.json": retry_log | {"status": status}})
    assert list(count_answers(reader).values()) == expected
    assert len(reader.skipped) == 2 - len(expected)


@pytest.mark.parametrize("merged_ids", [None, [1], [1, 2, 3]])
def test_inspect_shards_are_one_run(read_files, merged_ids):
    ids_by_file = {"x.shards/0/a.json": [1], "x.shards/1/b.json": [2], "x.shards/1/c.json": [2, 3]}
    ids_by_file["x.json"] = merged_ids
    files = {
        name: build_inspect_log([{"id": sample_id} for sample_id in ids], created=name)
        for name, ids in ids_by_file.items()
        if ids
    }
    assert count_answers(read_files(files)) == {("m", "quiz"): 3}
    assert count_answers(read_files({"run.zip": files})) == {("m", "quiz"): 3}


@pytest.mark.parametrize(
    ("target", "expected"), [(["A", "C"], ("A, C",)), (["Lima", "Peru"], ("Lima", "Peru"))]
)
def test_evalscope_list_of_letters_is_one_set(read_files, build_log, target, expected):
    files = build_log("evalscope")
    files["reviews/acme/small/sums.jsonl"][0]["target"] = target
    assert read_files(files).answers[0].question.references == expected


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ([{"correct": [True, False]}, {"correct": [True, True]}], [True, True, False, True]),
        (
            [{"cascade_correct": [False, False]}, {"cascade_correct": [True, False]}],
            [False, True, False, False],
        ),
        ([{"correct": [True]}] * 3, [None] * 4),
        (None, [None] * 4),
    ],
)
def test_opencompass_repeats_share_ids(read_files, details, expected):
    records = {
        str(index): {"origin_prompt": f"{index % 2} + 7?", "prediction": "7", "gold": "7"}
        for index in range(4)
    }
    files = {"predictions/m/sums.json": records, "results/m/sums.json": {"details": details}}
    answers = read_files(files).answers
    assert [answer.id for answer in answers] == ["0", "1", "0", "1"]
    assert [answer.reported for answer in answers] == expected


def read_lm_eval_question(read_files, build_log, doc, prompt, target="B"):
    files = build_log("lm-eval")
    files[SAMPLES][0] |= {"doc": doc, "target": target, "arguments": {"gen_args_0": {"arg_0": prompt}}}
    return read_files(files).answers[0].question


@pytest.mark.parametrize(
    "keys", ["option_a option_b option_c", "choice1 choice2 choice3", "opa opb opc", "A B C"]
)
def test_lm_eval_options_are_collected_from_separate_keys(read_files, build_log, keys):
    doc = {"question": "Which is liquid?"} | dict(zip(keys.split(), METALS, strict=True))
    question = read_lm_eval_question(read_files, build_log, doc, format_question(METALS), target="1")
    assert (question.choices, question.references) == (tuple(METALS), ("B) Mercury",))


def test_lm_eval_placeholder_question_is_replaced_by_prompt(read_files, build_log):
    prompt = "The road was wet. What was the reason?"
    doc = {"premise": "The road was wet.", "question": "reason"}
    assert read_lm_eval_question(read_files, build_log, doc, prompt).text == prompt


def test_lm_eval_passage_under_unknown_key_is_context(read_files, build_log):
    doc = {"article": "The road was wet.", "question": "Had it rained?", "subject": "everyday physics"}
    prompt = "On everyday physics.\nThe road was wet.\nHad it rained?"
    question = read_lm_eval_question(read_files, build_log, doc, prompt)
    assert (question.text, question.context) == ("Had it rained?", "The road was wet.")


@pytest.mark.parametrize(
    ("harness", "path", "fields"),
    [
        (
            "inspect",
            ("log.eval", "samples/0_epoch_1.json", "output", "choices", 0),
            {"stop_reason": "max_tokens"},
        ),
        (
            "helm",
            ("run/scenario_state.json", "request_states", 0, "result", "completions", 0),
            {"finish_reason": {"reason": "length"}},
        ),
    ],
)
def test_finish_reason_is_read_from_log(read_files, build_log, harness, path, fields):
    files = build_log(harness)
    reduce(getitem, path, files).update(fields)
    assert [answer.finish_reason for answer in read_files(files).answers] == ["length"]


@pytest.mark.parametrize(
    "body",
    [
        {"choices": [{"message": {"content": "It is"}, "finish_reason": "length"}]},
        {"output": [], "status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
    ],
)
def test_finish_reason_is_read_from_batch(read_files, body):
    references = {"gold.jsonl": [{"id": "q", "question": "6 * 7?", "reference": "42"}]}
    entry = {"custom_id": "q", "response": {"body": body | {"model": "small"}}}
    [answer] = read_files({"batch.jsonl": [entry]}, references=references).answers
    assert answer.finish_reason == "length"
