"""Choices in a question: labelled options, inline alternatives ("odd or even?") and items to sort."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_uppercase

from judge.rules.languages import LABEL_ALPHABETS, UNSPACED_SCRIPTS, build_word_pattern, get_words
from judge.rules.normalization import (
    UNCERTAINTY_CUE,
    is_same_text,
    normalize_case,
    strip_markup,
    tokenize_words,
)
from judge.rules.numbers import find_numbers

# Maps full-width and circled forms to ASCII, one character each, so that offsets remain valid.
_TO_ASCII = (
    {code: code - 0xFEE0 for code in range(ord("！"), ord("～") + 1)}
    | {ord(first) + index: ord(letter) for first in "Ⓐⓐ" for index, letter in enumerate(ascii_uppercase)}
    | str.maketrans("【】、・\u3000", "[],, ")
)
_UPPERCASE_OPTION = re.compile(
    rf"(?:^|(?<=[\s{{。？：）{UNSPACED_SCRIPTS}]))[(\[（【]?([A-ZＡ-ＺⒶ-Ⓩ])"
    r"(?:[)\].:：．）】、]|(?= - )|(?<=[Ⓐ-Ⓩ])|(?<!\S\S)\u3000)",
    re.MULTILINE,
)
_LOWERCASE_OPTION = re.compile(r"^[ \t]*[(（]?([a-zａ-ｚ])[).）．\u3000]", re.MULTILINE)
_NUMBERED_OPTION = re.compile(r"^[ \t]*[(（]?(\d{1,2})(?:[).:](?=\s)|[）．、])", re.MULTILINE)
_ALPHABET_OPTIONS = {
    alphabet: re.compile(rf"(?<!\S)[(（]?([{alphabet}])(?:[).）．、\u3000]|(?<=[①-⑩]))")
    for alphabet in LABEL_ALPHABETS
}
_OPTION_NOUN = build_word_pattern(get_words("option_nouns"))
_CONJUNCTION = build_word_pattern(get_words("conjunctions"))
_LABEL = re.compile(
    rf"(?P<word>(?:option|choice|letter|number) #?|{_OPTION_NOUN} ?)?(?P<open>[(\[] ?)?"
    r"(?P<label>[a-z]|\d{1,2})(?![a-z\dà-öø-ž'’]|[.,]\d|\.[a-z]\.|-\w)"
    rf"(?P<close> ?[)\]][.:]?|[.:](?![!-~])|$| [-–—] |{_OPTION_NOUN})?",
    re.IGNORECASE,
)
_LABEL_SEPARATOR = re.compile(
    r" ?(?:,? ?(?:and|or|&)(?: maybe| possibly| perhaps)? |[,/;]) ?| (?=\()|(?<=\))(?=\()"
    rf"| ?(?<![a-zA-Z](?=[a-z])){_CONJUNCTION} ?"
)
# Labels without punctuation: "ACD" or "A C D".
_LETTER_RUN = re.compile(r"[A-Z]{2,8}|[A-Z](?: [A-Z])+")
_EXPLANATION_START = re.compile(r",| (?:because|since|as|is|and|or|which)\b")

# Characters searched at each end of a question, where its instruction and alternatives are.
_INSTRUCTION_LENGTH = 600
_MAX_ALTERNATIVE_WORD_COUNT = 4
_MIN_SORT_ITEM_COUNT = 3
_SORT_INSTRUCTION = re.compile(
    r"\b(?:sort|(?:re)?arrange|(?:order|rank) (?:the|these)|(?:ascending|descending|alphabetical) order"
    r"|order from)\b"
)
_CONNECTIVES = frozenset({"and", "then"})
_QUOTED_ALTERNATIVE = re.compile(r"[\"'“‘`]([\w -]{1,40})[\"'”’`] if\b")


@dataclass(frozen=True, slots=True)
class Options:
    # A text is empty if only the option's label is known.
    texts: tuple[str, ...]
    is_numbered: bool = False
    # One of `LABEL_ALPHABETS`, or empty if the labels are Latin letters or digits.
    alphabet: str = ""

    @property
    def is_non_numeric(self) -> bool:
        """If true, a bare number can only be an option's label: the prompt may have numbered the options."""
        return all(text and not any(find_numbers(text)) for text in self.texts)

    def get_label(self, index: int) -> str:
        if index < len(self.alphabet):
            return self.alphabet[index]
        return str(index + 1) if self.is_numbered or index >= 26 else ascii_uppercase[index]

    def get_index(self, label: str) -> int | None:
        index = _get_label_index(label)
        return index if 0 <= index < len(self.texts) else None

    def match_text(self, text: str) -> frozenset[int]:
        """Return the indices of options with this text. Exact matches win: options may differ by a comma."""
        stripped = strip_markup(text)
        options = [(index, option) for index, option in enumerate(self.texts) if option]
        exact_matches = frozenset(index for index, option in options if strip_markup(option) == stripped)
        return exact_matches or frozenset(index for index, option in options if is_same_text(option, text))


