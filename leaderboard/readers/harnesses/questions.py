"""Extracts the question from a source document (`doc`) or from the end of a prompt."""

import re
from collections import defaultdict
from itertools import count, takewhile
from string import ascii_lowercase
from typing import Any

from leaderboard.readers.columns import normalize_column_name
from leaderboard.readers.harnesses.base import HarnessLog
from leaderboard.readers.values import is_object_list, is_text_list, parse_literal, parse_question, parse_text

QUESTION_KEYS = ("question", "problem", "questionstem", "query", "input", "inputs", "prompt")
CONTEXT_KEYS = ("context", "passage", "story")
CHOICES_KEYS = ("options", "choices")
# One option per key: `option_a`, `choice1`, `opa`, `answer_a` or `A`. `answer1` is more often an alias.
OPTION_KEY = re.compile(r"(options?|choices?|mcanswer|op|sol|ending|answer(?!\d)|(?!\d))([a-z]|\d\d?)")
# Keys whose text may occur in a prompt without being part of the question.
METADATA_KEY = re.compile(
    "subject|categor|topic|domain|type|lang|task|instruction|system|answer|target|label"
)
MIN_PASSAGE_LENGTH = 12
NEW_USER_TURN = re.compile(
    r"<\|im_start\|>user|<\|user\|>|<start_of_turn>user|<\|start_header_id\|>user|\[INST\]|<｜User｜>"
)
TEMPLATE_TOKEN = re.compile(
    r"(?:<[|｜][^\s<>]{1,40}[|｜]>|<(?:start|end)_of_turn>|<reserved_\d+>|</?s>|<bos>|\[/INST\])(?:assistant|model)?"
)
# The line that ends a few-shot example. A placeholder such as `ANSWER: $LETTER` is an instruction.
EXAMPLE_ANSWER_LINE = re.compile(
    r"^(?:A|Answer|Final answer): *[^\s$\[<]|^#### |\bthe (?:final )?answer is:? +(?!\(?X\b)\S", re.I
)


def extract_doc_fields(doc: dict[str, Any]) -> dict[str, Any]:
    """Return the question, context and choices of `doc`. A field without a recognized key is None."""
    values = {normalize_column_name(key): value for key, value in doc.items()}

    def find_first_text(keys: tuple[str, ...]) -> str | None:
        return next((values[key] for key in keys if isinstance(values.get(key), str) and values[key]), None)

    candidates = (values.get(key) for key in CHOICES_KEYS)
    choices = (value.get("text") if isinstance(value, dict) else value for value in candidates)
    return {
        "question": find_first_text(QUESTION_KEYS),
        "context": find_first_text(CONTEXT_KEYS),
        "choices": next((options for options in choices if is_text_list(options)), None)
        or _collect_options(doc),
    }


def _collect_options(doc: dict[str, Any]) -> list[str] | None:
    """Return the options that `doc` stores under one key each."""
    by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for key, value in doc.items():
        match = OPTION_KEY.fullmatch(normalize_column_name(key))
        if match and isinstance(value, str | int | float) and (text := parse_text(value, "option").strip()):
            by_prefix[match[1]][match[2]] = text
    for prefix, texts in by_prefix.items():
        labels = ascii_lowercase if "a" in texts else map(str, count(0 if "0" in texts else 1))
        options = [texts[label] for label in takewhile(texts.__contains__, labels)]
        # Up to three bare lowercase keys are more often the operands of a sum.
        if len(options) > (1 if prefix or "A" in doc else 3):
            return options
    return None


def find_omitted_passages(doc: dict[str, Any], fields: dict[str, Any], prompt: str) -> list[str]:
    """Return the texts of `doc` that `prompt` shows and `fields` lacks, in the prompt's order."""
    known_text = "\n".join([fields["question"] or "", fields["context"] or "", *(fields["choices"] or ())])
    texts = {
        value.strip()
        for key, value in doc.items()
        if isinstance(value, str) and not METADATA_KEY.search(normalize_column_name(key))
    }
    passages = (text for text in texts if len(text) >= MIN_PASSAGE_LENGTH)
    omitted = (text for text in passages if text in prompt and text not in known_text)
    # A text that contains the question is the formatted prompt.
    return sorted(
        (text for text in omitted if fields["question"].strip() not in text),
        key=lambda text: (prompt.index(text), text),
    )


def use_prompt_tail(prompt: Any, log: HarnessLog) -> str:
    """Return `extract_prompt_tail(prompt)`, and add a note that it replaces the question."""
    log.add_note("no separate question field is stored, so the end of the prompt is used instead.")
    return extract_prompt_tail(prompt)


def extract_prompt_tail(prompt: Any) -> str:
    """Return the last user turn of `prompt`, without template tokens and few-shot examples."""
    if isinstance(prompt, str) and is_object_list(turns := parse_literal(prompt)):
        prompt = turns
    last_turn = NEW_USER_TURN.split(parse_question(prompt))[-1]
    paragraphs = TEMPLATE_TOKEN.sub("", last_turn).strip().split("\n\n")
    last_lines = (text.rpartition("\n")[2] for text in paragraphs[:-1])
    example_ends = [index for index, line in enumerate(last_lines, 1) if EXAMPLE_ANSWER_LINE.search(line)]
    return "\n\n".join(paragraphs[max(example_ends, default=0) :]).strip()
