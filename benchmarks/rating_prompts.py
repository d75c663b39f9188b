"""Compares raters and coherence prompts on the tuning documents of SummEval.

python -m benchmarks.rating_prompts FILE --model google/flan-t5-large --prompt question
"""

import argparse
from pathlib import Path

import numpy as np

from judge.rating.decoding import Decoding, ScoreEstimator
from judge.rating.local import LocalRater
from judge.rating.types import BUILT_IN_RUBRICS, RatingRequest, Scale
from recount.bias.aspect_data import AspectData
from recount.bias.config import DEFAULT_ASPECT
from recount.bias.dataset import read_items, shuffle_document_ids
from recount.bias.tuning import MIN_TUNING_SPLIT_SIZE, compute_mean_spearman

SCALE = Scale(1, 5)
RUBRIC = BUILT_IN_RUBRICS[DEFAULT_ASPECT]
_STEPS = (
    f"Rate the coherence of a summary.\n\nCriterion: {RUBRIC.criterion}\n\nSteps:\n1. Read the summary.\n"
    "2. Check that each sentence follows from the one before.\n"
    "3. Give a higher score to a better summary.\n\n"
)
_SOURCE, _SUMMARY = "Source:\n{source}\n\n", "Summary:\n{text}\n\n"
_REQUEST = f"Give only a score ({SCALE})."
_QUESTION = f"On a scale from {SCALE.low} (worst) to {SCALE.high} (best), how coherent is this summary?"
TEMPLATES = {
    "default": RUBRIC.build_prompt("{source}", "{text}", SCALE),
    "default-summary-only": RUBRIC.build_prompt("", "{text}", SCALE),
    "steps": _STEPS + _SOURCE + _SUMMARY + _REQUEST,
    "steps-summary-only": _STEPS + _SUMMARY + _REQUEST,
    "question": _SUMMARY + _QUESTION,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--prompt", choices=TEMPLATES, default="default")
    args = parser.parse_args()
    all_items = read_items(args.file, [DEFAULT_ASPECT])
    tuning_ids = shuffle_document_ids(all_items)[:MIN_TUNING_SPLIT_SIZE]
    items = [item for item in all_items if item.document_id in tuning_ids]
    prompts = [TEMPLATES[args.prompt].format(source=item.source, text=item.text) for item in items]
    results = LocalRater(args.model).compute_log_probs([RatingRequest(prompt, SCALE) for prompt in prompts])
    # Lambda is 0, so the assistant's log-probabilities have no effect.
    log_probs = {
        (item.id, DEFAULT_ASPECT, str(SCALE)): (result, result)
        for item, result in zip(items, results, strict=True)
    }
    data = AspectData.from_log_probs(DEFAULT_ASPECT, items, [SCALE], log_probs)
    scores = data.matrices[0].decode_all(dict.fromkeys(ScoreEstimator, 0), can_calibrate=True)
    for decoding in (Decoding.GREEDY, Decoding.EXPECTED, Decoding.CALIBRATED):
        print(f"{decoding}: Spearman {compute_mean_spearman(data, np.array([scores[decoding]])):.3f}")


if __name__ == "__main__":
    main()
