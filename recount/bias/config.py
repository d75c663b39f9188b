"""The models, aspects and scales of a study, and their parsing from user options."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from judge.errors import OptionHint, RecountError
from judge.llm.endpoint import redact_url
from judge.rating.decoding import compute_contrast_weight
from judge.rating.types import BUILT_IN_RUBRICS, NAMED_PAIRS, PRECISIONS, ModelSpec, Rubric, Scale
from recount.bias.results import DEFAULT_CONTRAST_WEIGHT

DEFAULT_ASPECT = "coherence"
DEFAULT_RANGES = ("0-4", "1-5", "2-6", "3-7")
MAX_ASPECT_COUNT = 6
MAX_RANGE_COUNT = 8
MAX_ASPECT_NAME_LENGTH = 40
MAX_CRITERION_LENGTH = 4000


@dataclass(frozen=True)
class Aspect:
    rubric: Rubric
    # Only this many documents are rated, in the order of `shuffle_document_ids`. None rates all.
    max_documents: Annotated[int | None, Field(alias="documents")] = None

    @property
    def name(self) -> str:
        return self.rubric.aspect


@dataclass(frozen=True)
class StudyConfig:
    """Stored as JSON. The keys are the field names, or their aliases."""

    main: ModelSpec
    assistant: ModelSpec
    aspects: tuple[Aspect, ...]
    scales: tuple[Scale, ...]

    def map_models(self, transform: Callable[[ModelSpec], ModelSpec]) -> "StudyConfig":
        return replace(self, main=transform(self.main), assistant=transform(self.assistant))


def build_study_config(
    models: tuple[ModelSpec, ModelSpec],
    aspects: Sequence[str] = (),
    rubrics: Sequence[str] = (),
    ranges: Sequence[str] = (),
) -> StudyConfig:
    if len(ranges) > MAX_RANGE_COUNT:
        raise RecountError(f"A study supports at most {MAX_RANGE_COUNT} ranges.")
    scales = dict.fromkeys(map(Scale.parse, ranges or DEFAULT_RANGES))
    return StudyConfig(*models, parse_aspects(aspects, rubrics), tuple(scales))


def parse_aspects(aspects: Sequence[str], rubrics: Sequence[str]) -> tuple[Aspect, ...]:
    """Parse `aspects` as NAME or NAME:DOCUMENTS, and `rubrics` as NAME=CRITERION. Every rubric is rated."""
    if len(aspects) + len(rubrics) > 2 * MAX_ASPECT_COUNT:
        raise RecountError(f"A study supports at most {MAX_ASPECT_COUNT} aspects.")
    custom_rubrics = {rubric.aspect: rubric for rubric in map(_parse_rubric, rubrics)}
    if len(custom_rubrics) < len(rubrics):
        raise RecountError("Two rubrics have the same name.")
    aspects_by_name = {name: Aspect(rubric) for name, rubric in custom_rubrics.items()}
    for text in aspects or ([] if custom_rubrics else [DEFAULT_ASPECT]):
        aspect = _parse_aspect(text, BUILT_IN_RUBRICS | custom_rubrics)
        aspects_by_name[aspect.name] = aspect
    if len(aspects_by_name) > MAX_ASPECT_COUNT:
        raise RecountError(f"A study supports at most {MAX_ASPECT_COUNT} aspects.")
    return tuple(aspects_by_name.values())


def resolve_models(
    pair: str | None = None,
    main: str | None = None,
    assistant: str | None = None,
    main_url: str | None = None,
    assistant_url: str | None = None,
    precision: str | None = None,
) -> tuple[ModelSpec, ModelSpec]:
    if pair:
        if main or assistant:
            raise RecountError("Specify either a named pair or a main and an assistant model, not both.")
        if pair not in NAMED_PAIRS:
            raise RecountError(f"Unknown pair {pair!r}. The named pairs are {', '.join(NAMED_PAIRS)}.")
        main, assistant = NAMED_PAIRS[pair]
    if not (main and assistant):
        raise RecountError("A study requires a main model and an assistant model, or a named pair.")
    if precision and precision not in PRECISIONS:
        raise RecountError(f"The precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
    main_url, assistant_url = main_url or None, assistant_url or None
    for url in filter(None, (main_url, assistant_url)):
        redact_url(url)  # Raises if the URL is invalid.
    return ModelSpec(main, main_url, precision), ModelSpec(assistant, assistant_url, precision)


def resolve_fixed_weight(weight: float | None, temperature: float | None) -> float | None:
    """Return the contrast weight at temperature 1, or None (tune it) if both arguments are None."""
    if weight is None and temperature is None:
        return None
    weight = DEFAULT_CONTRAST_WEIGHT if weight is None else weight
    return compute_contrast_weight(weight, 1 if temperature is None else temperature)


def _parse_rubric(text: str) -> Rubric:
    name, _, criterion = (part.strip() for part in text.partition("="))
    if not (re.fullmatch(r"\w[\w -]*", name) and criterion):
        raise RecountError("Write a rubric as NAME=CRITERION, as in fluency=the text reads naturally.")
    if len(name) > MAX_ASPECT_NAME_LENGTH or len(criterion) > MAX_CRITERION_LENGTH:
        raise RecountError(
            f"A rubric's name is limited to {MAX_ASPECT_NAME_LENGTH} characters, and its criterion to "
            f"{MAX_CRITERION_LENGTH:,}."
        )
    return Rubric(name.lower(), criterion)


def _parse_aspect(text: str, rubrics: Mapping[str, Rubric]) -> Aspect:
    name, colon, document_count = (part.strip() for part in text.lower().partition(":"))
    if name not in rubrics:
        raise RecountError(
            f"Unknown aspect {name[:MAX_ASPECT_NAME_LENGTH]!r}. The aspects are {', '.join(rubrics)}.",
            hints=[OptionHint("To define another", "rubrics", "NAME=CRITERION")],
        )
    if colon and not re.fullmatch("[1-9][0-9]{0,8}", document_count):
        raise RecountError(f"The colon must be followed by a positive number of documents, as in {name}:30.")
    return Aspect(rubrics[name], int(document_count) if colon else None)
