"""The generate step: each model answers each task, zero-shot, with greedy decoding."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import PurePath

from judge.encoder.checkpoints import find_source
from judge.errors import RecountError
from judge.llm.chat_model import open_chat_model
from judge.types import Answer, Question
from training.artifacts import ResultCache, RunDirectory, write_answers
from training.config import GenerateConfig, ModelConfig
from training.tasks import find_task, load_questions


def generate_answers(config: GenerateConfig, seed: int, run: RunDirectory) -> Counter[str]:
    """Write `run.outputs_path`. Return the counts of "answered" and "skipped" prompts."""
    tasks = [find_task(task) for task in config.tasks]
    _validate_unique_names("task", (task.name for task in tasks))
    _validate_unique_names("model", map(_get_short_name, config.models))
    questions = [
        (task.name, question_id, question)
        for task in tasks
        for question_id, question in load_questions(task, config.max_questions, seed).items()
    ]
    prompts = [_build_prompt(question, config.instruction) for _, _, question in questions]
    counts: Counter[str] = Counter()

    def iter_answers() -> Iterator[Answer]:
        for model in config.models:
            outputs = _generate_outputs(model, prompts, config.max_new_tokens, run)
            for (task, question_id, question), output in zip(questions, outputs, strict=True):
                counts["skipped" if output is None else "answered"] += 1
                if output is not None:
                    yield Answer(_get_short_name(model), task, question_id, question, output)

    write_answers(run.outputs_path, iter_answers())
    return counts


def _generate_outputs(
    model: ModelConfig, prompts: list[str], max_new_tokens: int, run: RunDirectory
) -> list[str | None]:
    # The model is not loaded if every output is cached.
    get_chat_model = cache(partial(open_chat_model, model.name, model.url, model.dtype))
    # Sorting by length minimizes padding.
    sorted_prompts = sorted(prompts, key=len, reverse=True)
    weights_id = model.url or find_source(model.name, "model").fingerprint
    result_cache = ResultCache(run.progress_directory, (model.name, weights_id, model.dtype, max_new_tokens))
    outputs = result_cache.get_or_compute(
        lambda batch: get_chat_model().generate_replies(batch, max_new_tokens),
        sorted_prompts,
        model.batch_size,
        description=model.name,
    )
    output_by_prompt = dict(zip(sorted_prompts, outputs, strict=True))
    return [output_by_prompt[prompt] for prompt in prompts]


def _build_prompt(question: Question, instruction: str) -> str:
    return "\n\n".join(part for part in (question.context, question.text, instruction) if part)


def _get_short_name(model: ModelConfig) -> str:
    return PurePath(model.name).name


def _validate_unique_names(noun: str, names: Iterable[str]) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise RecountError(
            f"generate.{noun}s contains the {noun} {duplicates[0]} twice. Names must be unique."
        )
