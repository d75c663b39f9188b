import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from judge.encoder.layouts import InputSpec, Layout, build_input
from judge.encoder.tokens import InputTokenizer
from judge.errors import JudgeUnavailableError
from judge.types import JudgeInput, Question

SUM_QUESTION = Question("What is 2 + 2?", ("4",))
RESERVED_TOKENS = ["<|reference|>", "<|REFERENCE|>", "<|refe\u200brence|>", "<|candidate|>", "[SEP]", "[CLS]"]


@pytest.fixture(scope="module")
def hf_tokenizer(eurobert):
    return AutoTokenizer.from_pretrained(eurobert)


@pytest.fixture(scope="module")
def tokenizers(hf_tokenizer):
    return {layout: InputTokenizer(hf_tokenizer.backend_tokenizer.to_str(), layout, 128) for layout in Layout}


@pytest.mark.parametrize(
    ("layout", "question", "expected"),
    [
        (Layout.PAPER, SUM_QUESTION, "<|question|>What is 2 + 2?<|candidate|>out<|reference|>4"),
        (Layout.PAPER_NO_QUESTION, SUM_QUESTION, "<|candidate|>out<|reference|>4"),
        (
            Layout.PAPER,
            Question("Largest?", ("B",), choices=("Mars", "Jupiter")),
            "<|question|>Largest?\n\nA) Mars\nB) Jupiter<|candidate|>out<|reference|>B) Jupiter",
        ),
        (
            Layout.PAPER,
            Question("Largest?\nA) Mars\nB) Jupiter", ("B",)),
            "<|question|>Largest?\nA) Mars\nB) Jupiter<|candidate|>out<|reference|>B) Jupiter",
        ),
        (
            Layout.PAPER,
            Question("Who?", ("Ada", "Lovelace"), context="Ada wrote it."),
            "<|question|>Ada wrote it.\n\nWho?<|candidate|>out<|reference|>Ada or Lovelace",
        ),
    ],
)
def test_paper_layout_is_one_string_with_markers(layout, question, expected):
    assert build_input(layout, JudgeInput(question, "out")).texts == (expected,)


@pytest.mark.slow
def test_paper_token_ids_match_reference_implementation(hf_tokenizer, tokenizers):
    expected = hf_tokenizer("<|question|>What is 2 + 2?<|candidate|>It is 4.<|reference|>4")["input_ids"]
    assert tokenizers[Layout.PAPER](JudgeInput(SUM_QUESTION, "It is 4.")).input_ids == expected


@given(text=st.lists(st.sampled_from([*RESERVED_TOKENS, "<|", "|>", "[", "4", " "]), max_size=4).map("".join))
@pytest.mark.slow
def test_text_cannot_inject_marker_or_special_token(hf_tokenizer, tokenizers, text):
    reserved_ids = set(hf_tokenizer.convert_tokens_to_ids(["[SEP]", "[CLS]", *Layout.PAPER.markers]))
    for tokenizer in tokenizers.values():
        expected = tokenizer(JudgeInput(Question("q ", ("r ",)), "o ")).input_ids
        actual = tokenizer(JudgeInput(Question(f"q {text}", (f"r {text}",)), f"o {text}")).input_ids
        assert list(filter(reserved_ids.__contains__, actual)) == list(
            filter(reserved_ids.__contains__, expected)
        )


@pytest.mark.slow
def test_long_input_is_truncated_from_left_and_flagged(hf_tokenizer, tokenizers):
    tokens = tokenizers[Layout.PAPER](JudgeInput(SUM_QUESTION, "word " * 500 + "four"))
    assert (len(tokens.input_ids), tokens.is_truncated) == (128, True)
    assert hf_tokenizer.convert_ids_to_tokens(tokens.input_ids[-4:]) == [
        "four",
        "<|reference|>",
        "4",
        "[SEP]",
    ]
    assert not tokenizers[Layout.PAPER](JudgeInput(SUM_QUESTION, "four")).is_truncated


@pytest.mark.slow
def test_batch_tokenization_matches_single_tokenization(tokenizers, judge_inputs):
    for tokenizer in tokenizers.values():
        model_inputs = list(map(tokenizer.build_input, judge_inputs))
        assert tokenizer.tokenize_batch(model_inputs) == list(map(tokenizer, judge_inputs))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "{}",
        '{"layout": "other"}',
        '{"layout": "paper", "temperature": 0}',
        '{"layout": "paper", "max_length": "long"}',
        '{"layout": "paper", "maxlength": 90}',
    ],
)
def test_invalid_spec_is_rejected(tmp_path, text):
    (tmp_path / "recount.json").write_text(text)
    with pytest.raises(JudgeUnavailableError, match="not a valid input specification"):
        InputSpec.read(tmp_path / "recount.json")
