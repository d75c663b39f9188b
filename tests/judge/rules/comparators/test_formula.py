import pytest

pytestmark = pytest.mark.slow

MATRIX = r"\begin{pmatrix} 5 & 3 \\ 3 & %s \end{pmatrix}"
SOLUTION = "We treat the two cases in turn. " * 10


@pytest.mark.parametrize(
    ("question", "reference", "answer", "expected"),
    [
        ("Find the line.", "3x - y = 0", "x + y = 0", False),
        ("Find the line.", "3x - y = 0", "y = 3x", True),
        ("Simplify it.", "a^2", "2b^2", False),
        ("Give the list.", "[2, 0]", "([2, 0])", True),
        ("Give the list.", "[2, 0]", "([0, 2])", False),
        ("Find both numbers.", "5, 14", "(14 and 5)", True),
        ("Give the list.", "1/3, 5/3", "0.33, 1.67", None),
        ("Find the force.", r"\frac{Q}{\epsilon_0}", r"\frac{Q}{\varepsilon_0}", True),
        ("Find the force.", "2GMd", "2GMs", None),
        ("Find the lifetime.", r"10^{-8} \, \text{s}", "10^{-8}", None),
        ("Find (a) and (b).", r"0; R \ln 2", r"R \ln 2", None),
        ("Find (a) and (b).", r"0; R \ln 2", r"R \ln 3", False),
        ("Which equation models it?", "24 ÷ b = 3", "24 / 3 = b", None),
        ("Find the increasing interval.", "[0, 2]", "(0, 2)", None),
        ("Find the range.", r"\left( \left. 0, 3 \right. \right]", "(0, 3]", True),
        ("Find the term.", r"x\_n = 3^n", "3^n", True),
        ("Find M.", MATRIX % "1/2", MATRIX % r"\frac{2}{4}", True),
        ("Find M.", MATRIX % "1/2", MATRIX % "0.5", True),
        ("Find M.", MATRIX % "1/2", MATRIX % "-1/2", False),
        ("Find M.", MATRIX % "1/3", MATRIX % "0.33", None),
        ("Compare them.", "b>c>a", "a<c<b", True),
        ("Compare them.", "b>c>a", "b>a>c", False),
        ("Find the domain.", "[0, 2]", "(0, 2)", False),
        ("Integrate it.", "x**2 + 2*x + C", "(x + 1)**2 + C", True),
        ("Integrate it.", "x**(3/2) + C", "x*sqrt(x) + C", True),
        ("Integrate it.", "x**2 + 2*x + C", "(x + 2)**2 + C", False),
        ("Factor x^2 - 25.", "(x-5)(x+5)", "(x+5)(x-5)", True),
        ("Factor x^2 - 25.", "(x-5)(x+5)", "x^2 - 25", False),
        ("Factor 4x^2 - 4.", "4(x-1)(x+1)", "(2x-2)(2x+2)", None),
        ("Use each number once to make 12.", "2*3+6", "4*3", None),
        ("Solve it.", "P=1,Q=2", "P=3,Q=2", False),
        ("Solve it.", "z = 3, x = 1, y = 2", "(1, 2, 3)", None),
        ("Find the eccentricity.", "e > 2", "(2, \\infty)", None),
        ("How long did it take?", "01:20:05", "01:25:05", False),
        ("How long did it take?", "01:20:05", "1:20:05", True),
        ("Write 5 in binary.", "101", "101_2", True),
        ("Differentiate it.", "\\cos x", "-cos x", False),
        ("Solve it.", SOLUTION + "So \\boxed{2} and \\boxed{7}.", "7", None),
        ("Solve it.", SOLUTION + "So \\boxed{2} and \\boxed{7}.", "2, 7", None),
    ],
)
def test_formulas(grade_output, question, reference, answer, expected):
    assert grade_output(question, reference, f"Final answer: {answer}") is expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("We expand, and we get $x+1$.", True),
        ("- $x+2$\n- $x+1$", None),
        ("$x+2$, often confused with $x+1$.", None),
    ],
)
def test_trailing_formula_is_accepted_only_as_a_result(grade_output, output, expected):
    assert grade_output("Expand it.", "x+1", output) is expected


@pytest.mark.parametrize(("answer", "expected"), [(r"\frac{1}{3}", True), (r"\frac{2}{3}", False)])
def test_minerva_closing_sentence_is_neutral(grade_output, answer, expected):
    output = f"Final Answer: The final answer is {answer}. I hope it is correct."
    assert grade_output("Find it.", "1/3", output) is expected
