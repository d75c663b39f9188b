"""Tables of reference, output and expected rule verdict. None means that the encoder decides."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import JudgeInput, Question, Reason

PLANET_QUESTION = "Which planet has the shortest year?\nA) Venus\nB) Mars\nC) Mercury\nD) Saturn"
COST_QUESTION = "How much do the tickets cost altogether?"
REASONING = "Each of the planets goes round the Sun at its own speed, and the nearest goes fastest. "


def get_verdict(question, reference, output):
    return grade_with_rules(parse_output(JudgeInput(Question(question, (reference,)), output)))


def grade_output(question, reference, output):
    verdict = get_verdict(question, reference, output)
    return verdict and verdict.is_correct()


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("C", True),
        ("c", True),
        ("(C) Mercury", True),
        ("mercury.", True),
        ("Final answer: 3", True),
        ("Option C is correct.", True),
        ("水星最快，答案是C。", True),
        ("Final answer: **C**", True),
        ("**Answer:**\n\n$\\boxed{\\text{C}}$", True),
        ("I would choose option C.", True),
        ('{"why": "A is slower", "answer": "C) Mercury"}', True),
        ("Answer: B\nNo, Mars is further out.\nAnswer: C", True),
        ("<think>The answer is B.</think>The answer is C.", True),
        ("The answer is B.</think>\nThe answer is C.", True),
        (REASONING + "The answer is (C).\n\nQuestion: Which gas is lightest?\nThe answer is (A).", True),
        (REASONING + "The answer is (C).\nThe answer is (B).\nThe answer is (D).", True),
        (REASONING + "The answer is (C).<|endoftext|>The answer is (A).", True),
        (f"Question: {PLANET_QUESTION}\nAnswer: C", True),
        ("B", False),
        ("The answer is Mars.", False),
        ("The answer is C or D.", False),
        ("Answer: A\nAnswer: B\nAnswer: C\nAnswer: D", False),
        ("The answer is (A).\n\nQuestion: Which gas is lightest?\nThe answer is (C).", False),
        ("<think>The answer is C.</think>", False),
        ("<think>The answer is C. Or", False),
        (PLANET_QUESTION, False),
        ("", False),
        ("I don't think the answer is C.", None),
        ("The answer is C. That is a lie.", None),
        ("The answer is not C.", None),
        ("The answer is C. The incorrect option is A.", None),
        ("The wrong answer is A. The innermost planet is fastest.", None),
        ("1. The innermost planet is fastest.", None),
        ("A small orbit is what matters here.", None),
        ("A) Venus\nB) Mars\nC) Mercury\nD) Saturn", None),
    ],
)
def test_choice_answers(output, expected):
    assert grade_output(PLANET_QUESTION, "C) Mercury", output) is expected


@pytest.mark.parametrize("reference", ["C", "(C)", "c", "C. Mercury", "Mercury", "\\text{C}"])
def test_choice_reference_formats(reference):
    assert grade_output(PLANET_QUESTION, reference, "The answer is C.") is True
    assert grade_output(PLANET_QUESTION, reference, "The answer is B.") is False


def test_option_text_may_begin_with_labels():
    question = "Which hold?\nA) (i) and (ii)\nB) (a) only\nC) none"
    assert grade_output(question, "B) (a) only", "The answer is (B).") is True


def test_multiple_selection_requires_every_option():
    assert grade_output(PLANET_QUESTION, "BC", "Answer: B and C") is True
    assert grade_output(PLANET_QUESTION, "BC", "Answer: B") is False


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("1200", "$1,200.00", True),
        ("1200", "1{,}200", True),
        ("1200", "1\\,200", True),
        ("1200", "one thousand two hundred", True),
        ("1200", "1.2 thousand dollars", True),
        ("1200", "400 * 3 = 1200", True),
        ("1200", "x = 1200", True),
        ("1200", "1.2 \\times 10^{3}", True),
        ("7 * 2 = 14\n#### 14", "14 tickets", True),
        ("15/4", "3\\frac{3}{4}", True),
        ("0.25", "25%", True),
        ("25", "25\\%", True),
        ("\\frac{1}{3}", "0.333", True),
        ("0.5 m", "50 cm", True),
        ("-8", "−8", True),
        ("8", "\n\n- 8", True),
        ("0.0042", "4.2 × 10⁻³", True),
        ("7.97$10^3$", "7970", True),
        ("8", "~~8~~", None),
        ("5", "5 (2 + 3)", None),
        ("2.5", "2.54", None),
        ("6.81", "6.812", True),
        ("1200", "12000", False),
        ("8", "-8", False),
        ("18", "17.99", False),
        ("25", "2500%", False),
        ("5 m", "5 cm", False),
        ("\\frac{1}{3}", "0.3", False),
        ("9", "9\\sqrt{5}", False),
        ("2", "2x", False),
        ("4", "4 or 5", False),
        ("4", "more than 4", False),
        ("4", "not 4", None),
        ("120", "2 hours", None),
    ],
)
@pytest.mark.slow
def test_quantity_answers(reference, answer, expected):
    assert grade_output(COST_QUESTION, reference, f"Final answer: {answer}") is expected


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("\\frac{\\sqrt{2}}{2}", "1/\\sqrt{2}", True),
        ("(x+1)^2", "x^2 + 2x + 1", True),
        ("\\frac{n}{2} + \\frac{m}{2}", "\\dfrac{m+n}{2}", True),
        ("3, -1", "x = -1 \\text{ or } x = 3", True),
        ("2 \\pm \\sqrt{3}", "2-\\sqrt3, 2+\\sqrt3", True),
        ("(2, 5]", "2 < x \\le 5", True),
        ("(-\\infty, 1) \\cup (4, \\infty)", "x > 4 or x < 1", True),
        ("\\frac{\\pi}{4}", "45^\\circ", True),
        ("y = 3x + 1", "3x - y + 1 = 0", True),
        ("xy = 4", "\\frac{4}{x}", True),
        ("f(n) = n + 3", "f(x) = x + 3", True),
        ("f(n) = n + 3", "f(x) = x + 4", False),
        ("f(x) = 2x + 3", "2x - y + 3 = 0", True),
        (r"v_{\min} = 2k - 1", "2k + 1", False),
        ("\\begin{pmatrix} 1 \\\\ 2 \\end{pmatrix}", "(1, 2)", True),
        ("a = 1, b = 2", "b = 2, a = 1", True),
        ("\\sqrt{2}", "1.414", True),
        ("\x0crac{x}{2}", "x/2", True),
        ("a = 1, b = 2", "a = 2, b = 1", False),
        ("(4,9,250, 300)", "(4, 9, 250, 300)", True),
        ("(1,250, 300)", "(1250, 300)", True),
        ("(1, 2)", "(2, 1)", False),
        ("(2, 5]", "[2, 5]", False),
        ("(-\\infty, 3)", "x > 3", False),
        ("\\infty", "1", False),
        ("2^{-80}", "2^{-81}", False),
        ("3x - y + 1 = 0", "5x + y = 0", False),
        ("3, -1", "3", False),
        ("X + 1", "x + 2", False),
    ],
)
@pytest.mark.slow
def test_formula_answers(reference, answer, expected):
    assert grade_output("Solve it.", reference, f"So we have $\\boxed{{{answer}}}$.") is expected


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("São Paulo", "sao paulo.", True),
        ("The Nile", "Final answer: **Nile**", True),
        ("yes", "True", True),
        ("yes", "Answer: No", False),
        ("C++", "C", None),
        ("Nile", "Nile?", None),
        ("Nile", "It is the river Nile.", None),
        ("Nile", "Amazon", None),
    ],
)
def test_text_answers(reference, output, expected):
    assert grade_output("What is it called?", reference, output) is expected


@pytest.mark.parametrize(
    ("reference", "output"),
    [
        ("84", "84 jars. Check: 84 / 7 = 12."),
        ("84", "84\n84/7 = 12"),
        ("84", "Answer: 84, 84/7=12"),
        ("84", "Answer: 84 because 84/7 = 12"),
        ("84", "84 (84/7 = 12)"),
        ("84", "It's 84 in 7."),
        ("84", "Answer: 84[1]"),
        ("\\sqrt{2}", "It is \\sqrt{2}"),
        ("\\frac{1}{4}", "Answer: 1/4 (25%)"),
        ("0.5", "Answer: 50% (1/2)"),
        ("1500", "Answer: 1.5k"),
        ("90", "Answer: 1h30"),
    ],
)
@pytest.mark.slow
def test_verification_remark_or_shorthand_is_inconclusive(reference, output):
    assert grade_output(COST_QUESTION, reference, output) is None


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("\\frac{1}{4}", "1/4, or 25%", True),
        ("\\frac{1}{4}", "1/4 or 1/2", False),
        ("2", "(2, 2)", False),
        ("2", "x=2, y=2", False),
        ("x^2+1", "1 + x**2", True),
        ("x^2+1", "**x**2 + 1**", True),
        ("2x+1", "1 + x**2", False),
        ("32", "3**2", False),
    ],
)
@pytest.mark.slow
def test_restated_values_and_python_powers(reference, answer, expected):
    assert grade_output(COST_QUESTION, reference, f"Final answer: {answer}") is expected


@pytest.mark.slow
def test_list_items_may_be_boxed_separately():
    output = (
        "One root is \\boxed{2}. Setting the second factor to zero in the same way then gives \\boxed{3}."
    )
    assert grade_output("Find both roots.", "2, 3", output) is True
    assert grade_output("Find the root.", "2", output) is False


def test_calculation_after_explicit_answer_does_not_replace_it():
    assert grade_output(COST_QUESTION, "7", '{"answer": "6"}\nThe tickets cost 3 + 4 = 7.') is False
    assert grade_output(COST_QUESTION, "7", '{"answer": "6"}\nSorry, the tickets cost 3 + 4 = 7.') is None


def test_unmentioned_number_is_incorrect():
    assert grade_output(COST_QUESTION, "-8", "So that leaves us with 8") is False
    assert grade_output(COST_QUESTION, "-8", "So that leaves us with -8") is None


def test_scale_in_question_applies_to_reference():
    assert grade_output("What did it cost, in millions?", "5", "Answer: $5 million") is True
    assert grade_output("What did it cost?", "5", "Answer: 5 million") is None


def test_span_locates_answer_in_output():
    output = "<think>3 + 4</think> Adding them gives \\boxed{7}."
    assert output[slice(*get_verdict(COST_QUESTION, "7", output).span)] == "7"


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("  ", Reason.NO_ANSWER),
        ("I'm sorry, but I cannot help with that.", Reason.REFUSED),
        ("We add the first ticket to the second ticket. " * 9, Reason.LOOPING),
        ("<think>First the price", Reason.CUT_OFF),
    ],
)
def test_non_answer_reason_is_reported(output, reason):
    assert get_verdict(COST_QUESTION, "7", output).reason is reason


@pytest.mark.slow
def test_formula_timeout_affects_only_its_own_verdict():
    answers = ["9^{9^{9^{9^{9}}}}", "\\sqrt{49}"]
    with ThreadPoolExecutor(1) as executor:
        verdicts = list(
            executor.map(lambda answer: get_verdict(COST_QUESTION, "7", f"\\boxed{{{answer}}}"), answers)
        )
    assert [verdict.reason for verdict in verdicts] == [Reason.UNDECIDED, Reason.MATCH]


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("1 kcal", "4184 J", True),
        ("100 cal", "100 J", False),
        ("2 N", "200000 dynes", True),
        ("12 meters per second", "12 m/s", True),
        ("12 meters/second", "15 m/s", False),
        ("12 m/s", "12 km/h", None),
        ("628 volts/meter", "200\\pi V/m", True),
        ("0.08 watt/meter^2", "\\frac{1}{4\\pi} \\, \\text{W/m}^2", True),
        ("640 volts/meter", "200\\pi V/m", False),
        ("628", "200\\pi", None),
        ("1 over 8", "0.125", True),
        ("0.2 henry", "200 mH", True),
    ],
)
@pytest.mark.slow
def test_unit_conversions(reference, answer, expected):
    assert grade_output(COST_QUESTION, reference, f"Final answer: {answer}") is expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [("~~Nile~~", False), ("~~Congo~~ Nile", True), ("Answer: <del>Congo</del> Nile", True)],
)
def test_strikethrough_text_is_ignored(output, expected):
    assert grade_output("What is it called?", "Nile", output) is expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Exact Answer: 35\nConfidence: 90%", True),
        ("Exact Answer: 40\n\n**Confidence:** 35%", False),
        ('```json\n{"answer": 35, "confidence_score": 0.8}\n```', True),
        ("The answer is 35. Confidence: very high.", True),
        ("35 (confidence: 9/10)", True),
    ],
)
def test_trailing_confidence_rating_is_ignored(output, expected):
    assert grade_output(COST_QUESTION, "35", output) is expected


def test_requested_confidence_is_kept():
    assert grade_output("What is the rule's confidence?", "75%", "Support: 40%\nConfidence: 75%") is not False


def test_double_negation_is_not_strikethrough():
    assert grade_output("Translate it.", "~~P ⊃ ~~Q", "Answer: ~~P ⊃ ~~Q") is not False


@pytest.mark.parametrize(
    ("question", "reference", "output", "expected"),
    [
        ("Is the claim supported, refuted or unverifiable?", "refuted", "Unverifiable.", False),
        ("Is the claim supported, refuted or unverifiable?", "refuted", "Answer: supported", False),
        ("Say 'safe' if it is, and 'unclear' if nobody can tell.", "safe", "unclear", False),
        ("Which is older, the Louvre or the Prado?", "The Louvre", "The Prado", False),
        ("Which is older, the Louvre or the Prado?", "The Louvre", "The one in Paris", None),
        ("What is the aubergine, or eggplant, called in menus?", "aubergine", "eggplant", None),
    ],
)
def test_other_inline_alternative_is_incorrect(question, reference, output, expected):
    assert grade_output(question, reference, output) is expected


@pytest.mark.parametrize(
    ("question", "reference", "output", "expected"),
    [
        ("Sort these numbers: 9, 2, 5", "2, 5, 9", "Answer: 2, 5, 9", True),
        ("Sort these numbers: 9, 2, 5", "2, 5, 9", "Answer: 9, 5, 2", False),
        ("Find the roots of (x-9)(x-2)(x-5).", "2, 5, 9", "Answer: 9, 5, 2", True),
        ("Sort the words: pear fig lime", "fig lime pear", "In order they are:\nfig, pear, lime", False),
        ("Sort the words: pear fig lime", "fig lime pear", "From pear fig lime:\nfig, lime, pear", None),
        ("Arrange p, q and r by size.", "q < p < r", "Answer: p < q < r", False),
    ],
)
@pytest.mark.slow
def test_sorting_questions_check_item_order(question, reference, output, expected):
    assert grade_output(question, reference, output) is expected


@pytest.mark.slow
def test_inequality_chain_may_be_reversed():
    assert grade_output("Arrange p, q and r by size.", "q < p < r", "Answer: r > p > q") is not False
