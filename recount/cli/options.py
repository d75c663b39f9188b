"""Option groups that several commands share. Each group reaches its command as one typed argument."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judge.errors import RecountError
from judge.markers import PRESETS, Markers
from judge.methods import (
    DEFAULT_LLM_CONCURRENCY,
    DEFAULT_LLM_MAX_TOKENS,
    DEFAULT_METHODS,
    JUDGED_METHODS,
    JudgeSettings,
    Method,
)
from judge.types import ANSWER_KINDS, DEFAULT_THRESHOLD

if TYPE_CHECKING:
    from leaderboard.audit import Audit, Workspace
    from leaderboard.readers import ReadOptions

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

WHOLE_OUTPUT_PRESET = "whole-output"
PATH = click.Path(path_type=Path, readable=False)
POSITIVE_INTEGER = click.IntRange(1, 10**9)


def parse_probability(text: str) -> float:
    """Unlike `click.FloatRange`, reject NaN."""
    if not 0 <= (probability := float(text)) <= 1:
        raise ValueError(f"{text} is not in the range 0<=x<=1.")
    return probability


def _parse_method(name: str) -> Method:
    if name.strip() not in list(Method):
        raise ValueError(f"There is no method {name!r}. Choose from: {', '.join(Method)}.")
    return Method(name.strip())


def _parse_methods(names: str) -> list[Method]:
    return [_parse_method(name) for name in names.split(",")]


def combine_options(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda result, add: add(result), reversed(decorators), command)


def group_options(argument_name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Add `options` to a command, and pass `build(**their values)` to it as `argument_name`."""
    parameter_names = inspect.signature(build).parameters

    def decorate_command(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def call_command(**values: Any) -> Any:
            group = build(**{name: values.pop(name) for name in parameter_names if name in values})
            return command(**values, **{argument_name: group})

        return combine_options(*options)(call_command)

    return decorate_command


database_option = click.option(
    "--db",
    "database_url",
    metavar="URL",
    help="an SQLite file or a database URL (default: $RECOUNT_DB, else your data directory)",
)
threshold_option = click.option(
    "--threshold",
    type=parse_probability,
    default=DEFAULT_THRESHOLD,
    metavar="P",
    help=f"the lowest probability of a correct answer (default: {DEFAULT_THRESHOLD})",
)
model_access_options = combine_options(
    click.option("--trust-remote-code", is_flag=True, help="let a checkpoint run its own code"),
    click.option("--llm-model", metavar="NAME", help="the model for llm and cascade"),
    click.option("--llm-url", metavar="URL", help="its OpenAI-compatible server (key: $OPENAI_API_KEY)"),
    click.option(
        "--llm-max-requests",
        type=click.IntRange(0, 10**9),
        metavar="N",
        help="cascade sends only the N most uncertain answers; 0 only counts them",
    ),
    click.option(
        "--llm-max-tokens",
        type=POSITIVE_INTEGER,
        metavar="N",
        help=f"the limit on a reply, including reasoning (default: {DEFAULT_LLM_MAX_TOKENS})",
    ),
    click.option(
        "--llm-concurrency",
        type=click.IntRange(1, 1000),
        metavar="N",
        help=f"the limit on simultaneous requests (default: {DEFAULT_LLM_CONCURRENCY})",
    ),
)


def add_output_directory_option(help_text: str) -> Decorator:
    return click.option("--out", "output_directory", type=PATH, metavar="DIR", help=help_text)


def open_workspace(database_url: str | None, create: bool = False) -> "Workspace":
    from db import open_database
    from leaderboard.audit import Workspace

    return Workspace(open_database(database_url, create=create))


def _open_audit(audit_id: str, database_url: str | None) -> "Audit":
    from db import MissingDatabaseError, NotFoundError

    try:
        return open_workspace(database_url).open(audit_id)
    except MissingDatabaseError as error:
        raise NotFoundError(f"There is no audit {audit_id!r}. {error}") from error


stored_audit_options = group_options(
    "audit", _open_audit, click.argument("audit_id", metavar="ID"), database_option
)


@dataclass(frozen=True)
class Inputs:
    paths: tuple[Path, ...]
    options: "ReadOptions"


def _build_inputs(
    paths: tuple[Path, ...],
    columns: tuple[str, ...],
    references: Path | None,
    model_name: str | None,
    task_name: str | None,
    kind: str | None,
    tolerance: str | None,
    index_base: int | None,
    metric: str | None,
    filter_name: str | None,
    dataset: str | None,
    dataset_config: str | None,
    dataset_split: str | None,
) -> Inputs:
    from leaderboard.readers import ReadOptions, parse_columns, parse_tolerance_option

    if not paths and not dataset:
        raise RecountError("Specify at least one file, directory or zip, or a data set with --dataset.")
    options = ReadOptions(
        columns=parse_columns(columns),
        references=references,
        model=model_name,
        task=task_name,
        kind=ANSWER_KINDS[kind] if kind else None,
        tolerance=parse_tolerance_option(tolerance),
        index_base=index_base,
        metric=metric,
        filter=filter_name,
        dataset=dataset,
        dataset_config=dataset_config,
        dataset_split=dataset_split,
    )
    return Inputs(paths, options)


input_options = group_options(
    "inputs",
    _build_inputs,
    click.argument("paths", metavar="PATH...", nargs=-1, type=PATH),
    click.option(
        "--column", "columns", multiple=True, metavar="FIELD=NAME", help="the column that holds a field"
    ),
    click.option(
        "--references", type=PATH, metavar="FILE", help="take references from this file, joined by id"
    ),
    click.option("--model-name", metavar="NAME", help="override the model name in the files"),
    click.option("--task-name", metavar="NAME", help="override the task name in the files"),
    click.option(
        "--kind",
        type=click.Choice(list(ANSWER_KINDS)),
        metavar="KIND",
        help=f"the kind of answer: {', '.join(ANSWER_KINDS)} (default: inferred)",
    ),
    click.option(
        "--tolerance", metavar="AMOUNT", help="accept a number this near its reference, as in 0.01 or 5%"
    ),
    click.option(
        "--index-base", type=click.Choice([0, 1]), help="the first option's number, in numeric references"
    ),
    click.option(
        "--metric", metavar="NAME", help="the harness metric for `reported` (default: the main one)"
    ),
    click.option(
        "--filter", "filter_name", metavar="NAME", help="the harness filter to read (default: the first)"
    ),
    click.option("--dataset", metavar="NAME", help="read a Hugging Face data set"),
    click.option("--dataset-config", metavar="NAME", help="its configuration"),
    click.option("--dataset-split", metavar="NAME", help="its split"),
)


@dataclass(frozen=True)
class JudgeOptions:
    """The judging flags. A flag that was not passed is None or empty."""

    methods: list[Method] | None
    presets: tuple[str, ...]
    pattern: str | None
    checkpoint: str | None
    trust_remote_code: bool
    llm_model: str | None
    llm_url: str | None
    llm_max_requests: int | None
    llm_max_tokens: int | None
    llm_concurrency: int | None

    def build_markers(self) -> Markers | None:
        if WHOLE_OUTPUT_PRESET not in self.presets:
            return Markers(self.presets, self.pattern) if self.presets or self.pattern else None
        if self.pattern or len(self.presets) > 1:
            raise RecountError(
                f"--preset {WHOLE_OUTPUT_PRESET} cannot be combined with another preset or --pattern."
            )
        return Markers()

    def build_settings(self, defaults: JudgeSettings | None = None) -> JudgeSettings:
        defaults = defaults or JudgeSettings()
        checkpoint = self.checkpoint or defaults.checkpoint
        # Trust applies to one checkpoint's code, so it does not carry over to another checkpoint.
        is_trusted = defaults.trust_remote_code and checkpoint == defaults.checkpoint
        max_requests = defaults.llm_max_requests if self.llm_max_requests is None else self.llm_max_requests
        return replace(
            defaults,
            checkpoint=checkpoint,
            trust_remote_code=self.trust_remote_code or is_trusted,
            llm_model=self.llm_model or defaults.llm_model,
            llm_url=self.llm_url or defaults.llm_url,
            llm_max_requests=max_requests,
            llm_max_tokens=self.llm_max_tokens or defaults.llm_max_tokens,
            llm_concurrency=self.llm_concurrency or defaults.llm_concurrency,
        )


_PRESET_NAMES = [*PRESETS, WHOLE_OUTPUT_PRESET]
judge_options = group_options(
    "judging",
    JudgeOptions,
    click.option(
        "--methods",
        type=_parse_methods,
        metavar="LIST",
        help=f"any of {', '.join(JUDGED_METHODS)}, with commas "
        f"(a new audit's default: {','.join(DEFAULT_METHODS)})",
    ),
    click.option(
        "--preset",
        "presets",
        multiple=True,
        type=click.Choice(_PRESET_NAMES),
        metavar="NAME",
        help=f"regex's marker, repeatable: {', '.join(_PRESET_NAMES)} (default: chosen for each task)",
    ),
    click.option("--pattern", metavar="REGEX", help="your own marker; its first group is the answer"),
    click.option(
        "--checkpoint", metavar="NAME", help="built-in, artefactory/BERTJudge, a Hub name or a directory"
    ),
    model_access_options,
)


@dataclass(frozen=True)
class RankingView:
    method: Method | None
    task: str | None
    threshold: float
    baseline: Method | None = None


_view_options = combine_options(
    click.option(
        "--rank-by", "method", type=_parse_method, metavar="METHOD", help="default: cascade, else hybrid"
    ),
    click.option("--task", metavar="NAME", help="one task (default: the mean over tasks)"),
    threshold_option,
)
_baseline_option = click.option(
    "--baseline",
    type=_parse_method,
    metavar="METHOD",
    help="default: reported where it is binary, else regex",
)
ranking_options = group_options("view", RankingView, _view_options)
comparison_options = group_options("view", RankingView, _baseline_option, _view_options)
