"""The Inspect scorer `recount/judge`. Inspect imports this module through an entry point."""

from asyncio import to_thread
from typing import Any

from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_info

from leaderboard.readers.harnesses.inspect_ai import parse_sample
from recount.integrations.grader import Grader

SCORER_NAME = "recount/judge"


def _create_scorer(**settings: Any) -> Scorer:
    """Return a scorer that reads a sample as `recount audit` reads it. `settings` are fields of `Grader`."""
    grader = Grader(**settings)

    async def score_sample(state: TaskState, target: Target) -> Score:
        record, _ = parse_sample(f"sample {state.sample_id}", _serialize_sample(state, target))
        # The encoder would block the event loop.
        [verdict] = await to_thread(grader.grade_records, [record])
        return Score(
            value=CORRECT if verdict.is_correct(grader.threshold) else INCORRECT,
            answer=verdict.extracted,
            explanation=verdict.reason.value + (", uncertain" if verdict.uncertain else ""),
            metadata={
                "probability": verdict.probability,
                "reason": verdict.reason.value,
                "uncertain": verdict.uncertain,
            },
        )

    return score_sample


def _serialize_sample(state: TaskState, target: Target) -> dict[str, Any]:
    """Return the fields of the sample as its log stores them."""
    question = state.input
    choices = sorted(state.choices, key=lambda choice: choice.original_position)
    return {
        "id": state.sample_id,
        "input": question if isinstance(question, str) else [turn.model_dump() for turn in question],
        "target": list(target),
        "choices": [choice.value for choice in choices],
        "messages": [turn.model_dump() for turn in state.messages if turn.role == "user"],
        "output": state.output.model_dump(),
    }


judge = scorer(metrics=[accuracy(), stderr()], name="judge")(_create_scorer)
# Inspect adds the package's name only in site-packages, so an editable install needs it spelled out.
if registry_info(judge).name != SCORER_NAME:
    judge = scorer(metrics=[accuracy(), stderr()], name=SCORER_NAME)(_create_scorer)
