"""The built-in judge's generators, run with a fixed seed on the first rows of the public data."""

import gzip
import hashlib
import json
from collections import defaultdict
from dataclasses import astuple

import pytest

from training.synthetic import generate_training_answers, labelled_outputs
from training.synthetic.judged_outputs import JUDGED_DATASETS

ROW_COUNT = 120
LABEL_ROW_COUNT = 20
LABEL_FILES = ("model_labels.csv", "model_written.csv", "blind_answers.csv")
SOURCES = {
    "train": f"evouna_nq evouna_tq answer_equivalence efficientqa truthfulqa {' '.join(JUDGED_DATASETS)}",
    "dev": "simpleqa_verified czech_simpleqa",
    "boards": "mmlu_pro zeroeval_gsm8k zeroeval_math_l5 gsm8k_finetuned lineage_2025_12",
    "pools": "arc openbookqa mmlu gsm8k math svamp squad hotpotqa drop triviaqa",
}


def write_data_subset(public_data, output_directory, required_ids):
    for directory, names in SOURCES.items():
        (output_directory / directory).mkdir()
        for name in names.split():
            filename = f"{directory}/{name}.jsonl.gz"
            with (
                gzip.open(public_data / filename) as source,
                gzip.open(output_directory / filename, "wb", 1) as subset,
            ):
                subset.writelines(
                    line
                    for index, line in enumerate(source)
                    if index < ROW_COUNT or json.loads(line)["id"] in required_ids
                )


@pytest.mark.slow
def test_seeded_training_answers_are_unchanged(public_data, tmp_path, monkeypatch, assert_golden):
    label_rows = {
        filename: labelled_outputs.read_bundled_csv(filename)[:LABEL_ROW_COUNT] for filename in LABEL_FILES
    }
    monkeypatch.setattr(labelled_outputs, "read_bundled_csv", label_rows.__getitem__)
    write_data_subset(public_data, tmp_path, {row["id"] for rows in label_rows.values() for row in rows})
    answers_by_task = defaultdict(list)
    for answer in generate_training_answers(tmp_path, seed=0):
        answers_by_task[answer.task].append(
            [answer.model, answer.id, astuple(answer.question), answer.output, answer.label]
        )
    summary = "".join(
        f"{task} {len(answers)} {hashlib.sha256(json.dumps(answers).encode()).hexdigest()[:16]}\n"
        for task, answers in sorted(answers_by_task.items())
    )
    assert_golden("training_answers.txt", summary)
