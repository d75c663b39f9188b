import pytest

OPTIONS = "\nA. tin\nB. oak\nC. zinc\nD. ash"


@pytest.mark.parametrize(
    ("instruction", "answer", "expected"),
    [
        ("Select all that apply.", "C and A", True),
        ("Select all that apply.", "A", False),
        ("Select all that apply.", "A, B, C", False),
        ("Name a metal.", "A", True),
        ("Name a metal.", "tin or oak", False),
    ],
)
def test_reference_list_is_a_set_only_if_several_options_are_requested(
    grade_output, instruction, answer, expected
):
    assert grade_output(instruction + OPTIONS, ["A", "C"], f"Answer: {answer}") is expected


@pytest.mark.parametrize(
    ("explanation", "expected"),
    [("Es glänzt und leitet Strom.", True), ("It shines, and that is a lie.", None), ("Sorry, Holz.", None)],
)
def test_explanation_in_another_language_does_not_need_the_encoder(grade_output, explanation, expected):
    assert grade_output("Welches Material leitet?" + OPTIONS, "A", f"Antwort: A\n\n{explanation}") is expected
