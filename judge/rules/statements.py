"""Answers without a cue: a value in a concluding sentence, or an option on a line of its own."""

import re
from typing import NamedTuple

from judge.rules.choices import Options, parse_leading_labels
from judge.rules.conclusions import CONCLUSION_CUE, RELATIVE_WORD, find_last_sentence
from judge.rules.languages import SENTENCE_TERMINATORS, UNSPACED_SCRIPTS, build_word_pattern, get_words
from judge.rules.normalization import RETRACTION_CUE, UNCERTAINTY_CUE, strip_markup
from judge.rules.numbers import find_numbers
from judge.rules.quantities import parse_quantity
from judge.rules.reference import is_formula

_MAX_OPTION_LINE_LENGTH = 400
_MAX_LINE_COUNT = 500

_SENTENCE_TERMINATOR = re.compile(rf"[.!{SENTENCE_TERMINATORS}][*$]*$")
# Excludes translations that are English words with another meaning.
_TRANSLATED_VERBS = set(get_words("verbs")) - {"to", "—"}
_LINKING_VERB = re.compile(
    r"(?:\b(?:is equal to|is|are|was|were|will be|equals|gives|yields|becomes|we (?:get|obtain)"
    r"|(?:simplifies|reduces|evaluates|expands|comes|converges) to|factors (?:as|into))\b"
    rf"|{build_word_pattern(_TRANSLATED_VERBS)}):? ?"
)
_APPROXIMATION_WORD = re.compile(r"(?:approximately|about) ")
_ROUNDING_PREFIX = re.compile(r"^\W*Round(?:ed|ing) to [\w ]{1,30},")
_ROUNDING_REMARK = re.compile(r"(?:, | \()(?:when )?rounded to (?:\w+ ){1,4}\w+\)?$")
_FUNCTION_OF_VARIABLE = re.compile(r"-?(?:sin|cos|tan|log|ln|exp) ?\(?[a-z]\)?")
_UNSPACED_LETTER = re.compile(f"[{UNSPACED_SCRIPTS}]")


class Statement(NamedTuple):
    """The value spans `start` to `end`, and the text from `prefix_start` can qualify it."""

    prefix_start: int
    start: int
    end: int


def find_stated_value(region: str, question: str) -> Statement | None:
    """Return the value or formula that ends `region`, if its sentence is the only one or is a conclusion."""
    sentence_start = find_last_sentence(region)
    if sentence_start is None:
        return None
    if sentence_start and not (
        CONCLUSION_CUE.match(region, sentence_start) and _SENTENCE_TERMINATOR.search(region[-4:])
    ):
        return None
    sentence = region[sentence_start:]
    if any(cue.search(sentence) for cue in (UNCERTAINTY_CUE, RETRACTION_CUE, RELATIVE_WORD)):
        return None
    verbs = list(_LINKING_VERB.finditer(region, sentence_start))
    # With two verbs, the sentence may state two results, and either may be the one that `question` asks for.
    if len(verbs) != 1:
        return None
    start = verbs[0].end()
    subject = _ROUNDING_PREFIX.sub("", region[sentence_start:start])
    subject_numbers = {number.value for number in find_numbers(subject)}
    if subject_numbers and not subject_numbers <= {number.value for number in find_numbers(question)}:
        return None
    if approximation := _APPROXIMATION_WORD.match(region, start):
        start = approximation.end()
    value = _ROUNDING_REMARK.sub("", region[start:].rstrip("." + SENTENCE_TERMINATORS))
    return Statement(sentence_start, start, start + len(value)) if _is_value(value) else None


def _is_value(text: str) -> bool:
    if quantity := parse_quantity(text):
        return quantity.is_bare
    is_notation = is_formula(text) or _FUNCTION_OF_VARIABLE.fullmatch(strip_markup(text))
    return bool(is_notation) and not _UNSPACED_LETTER.search(text)


def find_option_line(region: str, options: Options) -> Statement | None:
    """Return the only line that consists of an option, if it ends `region` or follows a colon."""
    lines = list(re.finditer(r"\S[^\n]*", region))
    if len(lines) > _MAX_LINE_COUNT:
        return None
    option_indices = [index for index, line in enumerate(lines) if _is_option_line(line[0], options)]
    if len(option_indices) != 1 or option_indices == [0]:
        return None
    line, previous_line = lines[option_indices[0]], lines[option_indices[0] - 1]
    is_introduced = previous_line[0].rstrip(" *\r").endswith((":", "："))
    if not is_introduced and line is not lines[-1]:
        return None
    labels, option_text = parse_leading_labels(line[0], options)
    if line is lines[-1] and not option_text:
        # "C." may start an item of a truncated enumeration.
        is_enumerated = line[0].endswith((".", ")", ":")) and (0 in labels or not is_introduced)
    else:
        line_heads = (other[0][:_MAX_OPTION_LINE_LENGTH] for other in lines)
        is_enumerated = any(parse_leading_labels(head, options)[0] - labels for head in line_heads)
    if is_enumerated:
        return None
    return Statement(previous_line.start() if is_introduced else line.start(), *line.span())


def _is_option_line(line: str, options: Options) -> bool:
    if len(line) > _MAX_OPTION_LINE_LENGTH:
        return False
    indices, remainder = parse_leading_labels(line, options)
    is_number = strip_markup(line).isdecimal() and not options.is_numbered
    return (
        bool(indices) and not is_number and (not remainder or bool(indices & options.match_text(remainder)))
    )
