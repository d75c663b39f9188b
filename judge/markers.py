"""The regex presets that leaderboards extract answers with, and the selection of presets for a task."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import regex

from judge.errors import RecountError
from judge.rules.answer_region import find_continuation_start

PATTERN_CPU_LIMIT_SECONDS = 0.5
_MAX_PATTERN_LENGTH = 500
_MAX_REPEAT_PRODUCT = 100_000
# Matches no characters and captures the whole output, so any later match takes precedence.
_WHOLE_OUTPUT_PATTERN = r"\A(?=((?s:.+)))"
# A preset is selected only if it parses this fraction of a task's outputs, or of one model's outputs.
_MIN_TASK_PARSE_RATE = 0.25
_MIN_MODEL_PARSE_RATE = 0.5
# A model with these parse rates is assumed to use another preset's format, so that preset is added.
_MIN_ADDITIONAL_PRESET_RATE = 0.8
_MAX_SELECTED_PRESET_RATE = 0.05
_MIN_OUTPUTS_PER_MODEL = 3


@dataclass(frozen=True)
class Preset:
    label: str
    pattern: str
    keeps_first_match: bool = False


# If two presets have the same parse rate, the earlier one is selected.
PRESETS = {
    "json": Preset(
        'JSON field "answer"',
        r'(?i)"(?:final_)?answer"\s*:\s*(?|"((?:[^"\\]|\\.)*+)"|([^\s,}"][^,}\n]*))',
    ),
    "answer-tag": Preset("<answer> tag", r"(?is)<answer>\s*+((?:(?!<answer>).)+?)</answer>"),
    "boxed": Preset("\\boxed{}", r"\\boxed\s*\{((?:[^{}]++|\{(?1)\})*+)\}"),
    "hashes": Preset("####", r"####[ \t]*([^\s#].*)"),
    "final-answer": Preset("Final answer: (the paper's)", r"Final answer:\s*(.+)", keeps_first_match=True),
    "answer-colon": Preset("Answer:", r"(?i)answer[* ]*:[*\s]*+(?!(?:final )?answer\b[* ]*:)(.+)"),
    "answer-is": Preset("the answer is", r"(?i)answer is\b[:*\s]*+(.+?)(?=(?<!\b[A-Z])\.\s|\n|$)"),
    "a-colon": Preset("A:", r"(?m)^A:[ \t]*(\S.*)"),
}
_COMPILED_PRESETS = {name: regex.compile(preset.pattern) for name, preset in PRESETS.items()}


@dataclass(frozen=True)
class Markers:
    """The patterns that `regex` extracts a task's answers with. With none, the answer is the whole output."""

    presets: tuple[str, ...] = ()
    pattern: str | None = None

    def __post_init__(self) -> None:
        for name in self.presets:
            if name not in PRESETS:
                raise RecountError(f"There is no regex preset {name!r}. Choose from: {', '.join(PRESETS)}.")
        if self.pattern is not None:
            _validate_pattern(self.pattern)

    def describe(self) -> str:
        labels = [PRESETS[name].label for name in self.presets]
        return " or ".join([*labels, f"pattern {self.pattern}"] if self.pattern else labels) or "whole output"

    def find_span(self, output: str, question: str = "") -> tuple[int, int] | None:
        """Return the span of the answer. Raises `TimeoutError` if a pattern exceeds its CPU limit."""
        end = find_continuation_start(output, question)
        if not self.presets and not self.pattern:
            return (0, end) if output[:end].strip() else None
        searches = [(_COMPILED_PRESETS[name], PRESETS[name].keeps_first_match) for name in self.presets]
        if self.pattern:
            searches.append((regex.compile(self.pattern), False))
        spans = (_search_with_cpu_limit(pattern, output, end, keep_first) for pattern, keep_first in searches)
        return max(filter(None, spans), default=None)


def merge_markers(first: Markers, second: Markers) -> Markers:
    """Return markers that parse every output that `first` or `second` parses."""
    if first == second:
        return first
    presets = tuple(dict.fromkeys(first.presets + second.presets))
    sources = (
        _WHOLE_OUTPUT_PATTERN if markers == Markers() else markers.pattern for markers in (first, second)
    )
    patterns = list(dict.fromkeys(filter(None, sources)))
    if len(patterns) < 2:
        return Markers(presets, *patterns)
    # A branch reset keeps each pattern's group numbers, and the inner groups scope its inline flags.
    return Markers(presets, "(?|(?:{})|(?:{}))".format(*patterns))


