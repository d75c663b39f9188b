from random import Random

from judge.types import Answer, Question
from training.synthetic import minimal_pairs
from training.synthetic.judged_outputs import find_translations
from training.synthetic.numeric_outputs import _reformat_measurement


def make_answer(reference, output, label=True, question="Who or what is it?"):
    return Answer("alpha", "facts", reference, Question(question, (reference,)), output, label=label)


def test_near_miss_is_correct_only_if_output_contains_its_reference():
    references = ["Ada Lovelace", "Alan Turing", "12 May 1979", "北京", "上海", "tin, lead and zinc"]
    answers = [make_answer(reference, f"It is {reference}.") for reference in references] * 20
    variants = list(minimal_pairs.generate_near_miss_answers(answers, Random(0)))
    assert {variant.id for variant in variants} == set(references)
    assert all(variant.label == (variant.question.references[0] in variant.output) for variant in variants)


def test_two_incorrect_outputs_are_never_paired():
    answers = [
        make_answer(
            "Danube",
            f"The river that flows through this city, number {index}, is the {river}.",
            river == "Danube",
        )
        for index, river in enumerate(["Danube", "Danube", "Rhine", "Rhine"])
    ]
    for seed in range(20):
        for variant in minimal_pairs.generate_sentence_reference_answers(answers, Random(seed)):
            mention_count = f"{variant.question.references[0]} {variant.output}".count("Danube")
            assert mention_count == (2 if variant.label else 1)


def test_multipart_output_is_correct_only_with_every_part():
    answers = [make_answer("tin", "tin"), make_answer("tin", "lead", label=False)]
    variants = list(minimal_pairs.generate_multipart_answers(answers, 50, Random(0)))
    assert {variant.label for variant in variants} == {True, False}
    for variant in variants:
        assert variant.label == (variant.output.count("tin") == variant.question.references[0].count("tin"))


def test_translation_is_found_by_names_and_numbers():
    original = Question("Which ship did Captain Marlowe sail from Bristol in 1842?", ("Heron",))
    translation = make_answer(
        "Volavka", "", question="Na které lodi vyplul kapitán Marlowe z Bristolu roku 1842?"
    )
    unrelated = make_answer("Dunaj", "", question="Která řeka zaplavila Vídeň roku 1842?")
    assert find_translations([translation, unrelated], {original}) == {translation.question}


def test_unit_is_respelled_only_as_a_whole_word():
    assert not any("sonds" in _reformat_measurement("12 seconds", "", Random(seed)) for seed in range(40))
