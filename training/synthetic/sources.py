"""The generators' inputs: the public data directory, and the grammar in templates.toml."""

import gzip
import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from random import Random

from judge.types import Answer, Question
from leaderboard.readers import read_answers

# The model name of generated outputs, and a suffix of task names.
SYNTHETIC_MODEL = "made-up"
PROPER_NOUN = re.compile(r"(?<=[a-z,] )(?:[A-Z][a-z]+ ){0,2}[A-Z][a-z]+")

_GRAMMAR: dict[str, list[str]] = tomllib.loads(Path(__file__).with_name("templates.toml").read_text("utf-8"))
# Braces and bars are syntax in the grammar, so it encodes literal ones as similar characters.
_ESCAPED_LITERALS = str.maketrans("⟨⟩¦", "{}|")


@dataclass(frozen=True)
class PoolQuestion:
    """A question that has no model output."""

    task: str
    id: str
    question: Question
    solution: str = ""


def load_answers(data_directory: Path, source: str) -> list[Answer]:
    return list(read_answers([data_directory / f"{source}.jsonl.gz"]))


def load_pool(data_directory: Path, name: str) -> list[PoolQuestion]:
    pool = []
    with gzip.open(data_directory / "pools" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            references = (
                tuple(row["reference"]) if isinstance(row["reference"], list) else (row["reference"],)
            )
            question = Question(
                row["question"], references, tuple(row.get("choices", ())), row.get("context", "")
            )
            pool.append(PoolQuestion(row["task"], row["id"], question, row.get("solution", "")))
    return pool


def strip_options(question: Question) -> str:
    return question.text.partition("\nA) ")[0]


def split_sentences(text: str) -> list[str]:
    parts = map(str.strip, re.split(r"(?<=[a-z\d)][.!?])\s+(?=[A-Z])|\n+", text))
    return [part for part in parts if len(part) > 15]


def sample_phrase(rule: str, rng: Random, **slots: str) -> str:
    """Expand `rule` of the grammar at random, and substitute `slots` for $X, $Y, $Z, $Q and $T."""
    text = _expand_rule(rule, rng).translate(_ESCAPED_LITERALS).strip(" ")
    if text[:1].islower() and rng.random() < 0.9:
        text = text[0].upper() + text[1:]
    return re.sub(r"\$([XYZQT])", lambda match: slots[match[1]], text)


def _expand_rule(rule: str, rng: Random) -> str:
    text = re.sub(r"@(\w+)", lambda match: _expand_rule(match[1], rng), rng.choice(_GRAMMAR[rule]))
    return re.sub(r"\{([^{}]*)\}", lambda match: rng.choice(match[1].split("|")), text)