def choose_markers(outputs_by_model: Mapping[str, Sequence[str]]) -> Markers:
    """Return the presets that parse a task's outputs best. A weak baseline would exaggerate rank changes."""
    samples = [
        (len(outputs), _compute_parse_rates(outputs))
        for _, outputs in sorted(outputs_by_model.items())
        if outputs
    ]
    total_count = max(sum(count for count, _ in samples), 1)
    task_rates = {
        name: sum(count * rates[name] for count, rates in samples) / total_count for name in PRESETS
    }
    model_rates = [rates for count, rates in samples if count >= _MIN_OUTPUTS_PER_MODEL]
    task_preset = max(PRESETS, key=task_rates.__getitem__)
    is_used_by_a_model = any(rates[task_preset] >= _MIN_MODEL_PARSE_RATE for rates in model_rates)
    if task_rates[task_preset] < _MIN_TASK_PARSE_RATE and not is_used_by_a_model:
        return Markers()
    selected = [task_preset]
    for rates in model_rates:
        model_preset = max(PRESETS, key=rates.__getitem__)
        is_unparsed = all(rates[name] <= _MAX_SELECTED_PRESET_RATE for name in selected)
        if is_unparsed and rates[model_preset] >= _MIN_ADDITIONAL_PRESET_RATE:
            selected.append(model_preset)
    return Markers(tuple(selected))


def _compute_parse_rates(outputs: Sequence[str]) -> dict[str, float]:
    """Return the fraction of `outputs` that each preset parses."""
    parsed_counts = dict.fromkeys(PRESETS, 0)
    for output in outputs:
        end = find_continuation_start(output, "")
        for name, pattern in _COMPILED_PRESETS.items():
            with suppress(TimeoutError):
                parsed_counts[name] += (
                    _search_with_cpu_limit(pattern, output, end, keep_first=True) is not None
                )
    return {name: count / len(outputs) for name, count in parsed_counts.items()}


def _validate_pattern(pattern: str) -> None:
    if len(pattern) > _MAX_PATTERN_LENGTH:
        raise RecountError(f"The pattern is longer than {_MAX_PATTERN_LENGTH} characters.")
    # The engine unrolls required repeats during compilation, where no timeout applies.
    repeat_product = 1
    # With (?x), spaces and comments may occur between the digits of a count.
    for count in regex.findall(r"\{((?:[\d\s]|#.*\n)++)[,}]", pattern):
        repeat_product *= max(1, int("0" + regex.sub(r"\D", "", count)))
    if repeat_product > _MAX_REPEAT_PRODUCT:
        raise RecountError(
            f"The pattern's counted repeats, such as {{1000}}, multiply to more than {_MAX_REPEAT_PRODUCT:,}."
        )
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, ValueError) as error:
        raise RecountError(f"The pattern is not a valid regular expression: {error}.") from error


def _search_with_cpu_limit(
    pattern: regex.Pattern[str], output: str, end: int, keep_first: bool
) -> tuple[int, int] | None:
    """Raises `TimeoutError` only after one search has used `PATTERN_CPU_LIMIT_SECONDS` in this thread.

    The engine's own `timeout` counts wall time on Windows and every thread's CPU time elsewhere.
    """
    timeout = 1.1 * PATTERN_CPU_LIMIT_SECONDS
    while True:
        start_cpu_seconds = time.thread_time()
        try:
            return _search_span(pattern, output, end, keep_first, timeout)
        except TimeoutError:
            if time.thread_time() - start_cpu_seconds >= PATTERN_CPU_LIMIT_SECONDS:
                raise
            timeout *= 2


def _search_span(
    pattern: regex.Pattern[str], output: str, end: int, keep_first: bool, timeout: float
) -> tuple[int, int] | None:
    span = None
    for match in pattern.finditer(output, 0, end, timeout=timeout, concurrent=True):
        group_index = next((index for index, text in enumerate(match.groups(), 1) if text is not None), 0)
        if match[group_index].strip():
            span = match.span(group_index)
            if keep_first:
                break
    return span
