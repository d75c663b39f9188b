import pytest

from judge.errors import RecountError
from judge.markers import _COMPILED_PRESETS, PATTERN_CPU_LIMIT_SECONDS, Markers, choose_markers, merge_markers
from judge.regex_judge import RegexJudge, compute_rouge_l
from judge.types import JudgeInput, Question, Reason

SUM_QUESTION = Question("What is three plus four?", ("7",))
CITY_QUESTION = Question("Which city?\nA) Rome\nB) Paris", ("B) Paris",))
RESULT_PATTERN = Markers(pattern=r"Result: (\d+)")


def get_verdict(markers, question, output):
    return RegexJudge(markers)([JudgeInput(question, output)])[0]


@pytest.mark.parametrize(
    ("preset", "output"),
    [
        ("final-answer", "Final answer: 7\nFinal answer: 8"),
        ("answer-colon", "ANSWER: 6\n**Answer:** 7"),
        ("answer-is", "The answer is 6. No, the answer is 7. Good."),
        ("answer-is", "The answer is 7.\n\nQuestion: And twice five?\nThe answer is 10."),
        ("boxed", "\\boxed{6} or rather \\boxed{\\frac{14}{2}}"),
        ("boxed", "\\boxed{\\sqrt{49}}"),
        ("hashes", "3 + 4 = 7\n#### 7"),
        ("a-colon", "3 + 4 = 7\nA: 7"),
        ("json", '{"reasoning": "add", "answer": "7"}'),
        ("json", '{"answer": 7.0}'),
        ("answer-tag", "Put it in <answer> tags: <ANSWER>7</ANSWER>"),
    ],
)
@pytest.mark.slow
def test_preset_extracts_its_format(preset, output):
    assert get_verdict(Markers((preset,)), SUM_QUESTION, output).reason is Reason.MATCH


def test_unparsed_output_is_distinct_from_mismatch():
    markers = Markers(("final-answer",))
    assert get_verdict(markers, SUM_QUESTION, "It is 7.").reason is Reason.NOT_PARSED
    assert get_verdict(markers, SUM_QUESTION, "Final answer: 8").reason is Reason.MISMATCH


@pytest.mark.parametrize("answer", ["B", "B) Paris", "**B**", "(b)", "Paris"])
def test_choice_answer_is_normalized(answer):
    assert get_verdict(Markers(("final-answer",)), CITY_QUESTION, f"Final answer: {answer}").is_correct()


@pytest.mark.slow
def test_whole_output_math_uses_math_verify_extraction():
    assert get_verdict(Markers(), SUM_QUESTION, "Three and four make $7$ in all.").is_correct()


def test_rouge_l_is_f_measure_of_common_words():
    assert compute_rouge_l("Johnny Mercer", "written by Johnny Mercer") == pytest.approx(2 / 3)
    assert compute_rouge_l("A", "A") == 1


def test_custom_pattern_extracts_its_group():
    verdict = get_verdict(Markers(pattern=r"=> (\d+)"), SUM_QUESTION, "3 + 4 => 7")
    assert (verdict.extracted, verdict.span, verdict.is_correct()) == ("7", (9, 10), True)


def test_catastrophic_backtracking_is_undecided():
    assert get_verdict(Markers(pattern=r"(a|aa)+$"), SUM_QUESTION, "a" * 80 + "!").reason is Reason.UNDECIDED


@pytest.mark.parametrize(
    "fields",
    [
        {"presets": ("nope",)},
        {"pattern": "("},
        {"pattern": "(?a)(?u)x"},
        {"pattern": "(a{9999}){9999}"},
        {"pattern": r"\\{200000}"},
        {"pattern": "(?x)a{200 000}"},
        {"pattern": "(?x)a{200#\n000}"},
    ],
)
def test_invalid_markers_are_rejected(fields):
    with pytest.raises(RecountError):
        Markers(**fields)


def test_preset_with_highest_parse_rate_is_selected():
    outputs = {"one": ["\\boxed{1}"] * 9 + ["The answer is 2"], "two": ["\\boxed{1}"] * 3 + ["Answer: 2"] * 7}
    assert choose_markers(outputs) == Markers(("boxed",))


def test_models_with_different_formats_select_both_presets():
    assert choose_markers({"one": ["So\nA: 1"] * 6, "two": ["#### 1"] * 5}) == Markers(("a-colon", "hashes"))


def test_whole_output_is_selected_if_no_preset_is_common():
    assert choose_markers({"one": ["Paris"] * 19 + ["The answer is Rome."]}) == Markers()


def test_pattern_timeout_without_cpu_use_is_retried(monkeypatch):
    class PreemptedPattern:
        def finditer(self, *arguments, timeout, concurrent):
            if timeout < 4 * PATTERN_CPU_LIMIT_SECONDS:
                raise TimeoutError
            return pattern.finditer(*arguments)

    pattern = _COMPILED_PRESETS["hashes"]
    monkeypatch.setitem(_COMPILED_PRESETS, "hashes", PreemptedPattern())
    assert Markers(("hashes",)).find_span("#### 7") == (5, 6)


@pytest.mark.parametrize(
    ("first", "second", "expected_by_output"),
    [
        (Markers(("hashes",)), RESULT_PATTERN, {"#### 1": "1", "Result: 2": "2", "3": None}),
        (Markers(("hashes",)), Markers(("boxed",)), {"#### 1": "1", r"\boxed{2}": "2"}),
        (Markers(), RESULT_PATTERN, {"so\n1": "so\n1", "Result: 2": "2", "So. Result: 3": "3", " ": None}),
        (RESULT_PATTERN, Markers(), {"1": "1", "Result: 2": "2", "So. Result: 3": "3"}),
        (Markers(), Markers(("hashes",)), {"1": "1", "#### 2": "2"}),
        (
            Markers(pattern=r"(?i)sum (\d+)"),
            RESULT_PATTERN,
            {"SUM 1": "1", "Result: 2": "2", "RESULT: 3": None},
        ),
    ],
)
def test_merged_markers_parse_both_formats(first, second, expected_by_output):
    merged = merge_markers(first, second)
    spans = {output: merged.find_span(output) for output in expected_by_output}
    assert {output: span and output[slice(*span)] for output, span in spans.items()} == expected_by_output
