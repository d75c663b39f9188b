"""Generates the built-in judge's training answers from the public data directory."""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

from judge.rules.normalization import RETRACTION_CUE
from judge.types import Answer
from training.synthetic import (
    closed_sets,
    distractors,
    judged_outputs,
    labelled_outputs,
    minimal_pairs,
    numeric_outputs,
    templated_outputs,
)
from training.synthetic.leaderboard_outputs import generate_leaderboard_answers
from training.synthetic.sources import PoolQuestion, load_answers, load_pool, split_sentences

_OUTPUTS_PER_QUESTION = {
    "arc": 2, "openbookqa": 1, "mmlu": 3, "gsm8k": 2, "math": 2, "svamp": 2,
    "squad": 2, "hotpotqa": 3, "drop": 1, "triviaqa": 3,
}  # fmt: skip
_LEADERBOARD_SAMPLE_SIZES = {
    "mmlu_pro": 12_000, "zeroeval_gsm8k": 4_000, "zeroeval_math_l5": 4_000, "gsm8k_finetuned": 1_000,
    "lineage_2025_12": 600,
}  # fmt: skip
_MENTION_POOLS = ("triviaqa", "hotpotqa", "mmlu", "gsm8k", "math")
_MENTIONS_PER_POOL = 1_500
_HUMAN_LABELLED_DATASETS = ("evouna_nq", "evouna_tq", "answer_equivalence", "efficientqa")
# No licence is stated for these models' outputs.
_UNLICENSED_MODEL_PREFIX = "abel"


def generate_training_answers(data_directory: Path, seed: int) -> Iterator[Answer]:
    """All generators share one `Random`, so reordering them changes the output for a given `seed`."""
    rng = Random(seed)
    human_labelled = [load_answers(data_directory, f"train/{name}") for name in _HUMAN_LABELLED_DATASETS]
    evouna_nq, evouna_tq, _, efficientqa = human_labelled
    for answers in human_labelled:
        yield from labelled_outputs.generate_human_labelled_answers(answers, rng)

    yield from _generate_judged_answers(data_directory, evouna_nq + evouna_tq, rng)

    leaderboards = {name: _load_licensed_answers(data_directory, name) for name in _LEADERBOARD_SAMPLE_SIZES}
    for name, answers in leaderboards.items():
        for answer in rng.sample(answers, min(len(answers), _LEADERBOARD_SAMPLE_SIZES[name])):
            yield from generate_leaderboard_answers(answer, rng)
    mmlu_pro_questions = {answer.id: answer.question for answer in leaderboards["mmlu_pro"]}
    mmlu_pro = [PoolQuestion("mmlu_pro", *pair) for pair in sorted(mmlu_pro_questions.items())]
    yield from numeric_outputs.generate_measurement_answers(mmlu_pro, rng)

    pools = {name: load_pool(data_directory, name) for name in _OUTPUTS_PER_QUESTION}
    questions_by_source = {
        "boards/mmlu_pro": mmlu_pro_questions,
        "train/efficientqa": {answer.id: answer.question for answer in efficientqa},
        **{
            f"pools/{name}": {item.id: item.question for item in pools[name]} for name in ("mmlu", "triviaqa")
        },
    }
    yield from labelled_outputs.generate_model_labelled_answers(leaderboards)
    yield from labelled_outputs.generate_model_written_answers(questions_by_source, rng)
    yield from labelled_outputs.generate_blind_answers(questions_by_source, rng)

    search_queries = {
        answer.id: PoolQuestion(answer.task, answer.id, answer.question) for answer in evouna_nq + efficientqa
    }
    text_pool = [*search_queries.values()] * 2 + pools["triviaqa"] + pools["hotpotqa"]
    yield from distractors.generate_guess_list_answers(text_pool, rng)

    passages = [item.question.context for item in pools["squad"]]
    sentences = _collect_neutral_sentences(passages + [answer.output for answer in evouna_tq])
    yield from closed_sets.generate_closed_set_answers(sentences, 4000, rng)
    for name, pool in pools.items():
        yield from templated_outputs.generate_templated_answers(
            pool, sentences, _OUTPUTS_PER_QUESTION[name], rng
        )
    yield from templated_outputs.generate_templated_answers(mmlu_pro, sentences, 2, rng)
    passage_answers = list(templated_outputs.generate_passage_answers(pools["squad"] + pools["drop"], rng))
    yield from passage_answers
    yield from closed_sets.generate_yes_no_answers(sentences, 4000, rng)
    yield from numeric_outputs.generate_solution_answers(pools["gsm8k"] + pools["math"], rng)
    yield from distractors.generate_remark_answers(_filter_correct_answers(evouna_nq + evouna_tq), rng)
    yield from distractors.generate_swapped_reference_answers(
        _filter_correct_answers(evouna_tq + passage_answers), rng
    )
    for pool in mmlu_pro, [*search_queries.values()], *(pools[name] for name in _MENTION_POOLS):
        sample = rng.sample(pool, min(len(pool), _MENTIONS_PER_POOL))
        yield from templated_outputs.generate_mention_answers(sample, sentences, rng)


def _generate_judged_answers(data_directory: Path, evouna: list[Answer], rng: Random) -> Iterator[Answer]:
    judged = {
        name: judged_outputs.load_judged_answers(data_directory, name)
        for name in judged_outputs.JUDGED_DATASETS
    }
    for answers in judged.values():
        yield from judged_outputs.generate_judged_answers(answers)
    yield from judged_outputs.generate_relabelled_answers(load_answers(data_directory, "train/truthfulqa"))
    yield from judged_outputs.generate_written_answers()
    facts = judged["simpleqa_verified"] + judged["facts_parametric"]
    foreign_facts = judged["chinese_simpleqa"] + judged["czech_simpleqa"]
    yield from minimal_pairs.generate_near_miss_answers(facts + foreign_facts + evouna, rng)
    yield from minimal_pairs.generate_formula_answers(judged["physics"] + judged["mmlu_pro_freeform"], rng)
    yield from minimal_pairs.generate_sentence_reference_answers(
        facts + judged["chinese_simpleqa"] + evouna, rng
    )
    yield from minimal_pairs.generate_multipart_answers(facts + evouna, 4000, rng)


def _load_licensed_answers(data_directory: Path, leaderboard: str) -> list[Answer]:
    answers = load_answers(data_directory, f"boards/{leaderboard}")
    return [answer for answer in answers if not answer.model.startswith(_UNLICENSED_MODEL_PREFIX)]


def _filter_correct_answers(answers: list[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.label]


def _collect_neutral_sentences(texts: list[str]) -> list[str]:
    """Skip the first sentence of each text, because it usually answers a question."""
    sentences = {sentence for text in texts for sentence in split_sentences(text)[1:] if len(sentence) < 200}
    return sorted(
        sentence
        for sentence in sentences
        if not RETRACTION_CUE.search(sentence) and not re.search(r"(?i)answer", sentence)
    )
