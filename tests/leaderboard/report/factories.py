"""Small answer sets with known flips. `reported` is the baseline and `regex` the method: no model loads."""

import json

from db import open_database
from judge.methods import JudgeSettings
from leaderboard.audit import Workspace
from leaderboard.readers import read_answers

QUESTION_COUNT = 60
MALICIOUS_MODEL = '=1+1 <img src=x onerror="window.ran=1"> **b** | {{7*7}} ${7*7}'
MALICIOUS_TASK = "</script><script>window.ran=1</script>\x1b[31m"
MALICIOUS_OUTPUT = "<script>window.ran=1</script> <b>bold</b> **strong** [link](x) {{7*7}} ${7*7}"
# Index of the question for which all models output the same non-reference answer.
SUSPECT_INDEX = QUESTION_COUNT - 1


def build_answers(
    model, correct_count, reported_indices, tasks=("sums", "more sums"), output_prefix="Working."
):
    """The first `correct_count` answers are correct. The harness credits those in `reported_indices`."""
    return [
        {
            "model": model,
            "task": tasks[index % len(tasks)],
            "id": f"{index:03}",
            "question": f"What is {index} plus 100?",
            "reference": str(index + 100),
            "output": f"{output_prefix}\nFinal answer: {_get_final_answer(model, index, correct_count)}",
            "reported": index in reported_indices,
        }
        for index in range(QUESTION_COUNT)
    ]


def _get_final_answer(model, index, correct_count):
    if index == SUSPECT_INDEX:
        return 7
    return index + 100 if index < correct_count else 1000 + sum(model.encode())


def build_dataset(shifted_model="riser", **options):
    """`shifted_model` shifts from rank 4 to rank 1. `twin-a` and `twin-b` tie under both methods."""
    return [
        *build_answers(shifted_model, 57, range(6), **options),
        *build_answers("steady", 42, range(45), **options),
        *build_answers("twin-a", 30, range(30), **options),
        *build_answers("twin-b", 30, range(30), **options),
    ]


def build_malicious_dataset():
    return build_dataset(MALICIOUS_MODEL, tasks=("sums", MALICIOUS_TASK), output_prefix=MALICIOUS_OUTPUT)


def create_audit(rows, directory):
    path = directory / "leaderboard.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    reader = read_answers([path])
    audit = Workspace(open_database(f"sqlite:///{directory / 'recount.db'}")).create_audit(
        reader, ["regex"], JudgeSettings()
    )
    audit.score()
    return audit
