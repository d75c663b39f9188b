"""The mix step: splits labelled answers into disjoint sets of encoder inputs."""

import hashlib
import json
import math
import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from tqdm import tqdm

from judge.encoder.layouts import Tier
from judge.encoder.script_detection import requires_multilingual_encoder
from judge.encoder.tokens import InputTokenizer
from judge.errors import RecountError
from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import Answer, JudgeInput, Reason
from leaderboard.readers import read_answers
from training.artifacts import (
    RunDirectory,
    Split,
    TrainingRow,
    require_step_output,
    serialize_question,
    write_answers,
    write_atomically,
    write_training_rows,
)
from training.config import MixConfig, TrainingConfig
from training.model import BaseEncoder

# Within a line, only a label with a parenthesis starts an option: "from point A. Then" is prose.
_FIRST_OPTION = re.compile(r"\n[ \t]{0,8}[(\[]?[Aa1][).:\]]\s| \(?[Aa]\)\s")
_NEXT_LABEL = str.maketrans("Aa1", "Bb2")
_OPTIONS_HEADING = re.compile(r"(?:answer )?(?:options|choices):\s*\Z", re.IGNORECASE)
_SETTLED_FRACTION = 0.15
_TRAINING_ROWS_PER_VALIDATION_ROW = 16
_WORD = re.compile(r"[^\W_]+")

type AnswersBySplit = dict[Split, list[Answer]]
type RowsBySplit = dict[Split, dict[TrainingRow, Answer]]


@dataclass(frozen=True)
class MixSummary:
    # By split and task.
    row_counts: dict[str, dict[str, int]]
    # By the reason that the answers were dropped.
    drop_counts: dict[str, int]


def mix_answers(config: TrainingConfig, run: RunDirectory) -> MixSummary:
    """Write the rows of each encoder, and return the summary of the first."""
    # Loaded first, so that an invalid base fails before the answers are read.
    tokenizer = BaseEncoder(config.fine_tune, config.layout).create_input_tokenizer()
    drop_counts: Counter[str] = Counter()
    answers_by_split = _split_answers(_load_answers(config, run), config, drop_counts)
    is_selected = cache(_is_selected_for_tiers)
    for tier, section in config.tiers.items():
        tier_answers: AnswersBySplit = {split: [] for split in Split}
        # The validation split is also limited. It could otherwise take longer than the training.
        limit = section.max_per_task
        validation_limit = limit and math.ceil(limit / _TRAINING_ROWS_PER_VALIDATION_ROW)
        for split, split_limit in (Split.TRAIN, limit), (Split.VALIDATION, validation_limit):
            answers = [
                answer
                for answer in answers_by_split[split]
                if answer.task in (section.tasks or [answer.task]) and is_selected(answer.judge_input)
            ]
            tier_answers[split] = _limit_tier_answers(answers, tier, split_limit, config)
        tier_tokenizer = BaseEncoder(section, section.layout).create_input_tokenizer()
        _write_rows(tier_answers, tier_tokenizer, RunDirectory(run.path, tier), Counter())
    if config.multilingual:
        for split in Split.TRAIN, Split.VALIDATION:
            foreign_answers, answers_by_split[split] = _partition_by_script(answers_by_split[split])
            drop_counts["only for the multilingual encoder"] += len(foreign_answers)
    return _write_rows(answers_by_split, tokenizer, run, drop_counts)


def _is_selected_for_tiers(judge_input: JudgeInput) -> bool:
    """Select the answers that the rules leave to an encoder, and `_SETTLED_FRACTION` of the others."""
    if _hash_stem(judge_input.output, seed=0) < _SETTLED_FRACTION or requires_multilingual_encoder(
        judge_input
    ):
        return True
    verdict = grade_with_rules(parse_output(judge_input))
    return verdict is None or verdict.reason is Reason.UNDECIDED


def _limit_tier_answers(
    answers: list[Answer], tier: Tier, max_per_task: int | None, config: TrainingConfig
) -> list[Answer]:
    foreign_answers, other_answers = _partition_by_script(answers) if config.multilingual else ([], answers)
    sample = _downsample_answers(other_answers, MixConfig(max_per_task=max_per_task), config.seed)
    return sample + foreign_answers if tier is Tier.MULTILINGUAL else sample


