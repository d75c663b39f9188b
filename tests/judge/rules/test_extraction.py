"""Tables of output and expected final answer. None means that the output has none."""

import time

import pytest

from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import JudgeInput, Question

COUNT = Question("A shelf holds 6 jars. How many jars are on 7 shelves?", ("42",))
FORMULA = Question("Simplify 3(x + 2) - x.", ("2x+6",))
METAL = Question("Which metal is yellow?\nA) tin\nB) zinc\nC) gold\nD) lead", ("C",))
STRING = Question("def f(s): return s[1:]\nassert f('xab') == ??", ("'ab'",))
PARTS = Question("Answer questions 1 to 3, each with A, B or C.", ("B, B, A",))


def extract_value(question, output):
    answer = parse_output(JudgeInput(question, output)).final_answer
    return answer and answer.value


def is_accepted(question, output):
    verdict = grade_with_rules(parse_output(JudgeInput(question, output)))
    return bool(verdict and verdict.is_correct())


@pytest.mark.parametrize(
    "template",
    [
        "Die richtige Antwort lautet {}.",
        "La réponse finale est donc {}.",
        "**Réponse :** {}",
        "La respuesta correcta es {}.",
        "A resposta é {}.",
        "Odpowiedź: {}",
        "Правильный ответ — {}.",
        "Cevap: {}",
        "Jawabannya adalah {}.",
        "Đáp án là {}.",
        "Jibu ni {}.",
        "所以答案应该是{}。",
        "【解析】略。<eoe>\n【答案】{} <eoa>",
        "答えは、{}です。",
        "정답은 {}입니다.",
        "คำตอบคือ {} ครับ",
        "उत्तर: {} है।",
        "সঠিক উত্তর হল {}।",
        "الإجابة الصحيحة هي {}.",
        "Here: <|begin_of_box|>{}<|end_of_box|>",
        "[ANSWER]{}[/ANSWER]",
    ],
)
@pytest.mark.parametrize(("question", "correct", "incorrect"), [(COUNT, "42", "48"), (METAL, "C", "A")])
def test_cue_introduces_answer(template, question, correct, incorrect):
    assert is_accepted(question, template.format(correct))
    verdict = grade_with_rules(parse_output(JudgeInput(question, template.format(incorrect))))
    assert verdict and not verdict.is_correct()


@pytest.mark.parametrize(
    ("question", "output"),
    [
        (COUNT, "Die Antwort ist nicht 42."),
        (COUNT, "Die falsche Antwort ist 42."),
        (COUNT, "Die Antwort ist mindestens 42."),
        (COUNT, "La réponse est 42 ou 48."),
        (COUNT, "Ответ: больше 42"),
        (COUNT, "答えは42ではありません。"),
        (COUNT, "答えは42以上です。"),
        (COUNT, "如果每层6个，答案是42。"),
        (COUNT, "উত্তর হল 42 নয়।"),
        (METAL, "答案不是C。"),
        (METAL, "答案是C或D。"),
        (METAL, "答案是C？"),
        (METAL, "答案是C。其实是D"),
        (METAL, "答案是C。等等，答案是D。"),
        (METAL, "不应选C。"),
        (METAL, "정답은 C가 아닙니다."),
        (METAL, "This one is wrong:\n\nC) gold"),
        (Question("Which are soft?\nA) tin\nB) zinc\nC) gold", ("AC",)), "Answer: A or C"),
    ],
)
def test_negated_or_hedged_answer_is_not_accepted(question, output):
    assert not is_accepted(question, output)


def test_intermediate_value_after_translated_cue_is_not_rejected():
    output = "Antwort:\n6 * 5 = 30\n30 + 12 = 42"
    verdict = grade_with_rules(parse_output(JudgeInput(COUNT, output)))
    assert verdict is None or verdict.is_correct()


