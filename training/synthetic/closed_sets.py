"""Questions whose answer is one of a few fixed words. A similar word is as incorrect as any other."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from judge.rules.normalization import UNCERTAINTY_CUE
from judge.types import Answer, Question
from training.synthetic.sources import SYNTHETIC_MODEL, sample_phrase

_LABEL_SETS = (
    ("true", "false", "unknown"), ("yes", "no", "maybe"), ("yes", "no"), ("valid", "invalid"),
    ("entailment", "contradiction", "neutral"), ("positive", "negative", "neutral"),
    ("plausible", "implausible"), ("supported", "refuted", "not enough information"),
    ("proved", "disproved", "undecided"), ("possible", "impossible"), ("agree", "disagree", "unclear"),
    ("increases", "decreases", "stays the same"), ("odd", "even", "neither"), ("safe", "unsafe"),
    ("relevant", "irrelevant"), ("consistent", "inconsistent", "unknown"), ("converges", "diverges"),
    ("acceptable", "unacceptable"), ("higher", "lower", "equal"), ("confirmed", "rejected", "unknown"),
)  # fmt: skip
_CLAIM = re.compile(r"([A-Z][\w' -]{1,35}?) (is|are|was|were) ([^,;:()]{5,70})\.")


def generate_closed_set_answers(sentences: Sequence[str], count: int, rng: Random) -> Iterator[Answer]:
    for index, sentence in enumerate(rng.sample(sentences, min(count, len(sentences)))):
        options = rng.choice(_LABEL_SETS)
        reference, prediction = rng.choice(options), rng.choice(options)
        instruction = sample_phrase("option_list", rng, X=", ".join(options[:-1]), Y=options[-1])
        question = Question(f"{sentence} {instruction}", (reference,))
        text = rng.choice([prediction, prediction.capitalize()])
        output = rng.choice([text, sample_phrase(rng.choice(["marked", "unmarked"]), rng, X=text, T="")])
        yield Answer(
            SYNTHETIC_MODEL, "closed-sets", str(index), question, output, label=prediction == reference
        )


def generate_yes_no_answers(sentences: Sequence[str], count: int, rng: Random) -> Iterator[Answer]:
    """Convert statements to yes/no questions, with outputs that affirm, negate or abstain."""
    claims = [
        claim for claim in map(_CLAIM.fullmatch, sentences) if claim and not UNCERTAINTY_CUE.search(claim[0])
    ]
    for index, claim in enumerate(rng.choices(claims, k=count)):
        subject, verb, predicate = claim.groups()
        inner_subject = re.sub(
            r"^(?:The|An?|This|These|It|He|She|They)\b", lambda match: match[0].lower(), subject
        )
        inverted_text = f"{verb.title()} {inner_subject} {predicate}?"
        text = rng.choice([inverted_text] * 2 + [f"Is it true that {inner_subject} {verb} {predicate}?"])
        is_true, stance = rng.random() < 0.5, rng.choice(["affirmation", "negation"] * 2 + ["abstention"])
        reference = rng.choice([("no", "yes"), ("No", "Yes"), ("no", "yes"), ("False", "True")])[is_true]
        output = sample_phrase(stance, rng)
        if stance != "abstention":
            restatement = f"{subject} {verb}{' not' * (stance == 'negation')} {predicate}."
            output = rng.choice([output, output, restatement, f"{output} {restatement}"])
        label = stance == ("affirmation" if is_true else "negation")
        yield Answer(
            SYNTHETIC_MODEL, "yes-or-no", str(index), Question(text, (reference,)), output, label=label
        )
