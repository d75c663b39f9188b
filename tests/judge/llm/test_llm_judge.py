import pytest

from judge.errors import RecountError
from judge.llm import LlmJudge
from judge.methods import JudgeSettings, Method, validate_judge_settings
from judge.model_cache import MODEL_CACHE
from judge.types import JudgeInput, Question, Reason, Verdict
from tests.scripted_server import build_completion

QUESTION = Question("Which river flows through Vienna?", ("Danube",))


def get_verdicts(server, *outputs):
    return LlmJudge("grader", server.url)([JudgeInput(QUESTION, output) for output in outputs])


def test_correct_incorrect_and_unparsable_replies_are_distinct(scripted_server):
    grades = {"Donau": "Verdict: correct", "Rhine": "Verdict: incorrect", "Elbe": "Hard to say.", "Po": None}
    scripted_server.reply = lambda prompt: next(grade for word, grade in grades.items() if word in prompt)
    assert get_verdicts(scripted_server, *grades) == [
        Verdict(1.0, Reason.JUDGED),
        Verdict(0.0, Reason.JUDGED),
        Verdict(0.0, Reason.UNDECIDED),
        Verdict(0.0, Reason.UNDECIDED),
    ]


def test_duplicate_and_empty_outputs_send_no_extra_request(scripted_server):
    scripted_server.reply = lambda prompt: "Verdict: correct"
    reasons = [verdict.reason for verdict in get_verdicts(scripted_server, "Donau", " ", "Donau")]
    assert reasons == [Reason.JUDGED, Reason.NO_ANSWER, Reason.JUDGED]
    assert len(scripted_server.prompts) == 1


def test_oversized_prompt_does_not_affect_other_verdicts(scripted_server):
    error_response = 400, "This model's maximum context length is 4096 tokens."
    scripted_server.reply = lambda prompt: error_response if "Rhine" in prompt else "Verdict: correct"
    verdicts = get_verdicts(scripted_server, "Rhine", "Donau")
    assert [verdict.reason for verdict in verdicts] == [Reason.UNDECIDED, Reason.JUDGED]


def test_reply_without_end_is_undecided_even_if_it_ends_in_verdict(scripted_server):
    scripted_server.reply = lambda prompt: build_completion("I could write Verdict: correct", "length")
    assert get_verdicts(scripted_server, "Donau") == [Verdict(0.0, Reason.UNDECIDED)]


def test_version_depends_on_model_and_server_and_omits_url(scripted_server):
    url = scripted_server.url
    versions = {LlmJudge("a", url).version, LlmJudge("b", url).version, LlmJudge("a", f"{url}/2").version}
    assert len(versions) == 3
    assert not any("127.0.0.1" in version for version in versions)


def test_missing_model_error_names_option():
    with pytest.raises(RecountError) as error:
        validate_judge_settings([Method.LLM], JudgeSettings())
    assert [hint.option for hint in error.value.hints] == ["llm_model"]


def test_model_is_cached_until_cache_is_cleared():
    model = MODEL_CACHE.get_or_load("llm", object)
    assert MODEL_CACHE.get_or_load("llm", object) is model
    MODEL_CACHE.clear()
    assert MODEL_CACHE.get_or_load("llm", object) is not model
