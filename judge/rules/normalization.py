"""Text normalization: case, accents, articles and markup."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache, wraps

from judge.rules.languages import SENTENCE_TERMINATORS, VOWEL_SIGN_SCRIPTS, build_word_pattern, get_words

_MAX_CACHED_LENGTH = 200
_ARTICLES = frozenset({"a", "an", "the"})
# Keeps the symbols that change a meaning: "C++" is not "C", "-5" is not "5" and "1.5" is not "15".
_WORD = re.compile(rf"(?:(?<!\w)-(?=\d))?[^\W_]+(?:[{VOWEL_SIGN_SCRIPTS}]+[^\W_]*)*(?:(?<=\d)\.\d+)?[+#]*")
_THOUSANDS_COMMA = re.compile(r",(?<=\d,)(?=\d{3}\b)")
_LATEX_TEXT = re.compile(r"\\(?:text|math|operatorname|mbox)[a-z]*\s*\{([^{}]*)\}")
_MARKUP = re.compile(
    r"\*\*|__|`|\$|\\\$|\\[()\[\]]|\\(?:left|right)\.|\\(?:left|right|[bB]igg?|displaystyle)(?![a-z])|\\!"
)
_LATEX_SPACE = re.compile(r"\\(?<!\\\\)[,;: ]|\\q?quad|~(?<!~~)(?!~)")
# A JSON parser decodes an unescaped \frac, \beta or \text to a control character.
_DECODED_ESCAPE = re.compile(r"\f(?=rac)|\x08(?=[a-z]{2})|\t(?=ext|imes|heta|an\b)")
_MISSING_TIMES_SIGN = re.compile(r"(?<=\d) ?\${1,2}(?=10\^)")
# The operator of Python's x**2, as opposed to Markdown emphasis.
_POWER_OPERATOR = re.compile(r"(?<![a-zA-Z]{2})(?<=[a-z\d)])\*\*(?=\d)")
_NON_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
# Latin, Greek, Cyrillic, Hebrew and Arabic. In other scripts, decomposition removes more than an accent.
_ACCENTED_LETTER = re.compile(r"(?=[^\W\d_])[\u00c0-\u06ff\u1e00-\u1fff\u212b]")
_TRAILING_PUNCTUATION = ' .,，*"”」' + SENTENCE_TERMINATORS
_OPERATOR = re.compile(r"[<>=≤≥≠^+*~¬∀∃∧∨⊃≡]")

# Words that can negate a statement, hedge it, or attribute it to someone else.
UNCERTAINTY_CUE = re.compile(
    r"n['’]t\b|\b(?:not|no|never|neither|nor|cannot|or|either|if|whether|unless|except|but|than|instead"
    r"|wrong\w*|worst|incorrect\w*|false\w*|mistak\w+|doubt\w*|maybe|perhaps|might|could|suppose|assum\w+"
    r"|thought|initially|tempt\w+|claims?|says?|said|pretend|example|rule[sd]? out|eliminat\w+)\b|[?？؟]|~~|"
    + build_word_pattern(get_words("uncertainty")),
    re.IGNORECASE,
)
RETRACTION_CUE = re.compile(
    r"\b(?:wait|actually|oops|sorry|scratch|correction|mistake|wrong|retract|withdraw|disregard|reconsider"
    r"|on second thoughts?|on reflection|take (?:that|it) back|i mean)\b|"
    + build_word_pattern(get_words("retractions")),
    re.IGNORECASE,
)


@cache
def _normalize_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if _ACCENTED_LETTER.match(character):
        base = unicodedata.normalize("NFKD", character)[0]
    elif len(base := unicodedata.normalize("NFKC", character)) > 1:
        base = character
    return {"’": "'", "−": "-", "–": "-"}.get(base, base).lower()[0]


def normalize_case(text: str) -> str:
    """Return `text` in lower case, with ASCII digits and no accents. Its offsets remain valid."""
    if not text.isascii():
        text = _NON_ASCII.sub(lambda match: "".join(map(_normalize_character, match[0])), text)
    return text.lower()


def _cache_by_length[Result](function: Callable[[str], Result]) -> Callable[[str], Result]:
    """Cache many short texts, such as options, and the last few long ones, which are compared with each."""
    short_cache, long_cache = lru_cache(maxsize=2**14)(function), lru_cache(maxsize=8)(function)
    return wraps(function)(
        lambda text: (short_cache if len(text) <= _MAX_CACHED_LENGTH else long_cache)(text)
    )


@_cache_by_length
def strip_markup(text: str) -> str:
    """Remove Markdown emphasis, math delimiters, LaTeX text commands and outer quotes."""
    text = _DECODED_ESCAPE.sub(lambda match: "\\" + "fbt"["\f\b\t".index(match[0])], text)
    if "$10^" in text or "**" in text:
        text = _POWER_OPERATOR.sub("^", _MISSING_TIMES_SIGN.sub(" × ", text))
    text = _MARKUP.sub("", _LATEX_TEXT.sub(r" \1", text)).replace("\\%", "%").replace("{,}", ",")
    text = _LATEX_SPACE.sub(" ", text.replace('\\"', "").replace("？", "?").replace("؟", "?"))
    text = " ".join(text.split())
    return text.strip(' *"“”「」').rstrip(_TRAILING_PUNCTUATION)


def tokenize_words(text: str) -> list[str]:
    """Return the normalized words of `text`, without articles."""
    return list(_tokenize_words(text))


@_cache_by_length
def _tokenize_words(text: str) -> list[str]:
    words = _WORD.findall(_THOUSANDS_COMMA.sub("", normalize_case(text)))
    if len(letters := "".join(words)) == len(words) and letters.isalpha():
        # In a sequence of letters, "a" is a label.
        return words
    return [word for word in words if word not in _ARTICLES] or words


def is_same_text(reference: str, answer: str) -> bool:
    """Return whether both texts have the same words and operators after normalization."""
    reference, answer = strip_markup(reference), strip_markup(answer)
    if reference_words := tokenize_words(reference):
        has_same_words = reference_words == tokenize_words(answer)
        return has_same_words and _OPERATOR.findall(reference) == _OPERATOR.findall(answer)
    return bool(reference) and reference.split() == answer.split()
