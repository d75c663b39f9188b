"""The answer region: an output without its reasoning, echoed question, confidence rating and continuation."""

import re

from judge.rules.delimiters import (
    END_OF_TURN,
    REASONING_END,
    REASONING_PREFIX,
    REASONING_START,
    RESPONSE_START,
)
from judge.rules.languages import SENTENCE_TERMINATORS
from judge.rules.normalization import tokenize_words
from judge.types import FinishReason, Reason

_QUESTION_HEADING = re.compile(
    r"\n[ \t#*\[]{0,8}(?:(?:(?:Next|New) )?(?:[Qq]uestion|QUESTION|[Pp]roblem)|Q|User|Human|Exercise|Options)"
    r" ?\d{0,3}(?:[*]{0,2}:|\])"
)
_NUMBERED_PART = re.compile(r"\b(question|problem|exercise|q) ?(\d{1,3})\b", re.IGNORECASE)
_ANSWER_MARKER = re.compile(r"answer(?: is|\W{0,3}:)|\\boxed|####", re.IGNORECASE)
# Does not match the double negations of "~~P ⊃ ~~Q".
_STRIKETHROUGH = re.compile(
    r"(?<![\w~])~~(?=[^\s~])[^~\n]{1,400}(?<=\S)~~(?![\w~(])|<del>[^<\n]{1,400}</del>"
)
_CONFIDENCE_RATING = re.compile(
    r"""(?:[\n,;(]|(?<=\.)\ )[\s*"']*confidence(?:[ _](?:score|level))?[*"']*:[\s*"']*
    (?:\d[\d./]*\ ?%?|(?:very\ )?(?:high|medium|moderate|low))[\s*"'.)}`]*$""",
    re.IGNORECASE | re.VERBOSE,
)
_MAX_CONFIDENCE_RATING_LENGTH = 60
_MAX_ECHO_PREFIX_LENGTH = 120
_MIN_ECHO_LENGTH = 16

_REFUSAL = re.compile(
    r"\bI(?: am|['’]m)? (?:cannot|can['’]?t|unable to|not able to|won['’]t|will not|must decline"
    r"|do not (?:know|have)|don['’]t (?:know|have)|could(?: not|n['’]t) find)|\b[Aa]s an AI\b"
)
# Thai and Lao have no sentence terminator, so text in these scripts is never evidence of truncation.
_COMPLETE_ENDING = re.compile(rf"(?:[.!?{SENTENCE_TERMINATORS})\]}}>$*`\"”'✓）】」』»\u0e00-\u0eff]|\d%)$")
_LOOP_SUFFIX_LENGTH = 40
# A shorter output often ends without punctuation although it is complete.
_MIN_TRUNCATED_LENGTH = 240


def find_answer_region(output: str, question: str) -> tuple[int, int]:
    """Return the start and end offsets of the answer region in `output`."""
    start, end = _exclude_reasoning(output)
    start = _skip_echo(output, question.strip(), start, end)
    end = find_continuation_start(output[:end], question, start)
    rating = _CONFIDENCE_RATING.search(output, max(start, end - _MAX_CONFIDENCE_RATING_LENGTH), end)
    # A trailing "Confidence: 90%" is not part of the answer, unless the question may ask for it.
    if rating and "confidence" not in question.lower():
        end = rating.start()
    region = output[start:end]
    start += len(region) - len(region.lstrip())
    return start, start + len(region.strip())


def find_continuation_start(output: str, question: str, start: int = 0) -> int:
    """Return the offset where the model ends its turn or starts another question, or else `len(output)`."""
    end_of_turn = END_OF_TURN.search(output, start)
    end = end_of_turn.start() if end_of_turn else len(output)
    offset = start
    for heading in _QUESTION_HEADING.finditer(output, start, end):
        is_first_line = offset == start and not output[start : heading.start()].strip()
        if is_first_line or _is_part_heading(heading[0], question):
            offset = heading.end()
            continue
        heading_text = output[heading.end() : heading.end() + 160]
        is_new_question = "Options" not in heading[0] and not _is_restatement(heading_text, question)
        if is_new_question or _ANSWER_MARKER.search(output, offset, heading.start()):
            return heading.start()
        offset = heading.end()
    return end


def mask_strikethrough(output: str) -> str:
    """Replace strikethrough text with spaces, so that offsets remain valid."""
    if "~~" not in output and "<del>" not in output:
        return output
    return _STRIKETHROUGH.sub(lambda match: " " * len(match[0]), output)


def detect_non_answer(region: str, output: str, finish_reason: FinishReason | None = None) -> Reason | None:
    """Return why `region` may contain no answer. This explains a rejection, but never causes one alone."""
    if not region:
        is_truncated = (
            finish_reason is FinishReason.LENGTH if finish_reason else _has_unclosed_reasoning(output)
        )
        return Reason.CUT_OFF if is_truncated else Reason.NO_ANSWER
    if region.count(region[-_LOOP_SUFFIX_LENGTH:], -3000) >= 4:
        return Reason.LOOPING
    if _REFUSAL.search(region, 0, 200):
        return Reason.REFUSED
    if finish_reason:
        return Reason.CUT_OFF if finish_reason is FinishReason.LENGTH else None
    if len(region) >= _MIN_TRUNCATED_LENGTH and not _COMPLETE_ENDING.search(region[-2:]):
        return Reason.CUT_OFF
    return None


def _is_part_heading(heading: str, question: str) -> bool:
    """Return whether `heading` names a numbered part of `question`, as "Question 2:" does."""
    name = _NUMBERED_PART.search(heading)
    if not name:
        return False
    parts = {(word.lower(), number) for word, number in _NUMBERED_PART.findall(question)}
    return len(parts) > 1 and (name[1].lower(), name[2]) in parts


def _is_restatement(text: str, question: str) -> bool:
    words = set(tokenize_words(text.strip().partition("\n")[0]))
    return bool(words) and len(words & set(tokenize_words(question[-2000:]))) >= 0.75 * len(words)


def _find_reasoning_start(output: str, start: int) -> int | None:
    if start == 0 and REASONING_PREFIX.match(output):
        return 0
    start_tag = REASONING_START.search(output, start)
    return start_tag.start() if start_tag else None


def _find_reasoning_end(output: str) -> int:
    """Return the offset after the last closing delimiter, or 0 if there is none."""
    return max((end_tag.end() for end_tag in REASONING_END.finditer(output)), default=0)


def _has_unclosed_reasoning(output: str) -> bool:
    return _find_reasoning_start(output, _find_reasoning_end(output)) is not None


def _exclude_reasoning(output: str) -> tuple[int, int]:
    start = _find_reasoning_end(output)
    if not output[start:].strip() and _find_reasoning_start(output, 0) is not None:
        # Nothing follows the reasoning, so only the text before it can be an answer.
        start = 0
    if response_start := RESPONSE_START.match(output, start):
        start = response_start.end()
    end = _find_reasoning_start(output, start)
    return start, len(output) if end is None else end


def _skip_echo(output: str, question: str, start: int, end: int) -> int:
    if len(question) < _MIN_ECHO_LENGTH:
        return start
    echo_start = output.find(question, start, min(end, start + _MAX_ECHO_PREFIX_LENGTH + len(question)))
    prefix = output[start:echo_start].strip(' \n"“*>')
    # Any other prefix may be the answer, or the start of a sentence that quotes the question.
    is_echo = echo_start >= 0 and (not prefix or prefix.endswith(":")) and not _ANSWER_MARKER.search(prefix)
    return echo_start + len(question) if is_echo else start
