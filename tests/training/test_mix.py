from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.encoder.layouts import Layout, build_input
from judge.errors import RecountError
from leaderboard.readers import read_answers
from training.artifacts import Split, read_training_rows
from training.config import EvaluateConfig, FineTuneConfig, MixConfig, TrainingConfig
from training.mix import extract_stem, mix_answers

QUESTION = "Which river flows through Vienna?"


@pytest.fixture
def run_mix(write_jsonl, run_directory, tiny_encoder):
    def mix_sources(*sources, layout=Layout.PAPER, evaluation_paths=(), **settings):
        paths = tuple(write_jsonl(f"source-{index}", rows) for index, rows in enumerate(sources))
        config = TrainingConfig(
            layout=layout,
            mix=MixConfig(paths, **{"validation_share": 0.3} | settings),
            fine_tune=FineTuneConfig(str(tiny_encoder), lora_rank=0),
            evaluate=EvaluateConfig(evaluation_paths),
        )
        drop_counts = mix_answers(config, run_directory).drop_counts
        return {split: read_training_rows(run_directory.get_rows_path(split)) for split in Split}, drop_counts

    return mix_sources


def get_house_numbers(rows):
    return {int(row.texts[0].split("house ")[1].split("?")[0]) for row in rows}


def add_options(rows):
    return [
        row | {"question": row["question"].replace("Which pet", "WHICH PET") + "\nA) cat\nB) dog"}
        for row in rows
    ]


def test_question_has_one_split_across_tasks_and_formats(run_mix, make_rows):
    rows, _ = run_mix(make_rows(range(40)), add_options(make_rows(range(40), task="choice")))
    train, validation = get_house_numbers(rows[Split.TRAIN]), get_house_numbers(rows[Split.VALIDATION])
    assert train | validation == set(range(40)) and not train & validation
    assert 5 < len(validation) < 20


@pytest.mark.parametrize("setting", ["exclude", "evaluation_paths"])
def test_excluded_questions_are_matched_by_stem(run_mix, make_rows, write_jsonl, setting):
    excluded_path = write_jsonl("dev", add_options(make_rows(range(5))))
    rows, drop_counts = run_mix(make_rows(range(30)), **{setting: (excluded_path,)})
    assert get_house_numbers(rows[Split.TRAIN] + rows[Split.VALIDATION]) == set(range(5, 30))
    assert drop_counts == {"excluded question": 10}


def test_held_out_models_and_tasks_are_excluded_from_training(run_mix, make_rows):
    sources = make_rows(range(30)), make_rows(range(30), "Beta-7B"), make_rows(range(25, 35), task="secret")
    rows, drop_counts = run_mix(*sources, held_out_models=("beta",), held_out_tasks=("secret",))
    retained_rows = rows[Split.TRAIN] + rows[Split.VALIDATION]
    assert get_house_numbers(retained_rows) == set(range(25))
    assert not any("Beta" in row.texts[0] for row in retained_rows)
    assert (len(rows[Split.HELD_OUT_MODELS]), len(rows[Split.HELD_OUT_TASKS])) == (60, 20)
    assert drop_counts == {"question of a held-out task": 10}


@pytest.mark.parametrize("setting", ["held_out_models", "held_out_tasks"])
def test_unmatched_held_out_name_is_rejected(run_mix, make_rows, setting):
    with pytest.raises(RecountError, match=f"mix.{setting}: .*'gamma'"):
        run_mix(make_rows(range(30)), **{setting: ("gamma",)})


@pytest.mark.parametrize("limit", [{"max_per_task": 50}, {"max_per_task_and_model": 40}])
def test_limit_downsamples_largest_model(run_mix, make_rows, limit):
    rows, drop_counts = run_mix(make_rows(range(50)), make_rows(range(5), model="beta"), **limit)
    retained_rows = rows[Split.TRAIN] + rows[Split.VALIDATION]
    assert Counter("beta" in row.texts[0] for row in retained_rows) == {False: 40, True: 10}
    assert drop_counts == {"over a cap": 60}


def test_duplicate_inputs_merge_into_one_row_with_majority_label(run_mix, make_rows):
    correct, incorrect = make_rows([0])
    conflicts = [correct | {"label": False}] * 2 + [incorrect | {"label": True}, correct | {"label": None}]
    rows, drop_counts = run_mix(make_rows(range(30)), conflicts)
    assert [row.label for split in Split for row in rows[split] if get_house_numbers([row]) == {0}] == [False]
    assert drop_counts == {"no label": 1, "repeated input": 2, "labels tied on one input": 2}


@pytest.mark.parametrize("layout", Layout)
def test_rows_equal_inference_inputs(run_mix, make_rows, run_directory, layout):
    rows, _ = run_mix(make_rows(range(30)), layout=layout)
    answers = read_answers([run_directory.get_answers_path(Split.VALIDATION)])
    expected = [
        (build_input(layout, answer.judge_input).texts, answer.label, answer.task) for answer in answers
    ]
    assert rows[Split.VALIDATION] == expected


def test_id_reused_across_sources_produces_readable_split(run_mix, make_rows, run_directory):
    sources = [[row | {"id": "1"} for row in make_rows([number])] for number in range(12)]
    rows, _ = run_mix(*sources, validation_share=0.5)
    answers = list(read_answers([run_directory.get_answers_path(Split.VALIDATION)]))
    assert len(answers) == len(rows[Split.VALIDATION]) > 2


def test_single_label_class_is_rejected(run_mix, make_rows):
    with pytest.raises(RecountError, match="both correct and incorrect"):
        run_mix([row for row in make_rows(range(30)) if row["label"]])


@pytest.mark.parametrize(
    "variant",
    [
        "which river flows  through vienna",
        f"{QUESTION}\nA) Rhine\nB) Danube",
        f"{QUESTION}\n\nOptions:\n(A) Danube\n(B) Rhine\n(C) Elbe",
        f"{QUESTION}\r\n  a. Rhine\r\n  b. Danube",
        f"{QUESTION}\n1. Rhine\n2. Danube",
        f"{QUESTION} (A) Rhine (B) Danube",
    ],
)
def test_stem_ignores_options_case_and_punctuation(variant):
    assert extract_stem(variant) == extract_stem(QUESTION)


@pytest.mark.parametrize(
    "template",
    [
        "Walk from point A. Then to point B. How far is {}?",
        "Given P(A) = 1 and P(B) = 0, find {}.",
        "1. {}\n2. Why?",
    ],
)
def test_stem_retains_text_that_resembles_options(template):
    assert extract_stem(template.format("x")) != extract_stem(template.format("y"))


@given(st.text(alphabet="abcxyz 019?,", min_size=1).filter(str.strip))
def test_stem_is_invariant_to_appended_options(question):
    assert extract_stem(f"{question}\nA) one\nB) two") == extract_stem(question)
