"""Detects text in scripts that an English encoder cannot read."""

import regex

from judge.types import JudgeInput

# One or two Greek letters are mathematical symbols.
_FOREIGN_WORD = regex.compile(
    r"\p{Greek}{3,}|[\p{L}--[\p{Latin}\p{Greek}\p{Common}]][\p{L}\p{M}--\p{Latin}]*", regex.VERSION1
)
_UNVALIDATED_LETTER = regex.compile(r"\P{Han}")
# Of a text's UTF-8 bytes. Below it, the foreign words are incidental, such as a name's native spelling.
_MIN_FOREIGN_FRACTION = 0.2
# Characters examined at each end of a long text.
_SAMPLE_LENGTH = 600


def requires_multilingual_encoder(judge_input: JudgeInput) -> bool:
    """Return whether the verdict can depend on words outside the Latin script."""
    question = judge_input.question
    output_fraction = _get_foreign_fraction(judge_input.output)
    reference_fractions = [_get_foreign_fraction(reference) for reference in question.references] or [0.0]
    # An English tokenizer maps different foreign words to the same unknown token.
    if output_fraction and any(reference_fractions):
        return True
    fractions = output_fraction, min(reference_fractions), _get_foreign_fraction(question.text)
    return max(fractions) >= _MIN_FOREIGN_FRACTION


def has_validated_script(judge_input: JudgeInput) -> bool:
    """Return whether all foreign words are Chinese, the only such language with labelled real outputs."""
    texts = judge_input.question.text, *judge_input.question.references, judge_input.output
    return not any(
        _UNVALIDATED_LETTER.search(word)
        for text in texts
        for word in _FOREIGN_WORD.findall(_sample_text(text))
    )


def _sample_text(text: str) -> str:
    return text if len(text) <= 2 * _SAMPLE_LENGTH else text[:_SAMPLE_LENGTH] + text[-_SAMPLE_LENGTH:]


def _get_foreign_fraction(text: str) -> float:
    if text.isascii():
        return 0.0
    sample = _sample_text(text)
    return len("".join(_FOREIGN_WORD.findall(sample)).encode()) / len(sample.encode(errors="replace"))
