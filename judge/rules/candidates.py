"""Answer candidates: values that follow a cue such as a box, a tag, a JSON field or "the answer is"."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from judge.rules.delimiters import ANSWER_TAGS, VALUE_END
from judge.rules.languages import LANGUAGES, SENTENCE_TERMINATORS, build_word_pattern
from judge.rules.normalization import normalize_case

_MAX_VALUE_LENGTH = 1500
# A value with a closing tag can be a grid or a long list.
_MAX_TAGGED_VALUE_LENGTH = 20_000
# Characters between an outer cue such as "Final answer:" and the box that it introduces.
_MAX_NESTED_CUE_DISTANCE = 60
# A looping output can contain thousands of cues.
_MAX_MATCHES_PER_CUE = 40

_BOX_CUE = re.compile(r"\\(?:boxed|fbox)\s*\{")
_HASHES_CUE = re.compile(r"####[ \t]*(?=[-$]{0,2}[\d.])(?!\d+\. +\S)|\na: *(?=[^\n]+$)")
_ANSWER_CUE = re.compile(
    r"""answer(?:
        (?P<field>\\?["']\s*:\s*)
      | (?P<colon>[*_ ]{0,3}[:：=]|(?<=final\ answer)[*\ ]*(?=\n)|(?<=\#\ answer)(?=\n))
      | (?P<verb>s?(?:\ (?:to|for|that|here|from|among|choice|option)\b[^.:\n]{0,70}?)?
            \ (?:is|are|would\ be|should\ be|must\ be|will\ be)\b
            (?:,?\ (?:therefore|thus|then|indeed)\b,?)?[*]{0,2}\ ?:?)
    )""",
    re.VERBOSE,
)
_CHOICE_VERB = r"(?: that [^.:\n]{0,70}?)? (?:is|would be)\b ?:?"
_CHOICE_NOUN = r" (?:option|choice)[* ]*:"
# Every alternative starts with a literal, so that the engine skips to those characters.
_CHOICE_CUE = re.compile(
    rf"option{_CHOICE_VERB}|choice{_CHOICE_VERB}"
    rf"|correct{_CHOICE_NOUN}|best{_CHOICE_NOUN}|right{_CHOICE_NOUN}|closest{_CHOICE_NOUN}"
    r"|i(?<!\wi)(?:'d|'ll| would| will)? (?:choose|select|pick|go with)\b ?:?"
    # "Option B is correct" in Chinese, where the cue surrounds the label.
    r"|选项(?=[a-z]是?(?:对|正确))"
)
_CAPITALS = "A-ZÀ-ÖØ-ÞΑ-ΩА-Я\u05d0-\u064a\uac00-\ud7af"
_SENTENCE_END = re.compile(
    rf"\n|(?<=[^\s\d][^\s.A-Z][.!])\*{{0,2}} +(?=[{_CAPITALS}*(])"
    rf"|(?<=[\d)}}][.!])\*{{0,2}} +(?=[{_CAPITALS}])"
    # The full-width period is excluded, because it also follows an option label.
    rf"|[{SENTENCE_TERMINATORS.replace('．', '')}](?<![？؟])(?=\W{{0,8}}\w)|{VALUE_END.pattern}"
)
_ASSERTION = re.compile(r"\s*assert \w+\(.*?\) == (?=\S)")
_BULLET_LIST = re.compile(r"[-•] .+(?:\n[ \t]*[-•] .+)*")
_BLOCK_DELIMITERS = {"\\[": "\\]", "$$": "$$", "```": "```"}
_JSON_STRING = re.compile(r'"(?P<double>(?:[^"\\\n]|\\.)*+)"(?=\s*(?:\}|,\s*["}]|$))')
# Invalid JSON: unescaped quotes in the value, escaped quotes around it, or single quotes.
_QUOTED_VALUE = re.compile(
    r"""\\?"(?P<double>.*?)\\?"(?=\s*(?:[}`]|,\s*(?:\\?"[^"\n]{1,40}"\s*:|\})|,?\s*$)|,?[ \t]*\n)"""
    r"""|'(?P<single>[^'\n]*)'""",
    re.DOTALL,
)
_UNQUOTED_VALUE = re.compile(r"(?:[^,}\n]|,(?=\d{3}))*")
_BRACKET_OR_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|(?P<open>[\[{(])|(?P<close>[\]})])""")


@dataclass(frozen=True, slots=True)
class AnswerCandidate:
    """The value spans `start` to `end`. The outer span adds its cue and delimiters."""

    outer_start: int
    start: int
    end: int
    outer_end: int
    # True if the cue is a format or "final answer", and false for a phrase such as "the answer is".
    is_explicit: bool
    # True if the cue is not part of a sentence, so the preceding words cannot qualify it.
    is_standalone: bool = False
    # True if the value is a quoted JSON field, in which whitespace and a trailing period are significant.
    is_string: bool = False
    # True if the cue is from `languages.toml`.
    is_translated: bool = False

    def get_value(self, text: str) -> str:
        return text[self.start : self.end]

    def decode_value(self, text: str) -> str:
        """Return the value with its JSON escapes decoded, or unchanged if they are not JSON's."""
        value = self.get_value(text)
        try:
            decoded = str(json.loads(f'"{value}"', strict=False))
        except ValueError:
            return value
        # In "['a\n']", the escape belongs to the inner literal, which a line break would make invalid.
        return value if re.match(r"""[\[{(]*['"].*\n""", decoded) else decoded

    def get_cue(self, text: str) -> str:
        """Return the cue in lower case, without whitespace."""
        return "".join(text[self.outer_start : self.start].lower().split())


@dataclass(frozen=True, slots=True)
class _LanguageCues:
    """The patterns of one language, for text from `normalize_case`."""

    # Every cue contains one of these.
    keywords: tuple[str, ...]
    cue: re.Pattern[str]
    suffix: re.Pattern[str]


def _compile_language_cues(language: dict[str, list[str]]) -> _LanguageCues:
    def build_pattern(field: str) -> str:
        return build_word_pattern(map(normalize_case, language.get(field, ())))

    noun, qualifier, verb = map(build_pattern, ("nouns", "qualifiers", "verbs"))
    cue = (
        rf"(?P<bracket>[【\[])?{noun}(?: ?{qualifier})?"
        rf"(?(bracket)[】\]]|(?:[*_ ]{{0,3}}:|\*\*(?=\n)|(?P<verb>\*{{0,2}} ?{verb}(?:[,、]| ?:)?)))"
        rf"|(?P<choice>{build_pattern('choice_cues')}(?: ?{verb})?)"
    )
    keywords = tuple(map(normalize_case, language["nouns"] + language.get("choice_cues", [])))
    suffix = rf" ?{build_pattern('suffixes')}[ .{SENTENCE_TERMINATORS}]*$"
    return _LanguageCues(keywords, re.compile(cue), re.compile(suffix))


_LANGUAGE_CUES = [_compile_language_cues(language) for language in LANGUAGES]
_CUES_BY_KEYWORD = [(keyword, cues) for cues in _LANGUAGE_CUES for keyword in cues.keywords]
_CUES_BY_ASCII_KEYWORD = [(keyword, cues) for keyword, cues in _CUES_BY_KEYWORD if keyword.isascii()]


def find_candidates(text: str, *, is_choice: bool = False) -> list[AnswerCandidate]:
    """Return non-overlapping candidates in order. `is_choice` adds cues such as "I choose"."""
    normalized = normalize_case(text)
    candidates = [
        *_find_boxes(text),
        *_find_tags(text, normalized),
        *_find_answer_cues(text, normalized),
        *_find_translated_cues(text, normalized, is_choice=is_choice),
    ]
    for cue in _find_cues(_HASHES_CUE, normalized):
        if not (is_choice and cue[0].startswith("\n")):
            candidates.append(parse_sentence(text, *cue.span(), is_explicit=True, is_standalone=True))
    if is_choice:
        for cue in _find_cues(_CHOICE_CUE, normalized):
            candidates.append(parse_sentence(text, *cue.span(), is_explicit=False))
    disjoint: list[AnswerCandidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.start):
        is_overlapping = disjoint and candidate.outer_start < disjoint[-1].end
        disjoint += _resolve_overlap(text, disjoint.pop(), candidate) if is_overlapping else [candidate]
    return disjoint


def parse_sentence(
    text: str, outer_start: int, start: int, *, is_explicit: bool, is_standalone: bool = False
) -> AnswerCandidate:
    """Return a candidate whose value is the sentence, bullet list or display block at `start`."""
    limit = min(len(text), start + _MAX_VALUE_LENGTH)
    while start < limit and (text[start].isspace() or text[start] in "*:："):
        start += 1
    if "\n" in text[outer_start:start] and (bullets := _BULLET_LIST.match(text, start, limit)):
        # The whole list is the value, and its first dash is not a minus sign.
        start, end = start + len("- "), bullets.end()
    else:
        end = _find_value_end(text, start, limit)
    return AnswerCandidate(outer_start, start, end, end, is_explicit, is_standalone)


def _find_value_end(text: str, start: int, limit: int) -> int:
    for opening, closing in _BLOCK_DELIMITERS.items():
        if text.startswith(opening, start) and (end := text.find(closing, start + len(opening), limit)) > 0:
            return end + len(closing)
    sentence_end = _SENTENCE_END.search(text, start, limit)
    return sentence_end.start() if sentence_end else limit


def _resolve_overlap(text: str, outer: AnswerCandidate, inner: AnswerCandidate) -> list[AnswerCandidate]:
    """Split or merge two overlapping candidates. The value of "the answer is \\boxed{4}" is 4."""
    # `_SENTENCE_END` skips a period after one capital, as in "B. Paris". Before another cue, it does end one.
    if (period_offset := text.find(". ", outer.start, inner.outer_start)) >= 0:
        return [replace(outer, end=period_offset, outer_end=period_offset), inner]
    is_distant = inner.outer_start - outer.start > _MAX_NESTED_CUE_DISTANCE
    if is_distant or re.search(r"\w", text[inner.outer_end : outer.end]):
        return [inner]
    outer_end = max(inner.outer_end, outer.outer_end) if outer.outer_end > outer.end else inner.outer_end
    is_explicit = inner.is_explicit or outer.is_explicit
    merged = replace(outer, start=inner.start, end=inner.end, outer_end=outer_end)
    return [replace(merged, is_explicit=is_explicit, is_string=inner.is_string)]


def _find_cues(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Return at most `_MAX_MATCHES_PER_CUE` matches, dropping those in the middle."""
    matches = list(pattern.finditer(text))
    half = _MAX_MATCHES_PER_CUE // 2
    return matches if len(matches) <= _MAX_MATCHES_PER_CUE else matches[:half] + matches[-half:]


def _find_closing_brace(text: str, start: int) -> int | None:
    """Return the offset of the brace that closes the one just before `start`."""
    depth = 1
    for brace in re.finditer(r"(?<!\\)[{}]", text[start : start + _MAX_VALUE_LENGTH]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return start + brace.start()
    return None


def _find_boxes(text: str) -> Iterator[AnswerCandidate]:
    for cue in _find_cues(_BOX_CUE, text):
        end = _find_closing_brace(text, cue.end())
        if end is not None and text[cue.end() : end].strip():
            yield AnswerCandidate(cue.start(), cue.end(), end, end + 1, is_explicit=True)


def _find_answer_cues(text: str, normalized: str) -> Iterator[AnswerCandidate]:
    for cue in _find_cues(_ANSWER_CUE, normalized):
        outer_start, start = cue.span()
        prefix = normalized[max(0, outer_start - 7) : outer_start]
        if cue["field"]:
            yield _parse_json_field(text, outer_start, start)
        elif cue["colon"] is not None or cue["verb"]:
            outer_start -= len("final ") * prefix.endswith("final ")
            yield parse_sentence(text, outer_start, start, is_explicit=not cue["verb"] or "final" in prefix)


def _find_translated_cues(text: str, normalized: str, *, is_choice: bool) -> Iterator[AnswerCandidate]:
    cues_by_keyword = _CUES_BY_ASCII_KEYWORD if normalized.isascii() else _CUES_BY_KEYWORD
    for cues in dict.fromkeys([cues for keyword, cues in cues_by_keyword if keyword in normalized]):
        for cue in _find_cues(cues.cue, normalized):
            if cue["choice"] and not is_choice:
                continue
            candidate = parse_sentence(text, *cue.span(), is_explicit=not (cue["verb"] or cue["choice"]))
            if _ANSWER_CUE.search(normalized, candidate.start, candidate.end):
                # The English cue is the more specific one.
                continue
            suffix = cues.suffix.search(normalized, candidate.start + 1, candidate.end)
            yield replace(candidate, end=suffix.start() if suffix else candidate.end, is_translated=True)


def _find_tags(text: str, normalized: str) -> Iterator[AnswerCandidate]:
    for start_pattern, end_pattern in ANSWER_TAGS:
        for tag in _find_cues(start_pattern, normalized):
            start = tag.end()
            end_tag = end_pattern.search(normalized, start, start + _MAX_TAGGED_VALUE_LENGTH)
            if not end_tag:
                yield parse_sentence(text, *tag.span(), is_explicit=True)
                continue
            if start_pattern.search(normalized, start, end_tag.start()):
                # The output only mentions this tag, and `end_tag` closes a later one.
                continue
            if assertion := _ASSERTION.match(text, start, end_tag.start()):
                start = assertion.end()
            yield AnswerCandidate(tag.start(), start, *end_tag.span(), is_explicit=True)


def _parse_json_field(text: str, outer_start: int, start: int) -> AnswerCandidate:
    limit = start + _MAX_VALUE_LENGTH
    if quoted := _JSON_STRING.match(text, start, limit) or _QUOTED_VALUE.match(text, start, limit):
        (start, end), outer_end = quoted.span(quoted.lastgroup or 0), quoted.end()
    else:
        end = outer_end = _find_unquoted_value_end(text, start, limit)
    return AnswerCandidate(
        outer_start, start, end, outer_end, is_explicit=True, is_standalone=True, is_string=bool(quoted)
    )


def _find_unquoted_value_end(text: str, start: int, limit: int) -> int:
    """Return the offset of the comma, brace or newline that ends a field, skipping a bracketed value."""
    if text[start : start + 2].lstrip("`").startswith(("[", "{", "(")):
        depth = 0
        for token in _BRACKET_OR_STRING.finditer(text, start, limit):
            depth += bool(token["open"]) - bool(token["close"])
            if not depth:
                start = token.end()
                break
    unquoted = _UNQUOTED_VALUE.match(text, start, limit)
    return unquoted.end() if unquoted else start
