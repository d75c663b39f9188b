"""The concluding sentence of a text: its offset, the number that it states, and whether it abstains."""

import re

from judge.rules.languages import SENTENCE_TERMINATORS, build_word_pattern, get_words
from judge.rules.normalization import UNCERTAINTY_CUE, strip_markup
from judge.rules.numbers import find_numbers
from judge.rules.quantities import find_unit_name

# With these, the number is a change, a bound or an offset from another value, and not the value itself.
RELATIVE_WORD = re.compile(
    r"\b(?:(?:de|in)creas|reduc(?!es to)|declin|drop|loss|lost|fall|fell|deficit|negative|outflow|bound\b)",
    re.IGNORECASE,
)
ABSTENTION = re.compile(
    r"unanswerable|unknown|no answer|refused|not sure|(?:don't|do not) know"
    r"|can ?not be (?:determined|answered)|(?:not enough|insufficient) information",
    re.IGNORECASE,
)
CONCLUSION_CUE = re.compile(
    r"[\s*]*(?:(?:so|thus|therefore|hence|in conclusion|round(?:ed|ing) to)\b|"
    + build_word_pattern(get_words("conclusions"))
    + ")",
    re.IGNORECASE,
)

_MAX_SENTENCE_LENGTH = 300
# "Rs. 50" is an amount in rupees.
_LAST_SENTENCE_START = re.compile(
    rf".*(?:\n|(?<!\bRs)[.!?]\*{{0,2}} |[{SENTENCE_TERMINATORS}])(?=.*\w)", re.DOTALL
)
_PLAIN_NUMBER_PREFIX = re.compile(r"(?<!least)(?<!most) [$€£]?$")
_PLAIN_NUMBER_SUFFIX = re.compile(r"%?(?:\.?$|,? (?![AaPp]\.?[Mm]\b)[a-z]{2})")
_INABILITY = re.compile(
    r"\b(?:(?:cannot|can['’]t|unable to|(?:not |im)possible to|no way to) (?:be )?"
    r"(?:\w+ly )?(?:determine|answer|conclude|say|calculate|confirm|compute)"
    r"|(?:not enough|insufficient|(?:not|n['’]t) (?:provide|contain|have) (?:enough|sufficient))"
    r" information)",
    re.IGNORECASE,
)
# After one of these, the sentence may still give an answer.
_CONCESSION = re.compile(
    r"\b(?:but|however|(?:al)?though|while|whereas|only|except|other than|beyond|assum\w+|so|and"
    r"|answer is)\b|[;:]",
    re.IGNORECASE,
)


def find_last_sentence(text: str) -> int | None:
    """Return the offset of the last sentence, or None if it is longer than `_MAX_SENTENCE_LENGTH`."""
    min_offset = max(0, len(text) - _MAX_SENTENCE_LENGTH)
    if boundary := _LAST_SENTENCE_START.match(text, min_offset):
        return boundary.end()
    return None if min_offset else 0


def extract_concluded_number(solution: str, question: str) -> str | None:
    """Return a calculation's result, if it is the only number of the conclusion that `question` lacks."""
    cue = _find_conclusion_cue(solution)
    if not cue or "=" not in solution[: cue.start()]:
        return None
    sentence = solution[cue.end() :]
    if question.count("?") > 1 or UNCERTAINTY_CUE.search(sentence) or RELATIVE_WORD.search(sentence):
        return None
    given_values = {number.value for number in find_numbers(question)}
    numbers = [number for number in find_numbers(sentence) if number.value not in given_values]
    if len(numbers) != 1:
        return None
    start, end = numbers[0].start, numbers[0].end
    if not _PLAIN_NUMBER_PREFIX.search(sentence, 0, start) or not _PLAIN_NUMBER_SUFFIX.match(sentence, end):
        return None
    unit = "%" if sentence.startswith("%", end) else f" {find_unit_name(sentence, end)}"
    return f"{sentence[start:end]}{unit}".strip()


def concludes_with_abstention(text: str) -> bool:
    """Return whether the last sentence concludes only that the question cannot be answered."""
    if not (cue := _find_conclusion_cue(text)):
        return False
    sentence = strip_markup(text[cue.end() :])
    return bool(_INABILITY.search(sentence)) and not _CONCESSION.search(sentence)


def _find_conclusion_cue(text: str) -> re.Match[str] | None:
    """Return the cue that starts the last sentence, if `text` has more than one sentence."""
    start = find_last_sentence(text)
    return CONCLUSION_CUE.match(text, start) if start else None
