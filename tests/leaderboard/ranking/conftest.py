from itertools import count

import numpy as np
import pandas as pd
import pytest

from leaderboard.ranking.comparison import compare_rankings

# One character encodes one answer. A space is a missing answer.
VERDICT_CODES = {
    "1": (1.0, "match"),
    "0": (0.0, "mismatch"),
    "p": (0.0, "not_parsed"),
    "c": (0.0, "cut_off"),
    "r": (0.0, "refused"),
    "u": (0.0, "undecided"),
    "7": (0.7, "judged"),
    "3": (0.3, "judged"),
}
GRADE_CODES = {"1": 1.0, "0": 0.0, "5": 0.5, "?": np.nan}


@pytest.fixture(scope="session")
def build_table():
    """Builds a verdict table from runs such as ("a", {"regex": "10p", "hybrid": "101"}, "task")."""

    def build_from_runs(*runs, source="random"):
        rows, answer_ids, questions = [], count(), {}
        for model, columns, *task in runs:
            task = task[0] if task else "quiz"
            for index, codes in enumerate(zip(*columns.values(), strict=True)):
                if " " in codes:
                    continue
                question = questions.setdefault((task, index), len(questions))
                row = {"answer_id": next(answer_ids), "model": model, "task": task, "question": question}
                row |= {"reported": np.nan, "reported_parsed": np.nan, "label": np.nan}
                row |= {"label_order": 0, "sample_key": row["answer_id"]}
                for name, code in zip(columns, codes, strict=True):
                    if name in ("reported", "label"):
                        row[name] = GRADE_CODES[code]
                    else:
                        row[name], row[f"{name}_reason"] = VERDICT_CODES[code]
                        row[f"{name}_uncertain"] = code in "u73"
                rows.append(row | {"label_source": None if np.isnan(row["label"]) else source})
        table = pd.DataFrame(rows)
        suffixes = ("model", "task", "_reason", "_source")
        return table.astype(dict.fromkeys([name for name in table if name.endswith(suffixes)], "category"))

    return build_from_runs


@pytest.fixture(scope="session")
def compare_runs(build_table):
    return lambda *runs, **options: compare_rankings(build_table(*runs), **options)
