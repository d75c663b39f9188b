"""Loads `delimiters.toml`, and compiles its patterns."""

import re
import tomllib
from importlib.resources import files

_DATA = tomllib.loads(files(__package__).joinpath("delimiters.toml").read_text(encoding="utf-8"))


def _compile_reasoning_pattern(key: str) -> re.Pattern[str]:
    return re.compile("|".join(entry[key] for entry in _DATA["reasoning"].values() if key in entry))


REASONING_PREFIX = _compile_reasoning_pattern("prefix")
REASONING_START = _compile_reasoning_pattern("start")
REASONING_END = _compile_reasoning_pattern("end")
RESPONSE_START = re.compile(rf"\s*(?:{'|'.join(_DATA['response_start'])})")
END_OF_TURN = re.compile("|".join(_DATA["end_of_turn"]))
VALUE_END = re.compile("|".join(_DATA["value_end"]))
ANSWER_TAGS = [(re.compile(tag["start"]), re.compile(tag["end"])) for tag in _DATA["answer_tags"]]
