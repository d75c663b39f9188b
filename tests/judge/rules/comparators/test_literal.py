import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.rules.comparators.literal import parse_literal

CODE_QUESTION = "def g(x):\n    ...\nassert g(7) == ??"
values = st.recursive(
    st.integers() | st.booleans() | st.none() | st.text("aB ,.", max_size=5),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text("ab"), children, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("'Tern'", "'Tern'", True),
        ("'Tern'", '"Tern"', True),
        ("'Tern'", "Tern", True),
        ("'Tern'", "tern", False),
        ("'Tern'", "Terns", False),
        ("'Tern.'", "Tern", False),
        ("'Tern'", "Tern.", False),
        ("'  x'", "  x", True),
        ("'  x'", "' x'", False),
        ("'a\\nb'", "a\nb", True),
        ("''", "", True),
        ("''", "' '", False),
        ("''", "an empty string", None),
        ("'Tern'", "It returns the string Tern", None),
        ("['p', 'q']", '["p","q"]', True),
        ("['p', 'q']", "['q', 'p']", False),
        ("['p', 'q']", "('p', 'q')", False),
        ("['p', 'q']", "[p, q]", None),
        ("['p q']", "['p', 'q']", False),
        ("[4, 4]", "['4', '4']", False),
        ("[[4], 5]", "[4, 5]", False),
        ("[4]", "4", False),
        ("4", "[4]", False),
        ("4", "four", True),
        ("{'k': 1, 'm': 2}", "{'m': 2, 'k': 1}", True),
        ("{'k': 1, 'm': 2}", "{'k': 2, 'm': 1}", False),
        ("[True, None]", "[true, null]", True),
        ("(1, 2)", "assert g(7) == (1, 2)", True),
    ],
)
def test_code_result_must_be_identical(grade_output, reference, answer, expected):
    assert grade_output(CODE_QUESTION, reference, json.dumps({"answer": answer})) is expected


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("List the pairs as JSON.", "[['a', 'b'], ['c']]", True),
        ("List the pairs as JSON.", '[["c"], ["b", "a"]]', None),
        ("List the pairs as JSON, in any order.", '[["c"], ["b", "a"]]', True),
        ("List the pairs as JSON, in alphabetical order.", '[["c"], ["b", "a"]]', False),
        ("List the pairs as JSON.", '[["a"], ["b", "c"]]', False),
        ("Give a list of moves that opens the gate.", "No", False),
    ],
)
def test_data_order_matters_only_if_requested(grade_output, question, answer, expected):
    assert grade_output(question, '[["a", "b"], ["c"]]', f"<answer>{answer}</answer>") is expected


@settings(derandomize=True, max_examples=50)
@given(values)
def test_python_and_json_spellings_round_trip(value):
    assert parse_literal(repr(value)) == parse_literal(json.dumps(value)) == [value]


@pytest.mark.parametrize(
    "text", ["[" * 2000 + "]" * 2000, "-" * 4000 + "1", "{[]: 1}", "1" * 4900, "'\0", "print(1)"], ids=len
)
def test_invalid_or_oversized_literal_has_no_value(text):
    assert parse_literal(text) == []