@pytest.mark.parametrize(
    ("question", "output", "expected"),
    [
        (FORMULA, "That reduces to 2x - 6.", "2x - 6"),
        (FORMULA, "Collecting terms gives $6 + 2x$.", "$6 + 2x$"),
        (FORMULA, "The result is -cos x.", "-cos x"),
        (FORMULA, "Expand the bracket. Therefore, the expression equals 2x + 6.", "2x + 6"),
        (COUNT, "The total for 7 shelves is 42.", "42"),
        (COUNT, "Es sind 42.", "42"),
        (FORMULA, "Expand the bracket. The first term is 3x + 6.", None),
        (FORMULA, "Expand the bracket. So the first term is 3x +", None),
        (FORMULA, "It is not 2x + 6.", None),
        (COUNT, "The total is more than 42.", None),
        (COUNT, "The total is at least 42.", None),
        (COUNT, "The decrease is 42.", None),
        (COUNT, "The total is 42 and the remainder is 3.", None),
        (COUNT, "With 42 jars, the cost is 84.", None),
        (COUNT, "Some say the total is 42.", None),
        (COUNT, "所以它是在第42天做的。", None),
    ],
)
def test_plain_sentence_states_answer(question, output, expected):
    assert extract_value(question, output) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Tin, zinc and lead look grey.\n\nC", "C"),
        ("Das gelbe Metall:\n\nC) gold\n\nEs glänzt.", "C) gold"),
        ("Consider each:\nA) tin\nB) zinc\nC) gold\nD) lead", None),
        ("Consider each:\n\nA.", None),
        ("Consider each:\nA) tin\nIt looks grey.\nB) zinc looks grey too.", None),
        ("Consider each.\nA) tin looks grey.\nB) zinc looks grey.\nC)", None),
    ],
)
def test_option_on_own_line_is_answer(output, expected):
    assert extract_value(METAL, output) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("（1）【答案】B <eoa>\n（2）【答案】B <eoa>\n（3）【答案】C <eoa>", "B, B, C"),
        ("1. At first the answer is A. Answer: B\n2. Answer: C\n3. Answer: A", "B, C, A"),
        ("1. Answer: B\n2. Answer: C\n3. Answer: A\n\nFinal answer: B, B, A", "B, B, A"),
    ],
)
def test_numbered_parts_are_joined_in_order(output, expected):
    assert extract_value(PARTS, output) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('{"answer": " ab. "}', " ab. "),
        ('{"why": "nothing is left", "answer": ""}', "''"),
        (r'{"answer": "[\"a\", \"b\"]"}', '["a", "b"]'),
        ('{"answer": "["a", "b"]"}', '["a", "b"]'),
        (r'{"answer": "a\nb", "why": "two lines"}', "a\nb"),
        (r"""{"answer": "'a\nb'"}""", r"'a\nb'"),
        ('{"answer": [[1, 2], ["]"]], "why": "nested"}', '[[1, 2], ["]"]]'),
        ('{"answer": (1, 2)}', "(1, 2)"),
        ("[ANSWER]\nassert f('xab') == 'ab'\n[/ANSWER]", "'ab'"),
        ("I put it in <answer> tags.\n<answer>a\nb</answer>", "a\nb"),
        ("<answer>" + "row\n" * 999 + "row</answer>", "row\n" * 999 + "row"),
    ],
    ids=lambda text: text[:30],
)
def test_structured_value_is_complete(output, expected):
    assert extract_value(STRING, output) == expected


@pytest.mark.parametrize("question", [COUNT, FORMULA, METAL, STRING, PARTS])
@pytest.mark.parametrize(
    "unit",
    [
        "答案是",
        "。",
        " ",
        "<answer>",
        "[THINK]",
        '"answer": "',
        '"answer": [',
        "A\n",
        "is ",
        "1. Answer: A\n",
    ],
)
def test_extraction_time_is_bounded_for_repetitive_output(question, unit):
    output = f"x{unit * (100_000 // len(unit))}x"
    start_seconds = time.thread_time()
    parse_output(JudgeInput(question, output))
    assert time.thread_time() - start_seconds < 2
