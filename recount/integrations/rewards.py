"""Reward functions for TRL and verl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from judge.errors import RecountError
from judge.types import Verdict
from leaderboard.readers.harnesses.questions import extract_prompt_tail
from leaderboard.readers.records import convert_value
from leaderboard.readers.references import parse_references
from recount.integrations.grader import Grader, build_row_record, find_reference_column

# The lists that TRL passes beside the data set's columns.
_TRAINER_ARGUMENTS = ("completion_ids", "environments")


@dataclass(frozen=True, kw_only=True)
class RecountReward(Grader):
    """A reward function for TRL: 1 for a correct completion, and 0 for any other."""

    # The data set's column. If None, it is found by name, as in `solution`, `answer` or `ground_truth`.
    reference_column: str | None = None
    # The reward of an uncertain verdict. If None, the verdict counts like a certain one.
    uncertain_reward: float | None = 0.0

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **arguments: Any
    ) -> list[float | None]:
        """Return one reward per completion. It is None, which TRL skips, where the reference is blank."""
        prompts = [None] * len(completions) if prompts is None else prompts
        columns = {
            name: values
            for name, values in arguments.items()
            if isinstance(values, list | tuple) and name not in _TRAINER_ARGUMENTS
        }
        reference_column = find_reference_column(list(columns), self.reference_column)
        for name, values in (("prompts", prompts), (reference_column, columns[reference_column])):
            if len(values) != len(completions):
                raise RecountError(f"{name} has {len(values)} items, but completions has {len(completions)}.")
        columns = {name: values for name, values in columns.items() if len(values) == len(completions)}
        records = {}
        for index, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            row = {name: convert_value(values[index]) for name, values in columns.items()}
            if parse_references(row[reference_column]):
                row["prompt"] = extract_prompt_tail(convert_value(prompt))
                output = convert_value(completion)
                records[index] = build_row_record(f"index {index}", row, row[reference_column], output)
        verdicts = dict(zip(records, self.grade_records(list(records.values())), strict=True))
        if verdicts and (log_metric := arguments.get("log_metric")):
            log_metric("recount/uncertain", sum(item.uncertain for item in verdicts.values()) / len(verdicts))
        return [
            self.get_reward(verdicts[index]) if index in verdicts else None for index in range(len(prompts))
        ]

    def get_reward(self, verdict: Verdict) -> float:
        if verdict.uncertain and self.uncertain_reward is not None:
            return float(self.uncertain_reward)
        return float(verdict.is_correct(self.threshold))


def compute_score(
    data_source: str | None,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> float:
    """A reward function for verl. `extra_info` supplies the question, and `arguments` configure the reward.

    verl adds arguments of its own, so those that are not fields of `RecountReward` are ignored.
    """
    names = {field.name for field in fields(RecountReward)}
    reward = RecountReward(**{name: value for name, value in arguments.items() if name in names})
    row, reference = convert_value(extra_info or {}), convert_value(ground_truth)
    # verl's question-answering data sets store their aliases under `target`.
    reference = reference.get("target", reference) if isinstance(reference, dict) else reference
    [verdict] = reward.grade_records([build_row_record(str(data_source), row, reference, solution_str)])
    return reward.get_reward(verdict)