def _partition_by_script(answers: list[Answer]) -> tuple[list[Answer], list[Answer]]:
    """Return the answers that require the multilingual encoder, and the others."""
    partitions: tuple[list[Answer], list[Answer]] = [], []
    for answer in answers:
        partitions[not requires_multilingual_encoder(answer.judge_input)].append(answer)
    return partitions


def _write_rows(
    answers_by_split: AnswersBySplit, tokenizer: InputTokenizer, run: RunDirectory, drop_counts: Counter[str]
) -> MixSummary:
    rows_by_split = _build_unique_rows(answers_by_split, tokenizer, drop_counts)
    _validate_rows(rows_by_split)
    row_counts = {}
    for split, answer_by_row in rows_by_split.items():
        write_training_rows(run.get_rows_path(split), answer_by_row)
        if split != Split.TRAIN:
            write_answers(run.get_answers_path(split), map(append_question_digest, answer_by_row.values()))
        row_counts[split.value] = dict(sorted(Counter(row.task for row in answer_by_row).items()))
    summary = MixSummary(row_counts, dict(+drop_counts))
    summary_json = json.dumps({"rows": summary.row_counts, "dropped": summary.drop_counts}, indent=2)
    write_atomically(run.mix_summary_path, [summary_json.encode()])
    return summary


def extract_stem(question: str) -> str:
    """Return `question` without options, case, spaces or punctuation, to match it across files."""
    text = _strip_options(unicodedata.normalize("NFKC", question).strip())
    return "".join(_WORD.findall(_OPTIONS_HEADING.sub("", text).casefold()))


def _strip_options(text: str) -> str:
    seen_labels = set()
    for match in _FIRST_OPTION.finditer(text):
        label = match.group().rstrip()
        if label not in seen_labels and label.translate(_NEXT_LABEL) in text[match.end() :]:
            return text[: match.start()]
        seen_labels.add(label)
    return text


def append_question_digest(answer: Answer) -> Answer:
    """Make the id unique to its question. Sources may reuse an id, which is invalid within one file."""
    digest = hashlib.sha256(serialize_question(answer.question).encode()).hexdigest()
    return replace(answer, id=f"{answer.id}-{digest[:8]}")


def _load_answers(config: TrainingConfig, run: RunDirectory) -> Iterator[Answer]:
    if config.label:
        yield from read_answers([require_step_output("label", run.labelled_path)])
    for path in config.mix.labelled:
        yield from read_answers([path])
    if data_directory := config.mix.public_data:
        if not data_directory.is_dir():
            raise RecountError(f"mix.public_data is {data_directory}, which is not a directory.")
        from training.synthetic import generate_training_answers

        yield from generate_training_answers(data_directory, config.seed)


def _split_answers(
    answers: Iterable[Answer], config: TrainingConfig, drop_counts: Counter[str]
) -> AnswersBySplit:
    get_stem = cache(extract_stem)
    excluded_stems = _load_excluded_stems(config)
    eligible_answers = []
    for answer in tqdm(answers, desc="Reading", unit=" answers", disable=None):
        if answer.label is None:
            drop_counts["no label"] += 1
        elif get_stem(answer.question.text) in excluded_stems:
            drop_counts["excluded question"] += 1
        else:
            eligible_answers.append(answer)
    _validate_held_out_names(eligible_answers, config.mix)
    held_out_tasks = config.mix.held_out_tasks
    held_out_stems = {
        get_stem(answer.question.text) for answer in eligible_answers if answer.task in held_out_tasks
    }
    splits: AnswersBySplit = {split: [] for split in Split}
    for answer in eligible_answers:
        if answer.task in held_out_tasks:
            splits[Split.HELD_OUT_TASKS].append(answer)
        elif any(_is_in_family(answer.model, family) for family in config.mix.held_out_models):
            splits[Split.HELD_OUT_MODELS].append(answer)
        elif get_stem(answer.question.text) in held_out_stems:
            drop_counts["question of a held-out task"] += 1
        else:
            splits[Split.TRAIN].append(answer)
    sampled = {split: _downsample_answers(splits[split], config.mix, config.seed) for split in Split}
    drop_counts["over a cap"] = sum(len(splits[split]) - len(sampled[split]) for split in Split)
    unassigned_answers, sampled[Split.TRAIN] = sampled[Split.TRAIN], []
    for answer in unassigned_answers:
        is_validation = _hash_stem(get_stem(answer.question.text), config.seed) < config.mix.validation_share
        sampled[Split.VALIDATION if is_validation else Split.TRAIN].append(answer)
    return sampled


