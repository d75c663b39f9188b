"""Answer rows, fake judges and audit helpers that several test packages use."""

import json
import zlib

from sqlalchemy import func, select

from db.schema import metadata
from judge.methods import JudgeSettings, Method, build_judge
from judge.types import Reason, Verdict


def make_rows(models=("ada", "bo"), question_count=12, task="sums"):
    """Return native rows. Every third output is incorrect, and every fourth lacks the `####` marker."""
    return [
        {
            "model": model,
            "task": task,
            "id": f"q{number}",
            "question": f"What is {number} plus {number}?",
            "reference": str(2 * number),
            "output": f"{model} thinks. {'####' if (number + model_index) % 4 else 'It is'} "
            f"{2 * number + (number % 3 == model_index)}",
            "reported": (number + model_index) % 2 == 0,
        }
        for model_index, model in enumerate(models)
        for number in range(question_count)
    ]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class HashJudge:
    """Derives each verdict from a hash of its input, which covers all probabilities and decided reasons."""

    def __init__(self, checkpoint):
        self.version = f"spread {checkpoint}"

    def __call__(self, judge_inputs):
        return [self._make_verdict(judge_input) for judge_input in judge_inputs]

    def _make_verdict(self, judge_input):
        crc = zlib.crc32(f"{self.version}{judge_input.question.text}{judge_input.output}".encode())
        reasons = [reason for reason in Reason if reason != Reason.UNDECIDED]
        reason = reasons[crc % len(reasons)]
        return Verdict(crc % 11 / 10, reason, f"x{crc % 5}", (0, 2), crc % 2 == 0, crc % 11 == 5)


class RecordingJudgeBuilder:
    """Builds judges that record their inputs in `outputs`. All but `regex` are a `HashJudge`."""

    def __init__(self, is_undecided=lambda _output: False):
        self.outputs = []
        self._is_undecided = is_undecided

    def __call__(self, method, settings, markers):
        if method == Method.REGEX:
            delegate = build_judge(method, settings, markers)
        else:
            delegate = HashJudge(settings.checkpoint + method)

        def judge(judge_inputs):
            self.outputs += [judge_input.output for judge_input in judge_inputs]
            return [
                Verdict(0.0, Reason.UNDECIDED) if self._is_undecided(judge_input.output) else verdict
                for judge_input, verdict in zip(judge_inputs, delegate(judge_inputs), strict=True)
            ]

        judge.version = delegate.version
        return judge


def score_audit(audit, methods=("regex",), is_undecided=lambda _output: False, **settings):
    """Configure and score `audit`, and return the outputs that reached a judge."""
    builder = RecordingJudgeBuilder(is_undecided)
    audit.configure(methods, JudgeSettings(**settings))
    audit.score(judge_builder=builder)
    return builder.outputs


def review_next_answer(audit, correct=True):
    """Label the next answer of the review queue, but not its equivalents. Return its `ReviewItem`."""
    item = audit.get_next_review_item()
    audit.set_review_label(item._replace(equivalent_ids=()), correct)
    return item


def list_results(audit):
    return [(judged_answer.answer, judged_answer.verdicts) for judged_answer in audit.answers()]


def count_rows(database, *table_names):
    with database.read() as connection:
        return sum(
            connection.scalar(select(func.count()).select_from(metadata.tables[name]))
            for name in table_names or metadata.tables
        )