def parse_options(question: str) -> Options | None:
    """Return the last sequence of options in `question`, labelled with letters of any script or digits."""
    for pattern in (_UPPERCASE_OPTION, _LOWERCASE_OPTION, _NUMBERED_OPTION):
        if texts := _find_option_texts(question, pattern):
            return Options(texts, pattern is _NUMBERED_OPTION)
    for alphabet, pattern in _ALPHABET_OPTIONS.items():
        if alphabet[0] in question and (texts := _find_option_texts(question, pattern, alphabet)):
            return Options(texts, alphabet[0].isdigit(), alphabet)
    return None


def _find_option_texts(question: str, pattern: re.Pattern[str], alphabet: str = "") -> tuple[str, ...]:
    sequence: list[re.Match[str]] = []
    labels = sequence
    for match in pattern.finditer(question):
        index = alphabet.index(match[1]) if alphabet else _get_label_index(match[1].translate(_TO_ASCII))
        starts_line = match.start() == 0 or question[match.start() - 1] == "\n"
        if index == 0 and (len(sequence) < 2 or starts_line or question[sequence[0].start() - 1] != "\n"):
            sequence = [match]
        elif index == len(sequence):
            sequence.append(match)
        if len(sequence) > 1:
            labels = sequence
    if len(labels) < 2:
        return ()
    ends = [label.start() for label in labels[1:]] + [len(question)]
    texts = [question[label.end() : end].strip() for label, end in zip(labels, ends, strict=True)]
    return (*texts[:-1], texts[-1].partition("\n")[0])


def _get_label_index(label: str) -> int:
    return int(label) - 1 if label.isdecimal() else ord(label.upper()[0]) - ord("A")


def _transliterate_labels(text: str, alphabet: str) -> str:
    """Return `text` with labels and punctuation in ASCII. The length is unchanged."""
    if text.isascii():
        return text
    text = text.translate(_TO_ASCII)
    if not alphabet:
        return text
    # A single letter can also be a word, so it is a label only before a delimiter.
    label = rf"(?<!\w)[{alphabet}](?=[)\].:,;/]|$| ?{_CONJUNCTION})|[{alphabet}](?<=[①-⑩])"
    return re.sub(label, lambda match: ascii_uppercase[alphabet.index(match[0])], text)


def _parse_letter_run(text: str, options: Options) -> frozenset[int]:
    """Return the indices that "ACD" or "D A C" selects. A word, an acronym or an ordering selects none."""
    letters = list(text.replace(" ", ""))
    indices = frozenset(index for letter in letters if (index := options.get_index(letter)) is not None)
    if len(indices) < len(letters):
        return frozenset()
    if letters == sorted(letters):
        return indices
    is_ordering = len(indices) == len(options.texts)
    return indices if all(options.texts) and not is_ordering and not options.match_text(text) else frozenset()


def parse_leading_labels(text: str, options: Options) -> tuple[frozenset[int], str]:
    """Return the indices of the options whose labels begin `text`, and the remainder of `text`.

    The remainder of "A or C" is "or", which distinguishes that hedge from the selection "A and C".
    """
    original = strip_markup(text)
    if options.alphabet.isupper() and re.match(r"\W*[B-Z]", original):
        # A Latin "B" or "C" may be a position, or stand for the Cyrillic or Greek letter that it resembles.
        return frozenset(), original
    text = _transliterate_labels(original, options.alphabet)
    if _LETTER_RUN.fullmatch(text) and (indices := _parse_letter_run(text, options)):
        return indices, ""
    selected_indices: set[int] = set()
    start, end, is_lowercase, hedge = 0, 0, False, ""
    while (match := _LABEL.match(text, start)) and (index := _resolve_label(match, options)) is not None:
        if selected_indices and match["label"].islower() != is_lowercase:
            break
        is_lowercase = match["label"].islower()
        if selected_indices and (cue := UNCERTAINTY_CUE.search(text[end:start])):
            hedge = cue[0]
        selected_indices.add(index)
        end = match.end()
        separator = _LABEL_SEPARATOR.match(text, end)
        if not separator or index in options.match_text(original[end:]):
            break
        start = separator.end()
    return frozenset(selected_indices), original[end:].strip() or hedge