def _load_excluded_stems(config: TrainingConfig) -> set[str]:
    evaluation_paths = [path for path in config.evaluate.files if path not in config.mix.labelled]
    paths = dict.fromkeys([*config.mix.exclude, *evaluation_paths])
    questions = {answer.question.text for path in paths for answer in read_answers([path])}
    return set(map(extract_stem, questions))


def _is_in_family(model: str, family: str) -> bool:
    return family.casefold() in model.casefold()


def _validate_held_out_names(answers: list[Answer], config: MixConfig) -> None:
    """With a misspelt name, training would include rows that the model card reports as held out."""
    models, tasks = {answer.model for answer in answers}, {answer.task for answer in answers}
    for family in config.held_out_models:
        if not any(_is_in_family(model, family) for model in models):
            raise RecountError(f"mix.held_out_models: no model name contains {family!r}.")
    for task in config.held_out_tasks:
        if task not in tasks:
            raise RecountError(f"mix.held_out_tasks: {task!r} is not one of {', '.join(sorted(tasks))}.")


def _downsample_answers(answers: list[Answer], config: MixConfig, seed: int) -> list[Answer]:
    """Apply both limits round-robin over a task's models, so the largest models lose answers first."""
    ranked_by_task: dict[str, list[tuple[int, Answer]]] = defaultdict(list)
    counts: Counter[tuple[str, str]] = Counter()
    for answer in random.Random(seed).sample(answers, len(answers)):
        counts[answer.task, answer.model] += 1
        rank = counts[answer.task, answer.model]
        if config.max_per_task_and_model is None or rank <= config.max_per_task_and_model:
            ranked_by_task[answer.task].append((rank, answer))
    return [
        answer
        for task in sorted(ranked_by_task)
        for _, answer in sorted(ranked_by_task[task], key=lambda pair: pair[0])[: config.max_per_task]
    ]


def _hash_stem(stem: str, seed: int) -> float:
    """Map `stem` to [0, 1). A question therefore stays in its split when other data is added."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {stem}".encode(), digest_size=8).digest()) / 2**64


def _build_unique_rows(
    answers_by_split: AnswersBySplit, tokenizer: InputTokenizer, drop_counts: Counter[str]
) -> RowsBySplit:
    """Build one row per encoder input, with its majority label. Other splits exclude training inputs."""
    rows_by_split: RowsBySplit = {}
    training_inputs: set[tuple[str, ...]] = set()
    for split, answers in answers_by_split.items():
        answers_by_input = defaultdict(list)
        for answer in tqdm(answers, desc=f"Building {split} inputs", unit=" answers", disable=None):
            answers_by_input[tokenizer.build_input(answer.judge_input).texts].append(answer)
        rows_by_split[split] = {}
        for texts, duplicates in answers_by_input.items():
            vote_margin = sum(1 if answer.label else -1 for answer in duplicates)
            if texts in training_inputs:
                drop_counts["repeated input"] += len(duplicates)
            elif vote_margin == 0:
                drop_counts["labels tied on one input"] += len(duplicates)
            else:
                label = vote_margin > 0
                representative = next(answer for answer in duplicates if answer.label == label)
                rows_by_split[split][TrainingRow(texts, label, representative.task)] = representative
                drop_counts["repeated input"] += len(duplicates) - 1
        if split == Split.TRAIN:
            training_inputs = set(answers_by_input)
    return rows_by_split


def _validate_rows(rows_by_split: RowsBySplit) -> None:
    train_rows = rows_by_split[Split.TRAIN]
    if len({row.label for row in train_rows}) < 2:
        raise RecountError(
            f"The training split ({len(train_rows)} rows) must contain both correct and incorrect answers. "
            "Add labelled answers to mix.labelled."
        )
    if not rows_by_split[Split.VALIDATION]:
        raise RecountError("The validation split is empty. Add answers, or increase mix.validation_share.")
