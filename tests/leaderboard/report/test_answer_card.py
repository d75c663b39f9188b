from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.types import Answer, Question, Reason, Verdict
from leaderboard.report.answer_card import render_answer_card
from leaderboard.report.html import render_answer_cards, render_suspect_references
from leaderboard.report.rendering import split_excerpt
from tests.leaderboard.report.factories import SUSPECT_INDEX, build_answers, build_dataset, create_audit

ANSWER = Answer("some-model", "sums", "1", Question("1 < 2?", ("yes",)), "A: no, <i>yes</i>", False, True)


def test_span_of_highest_priority_method_is_marked_and_escaped():
    regex, hybrid = Verdict(0, Reason.MISMATCH, "no", (3, 5)), Verdict(1, Reason.MATCH, "yes", (7, 17))
    card = render_answer_card(ANSWER, {"regex": regex, "hybrid": hybrid})
    assert "A: no, <mark>&lt;i&gt;yes&lt;/i&gt;</mark>" in card


@pytest.mark.parametrize(
    ("verdict", "threshold", "expected_texts"),
    [
        (Verdict(0.7, Reason.JUDGED), 0.5, [">Correct<", "70% likely"]),
        (Verdict(0.7, Reason.JUDGED), 0.8, [">Incorrect<"]),
        (Verdict(0.9999, Reason.JUDGED, cut=True), 0.5, ["99% likely", "part of the output"]),
        (Verdict(0, Reason.CUT_OFF), 0.5, [">No answer<", "Cut off"]),
        (Verdict(0, Reason.UNDECIDED), 0.5, [">Could not decide<"]),
    ],
)
def test_card_describes_verdict(verdict, threshold, expected_texts):
    card = render_answer_card(replace(ANSWER, reported=None, label=None), {"bert": verdict}, threshold)
    assert all(text in card for text in expected_texts)


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_label(reason):
    assert "Verdicts" in render_answer_card(ANSWER, {"hybrid": Verdict(0, reason)})


def test_card_without_verdicts_omits_model_and_label():
    card = render_answer_card(ANSWER, {})
    assert "1 &lt; 2?" in card
    assert not [text for text in ("some-model", "reported", "label", "Correct", "<mark>") if text in card]


def test_choices_are_listed_once():
    separate_choices_question = Question("Which?", ("B",), ("Oslo", "Rome"))
    inline_choices_question = replace(separate_choices_question, text="Which? A) Oslo B) Rome")
    for question in (separate_choices_question, inline_choices_question):
        assert render_answer_card(replace(ANSWER, question=question), {}).count("Rome") == 1


def test_choices_without_letters_in_question_are_listed():
    question = Question("Is Oslo or Rome further south?", ("A",), ("Rome", "Oslo"))
    assert ">Rome</li>" in render_answer_card(replace(ANSWER, question=question), {})


def test_suspect_reference_lists_choices(tmp_path):
    fields = {"question": "Which lies furthest south?", "choices": ["Oslo", "Rome"], "reference": "A"}
    fields["output"] = "Final answer: B"
    rows = [row | fields if int(row["id"]) == SUSPECT_INDEX else row for row in build_dataset()]
    audit = create_audit(rows, tmp_path)
    assert ">Rome</li>" in render_suspect_references(audit, audit.compare())


@given(st.sampled_from(["x", "word ", "a\n"]), st.lists(st.integers(0, 3000), min_size=3, max_size=3))
def test_excerpt_preserves_text_and_shows_span(padding, lengths):
    prefix, span_text, suffix = (padding * length for length in lengths)
    text, span = f"{prefix}[{span_text}]{suffix}", (len(prefix), len(prefix) + len(span_text) + 2)
    for segments in (split_excerpt(text), split_excerpt(text, span)):
        assert "".join(segment.text for segment in segments) == text
        assert sum(len(segment.text) for segment in segments if segment.role != "collapsed") < 2500
    marked_text = "".join(segment.text for segment in split_excerpt(text, span) if segment.role == "marked")
    assert marked_text[0] + marked_text[-1] == "[]"


def test_flip_against_reported_shows_its_cause_and_the_extracted_answer(tmp_path):
    extractions = [{"reported_answer": None}, {"reported_answer": "<3"}, {"reported_answer": 7.0}]
    rows = [row | extra for row, extra in zip(build_answers("a", 3, []), extractions, strict=False)]
    audit = create_audit([*rows, *build_answers("b", 3, [])[:3]], tmp_path)
    cards = render_answer_cards(audit, list(audit.answers()), audit.compare())
    assert "Not parsed: the file&#39;s scorer found no answer" in cards[0]
    assert "Parsed but mismatched" in cards[1]
    assert [">&lt;3<" in cards[1], ">7<" in cards[2]] == [True, True]
    assert "Methods disagree" in cards[3]
