"""Loads `languages.toml`, and builds regular expressions from its word lists."""

import re
import tomllib
from collections.abc import Iterable
from importlib.resources import files

_DATA = tomllib.loads(files(__package__).joinpath("languages.toml").read_text(encoding="utf-8"))

SENTENCE_TERMINATORS: str = _DATA["sentence_terminators"]
LABEL_ALPHABETS: list[str] = _DATA["label_alphabets"]
# Each language maps a field name to its word list.
LANGUAGES: list[dict[str, list[str]]] = list(_DATA["languages"].values())

# Character ranges. In the scripts from Devanagari to Khmer, `\w` does not match the vowel signs.
VOWEL_SIGN_SCRIPTS = "\u0900-\u0963\u0970-\u0e3a\u0e40-\u0eff\u1000-\u1049\u104c-\u109f\u1780-\u17d3"
# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces between words, and Hangul has none before a particle.
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"

_LETTER = r"[^\W\d_]|[\u0900-\u0963\u0970-\u0dff]"
_SPACED_LETTER = re.compile(rf"(?![{UNSPACED_SCRIPTS}])(?:{_LETTER})")


def get_words(field: str) -> list[str]:
    """Return the words of `field` in all languages."""
    return [word for language in LANGUAGES for word in language.get(field, ())]


def build_word_pattern(words: Iterable[str]) -> str:
    """Return a pattern for any of `words`, longest first, with word boundaries in scripts that have them."""
    groups: dict[tuple[bool, bool], list[str]] = {}
    for word in sorted(set(words), key=lambda word: (-len(word), word)):
        boundaries = bool(_SPACED_LETTER.match(word[0])), bool(_SPACED_LETTER.match(word[-1]))
        groups.setdefault(boundaries, []).append(word)
    patterns = []
    for (has_start_boundary, has_end_boundary), group in groups.items():
        # The lookahead rejects most offsets before the engine tries each alternative.
        initials = re.escape("".join(sorted({word[0] for word in group})))
        start = f"(?=[{initials}])" + f"(?<!{_LETTER})" * has_start_boundary
        end = f"(?!{_LETTER})" * has_end_boundary
        patterns.append(f"{start}(?:{'|'.join(map(re.escape, group))}){end}")
    return f"(?:{'|'.join(patterns) or '(?!)'})"