def _resolve_label(match: re.Match[str], options: Options) -> int | None:
    """Return the option index of a `_LABEL` match, or None if it is not used as a label."""
    label = match["label"]
    if label.isdecimal() and not (match["word"] or options.is_numbered):
        remainder = match.string[match.end() :]
        if not options.is_non_numeric:
            return None
        if remainder and options.get_index(label) not in options.match_text(remainder):
            return None
    if match["open"] and not match["close"]:
        return None
    is_delimited = match["word"] or match["close"] is not None
    # "A" and "I" are also words, a lowercase letter is usually a variable, and a digit is usually a number.
    is_ambiguous = label in "AI" or not label.isupper()
    if not is_delimited and is_ambiguous and not _is_followed_by_clause(match):
        return None
    return options.get_index(label)


def _is_followed_by_clause(label: re.Match[str]) -> bool:
    """Return whether an explanation, or a separator and another label, follows `label`."""
    if _EXPLANATION_START.match(label.string, label.end()):
        return True
    separator = _LABEL_SEPARATOR.match(label.string, label.end())
    next_label = separator and _LABEL.match(label.string, separator.end())
    return bool(next_label and label["label"].isupper() and next_label["label"].isupper())


def is_other_alternative(question: str, reference: str, answer: str) -> bool:
    """Return whether `reference` and `answer` are different alternatives that `question` offers.

    Alternatives look like "odd or even?" or "Say 'proved' if ..., 'unknown' if ...".
    """
    expected, actual = tokenize_words(strip_markup(reference)), tokenize_words(strip_markup(answer))
    if not all(0 < len(words) <= _MAX_ALTERNATIVE_WORD_COUNT for words in (expected, actual)):
        return False
    if set(expected) <= set(actual) or set(actual) <= set(expected):
        return False
    groups = _find_alternative_groups(_extract_instruction(question))
    return any(_is_alternative(expected, group) and _is_alternative(actual, group) for group in groups)


def _find_alternative_groups(instruction: str) -> Iterator[list[str]]:
    yield _QUOTED_ALTERNATIVE.findall(instruction)
    for sentence in re.split(r"[.?!:;\n()]", instruction):
        head, separator, last_alternative = sentence.rpartition(" or ")
        # Alternatives end their sentence. In "the aubergine, or eggplant, is...", "or" joins two synonyms.
        if separator and "," not in last_alternative:
            yield [*head.split(","), last_alternative]


def _is_alternative(words: list[str], alternatives: list[str]) -> bool:
    # A suffix match, because the first alternative includes the start of its sentence.
    return any(tokenize_words(alternative)[-len(words) :] == words for alternative in alternatives)


def is_misordered(question: str, reference: str, text: str) -> bool:
    """Return whether `question` asks to sort items, and `text` has them all, never in `reference` order."""
    if len(reference) < 2 * _MIN_SORT_ITEM_COUNT - 1:
        return False
    if not _SORT_INSTRUCTION.search(_extract_instruction(question)):
        return False
    expected = [word for word in tokenize_words(reference) if word not in _CONNECTIVES]
    items = set(expected)
    if len(items) < max(_MIN_SORT_ITEM_COUNT, len(expected)) or not items <= set(tokenize_words(question)):
        return False
    # "c > b > a" is the same order as "a < b < c".
    if set(re.findall(r"[<>](?= ?\w)", reference)) != set(re.findall(r"(?<![a-z]{3})[<>](?= ?\w\b)", text)):
        return False
    actual = [word for word in tokenize_words(text) if word in items]
    return set(actual) == items and f" {' '.join(expected)} " not in f" {' '.join(actual)} "


def _extract_instruction(question: str) -> str:
    if len(question) > 2 * _INSTRUCTION_LENGTH:
        question = f"{question[:_INSTRUCTION_LENGTH]}\n{question[-_INSTRUCTION_LENGTH:]}"
    return normalize_case(question)
