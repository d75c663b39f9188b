import pytest

from judge.rules.answer_region import detect_non_answer, find_answer_region
from judge.rules.extraction import parse_output
from judge.types import FinishReason, JudgeInput, Question, Reason

REASONING = "Perhaps the answer is 5. Recount the crates."
# The text before the reasoning, between the reasoning and the answer, and after the answer.
FORMATS = [
    ("<think>", "</think>", ""),
    ("<THINKING>", "</THINKING>", "<|im_end|>"),
    ("<seed:think>", "</seed:think>", "<seed:eos>"),
    ("<mm:think>", "</mm:think>", ""),
    ("<longcat_think>", "</longcat_think>", ""),
    ("<think>", "</think><response>", "</response>"),
    ("[THINK]", "[/THINK]", "</s>"),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|channel|>final <|constrain|>json<|message|>", ""),
    ("analysis", "assistantfinal", ""),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>", "<|close|>response<|sep|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>", "<|end_of_solution|>"),
]


def get_region(output):
    return output[slice(*find_answer_region(output, "How many crates?"))]


@pytest.mark.parametrize(("start", "end", "end_of_turn"), FORMATS)
def test_reasoning_is_excluded(start, end, end_of_turn):
    assert get_region(f"{start}{REASONING}{end}7{end_of_turn}") == "7"
    assert get_region(f"{REASONING}{end}7{end_of_turn}") == "7"


@pytest.mark.parametrize("start", sorted({start for start, _, _ in FORMATS}))
def test_unclosed_reasoning_is_cut_off(start):
    output = start + REASONING
    assert detect_non_answer(get_region(output), output) is Reason.CUT_OFF


@pytest.mark.parametrize(("start", "end", "end_of_turn"), FORMATS)
def test_reasoning_without_response_is_no_answer(start, end, end_of_turn):
    output = f"{start}{REASONING}{end}{end_of_turn}"
    assert detect_non_answer(get_region(output), output) is Reason.NO_ANSWER


@pytest.mark.parametrize(
    "output",
    [
        "analysis",
        "analysis of variance",
        "analysis: there are 7",
        "AnalysisOfVariance",
        "I [think] there are 7.",
        "<|im_start|>thinkSeven crates. Final answer: 7",
    ],
)
def test_text_without_closable_delimiter_is_kept(output):
    assert get_region(output) == output


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("箱は全部で七つです。", None),
        ("一共有七箱！", None),
        ("答えは「七」", None),
        ("মোট সাতটি বাক্স আছে।", None),
        ("कुल सात डिब्बे हैं।", None),
        ("มีทั้งหมดเจ็ดกล่อง", None),
        ("کل سات ڈبے ہیں۔", None),
        ("箱の数を数えると、", Reason.CUT_OFF),
        ("মোট সাতটি", Reason.CUT_OFF),
        ("and the number of", Reason.CUT_OFF),
    ],
)
def test_truncation_depends_on_terminator_of_script(ending, expected):
    output = " ".join(map(str, range(100))) + " " + ending
    assert detect_non_answer(output, output) is expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Here is my thought process: Final answer: 6. Here is my response: 7", "7"),
        ("Here's my thought process: 3 + 4 = 7", "Here's my thought process: 3 + 4 = 7"),
    ],
)
def test_granite_reasoning_ends_only_at_its_response(output, expected):
    assert output[slice(*find_answer_region(output, ""))] == expected


@pytest.mark.parametrize(
    ("reference", "output", "finish_reason", "expected"),
    [
        ("7", " ".join(map(str, range(100))), None, Reason.CUT_OFF),
        ("7", " ".join(map(str, range(100))), FinishReason.STOP, None),
        ("7", "We count. So the subtotal is 3.", None, None),
        ("7", "We count. So the subtotal is 3.", FinishReason.LENGTH, Reason.CUT_OFF),
        ("7", "", FinishReason.LENGTH, Reason.CUT_OFF),
        ("7", "<think>Seven", FinishReason.STOP, Reason.NO_ANSWER),
        ("7", "Final answer: 7. To check, we", FinishReason.LENGTH, None),
        ("B", "C", FinishReason.LENGTH, None),
    ],
)
def test_finish_reason_decides_truncation(reference, output, finish_reason, expected):
    parsed = parse_output(JudgeInput(Question("How many?", (reference,)), output, finish_reason))
    assert parsed.non_answer is expected
