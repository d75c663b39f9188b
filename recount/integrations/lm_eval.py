"""The metric `recount` for lm-evaluation-harness, as a task's `process_results`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from judge.errors import OptionHint, RecountError
from leaderboard.readers.harnesses.lm_eval import extract_reference
from recount.integrations.grader import Grader, build_row_record, find_reference_column

# The example tasks, for the harness's `include_path`.
TASK_DIRECTORY = Path(__file__).with_name("lm_eval_tasks")


@dataclass(frozen=True, kw_only=True)
class RecountMetric(Grader):
    """A `process_results` function. Unlike a metric function, it receives the document with its question."""

    # The document's keys. If None, they are found by name.
    question_column: str | None = None
    reference_column: str | None = None

    def __call__(self, doc: Mapping[str, Any], results: Sequence[Any]) -> dict[str, float]:
        """Return the mean credit of the document's responses under the key `recount`."""
        outputs = results[0] if isinstance(results[0], list) else [results[0]]
        if not all(isinstance(output, str) for output in outputs):
            raise RecountError("The metric `recount` requires a task with output_type generate_until.")
        target = doc[find_reference_column(list(doc), self.reference_column)]
        record = build_row_record("document", doc, None, None)
        question = doc.get(self.question_column) if self.question_column else record.question
        if not question:
            reason = f"The document has no question. Its keys are: {', '.join(doc)}."
            raise RecountError(reason, hints=[OptionHint("To select one", "question_column")])
        reference = extract_reference(doc, target, record.choices, self.index_base)
        records = [record._replace(question=question, reference=reference, output=text) for text in outputs]
        return {"recount": fmean(item.is_correct(self.threshold) for item in self.grade_records(records))}


def process_results(doc: Mapping[str, Any], results: Sequence[Any]) -> dict[str, float]:
    """`RecountMetric` with its default settings."""
    return RecountMetric()(doc, results)
