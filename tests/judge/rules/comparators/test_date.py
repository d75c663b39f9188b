import datetime

import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

QUESTION = "When did the ferry stop running?"


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("7 April 1962", "Apr. 7th, 1962", True),
        ("7 April 1962", "On Saturday, the 7th of April 1962.", True),
        ("7 April 1962", "1962-04-07", True),
        ("7 April 1962", "1962年4月7日", True),
        ("7 April 1962", "7. dubna 1962", True),
        ("7 April 1962", "17 April 1962", False),
        ("7 April 1962", "It stopped on May 7, 1962.", False),
        ("7 April 1962", "It stopped in 1962. The pier closed on 3 June 1970.", None),
        ("7 April 1962", "It stopped in April 1962. The pier closed on April 9, 1962.", None),
        ("7 April 1962", "April 1962", None),
        ("7 April 1962", "It stopped on 6-8 April 1962.", None),
        ("7 April 1962", "Not 7 April 1962", None),
        ("7 April 1962", "04/07/1962", None),
        ("27 April 1962", "04/27/1962", True),
        ("April 1962", "7 April 1962", True),
        ("April 1962", "August 1962", False),
        ("April 1962", "Spring of that year", None),
        ("04/07/1962", "04/07/1962", True),
        ("04/07/1962", "07/04/1962", None),
    ],
)
def test_dates_are_compared_at_reference_granularity(grade_output, reference, output, expected):
    assert grade_output(QUESTION, reference, output) is expected


def test_question_may_state_the_field_order(grade_output):
    assert grade_output("Give it as DD/MM/YYYY.", "04/07/1962", "4 July 1962") is True
    assert grade_output("Give it as DD/MM/YYYY.", "04/07/1962", "07/04/1962") is False


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.dates(datetime.date(1200, 1, 1), datetime.date(2100, 1, 1)),
    st.sampled_from(["en", "de", "fr", "es", "pt", "pl", "ru", "ja", "ko"]),
    st.integers(0, 2),
)
def test_localized_date_equals_only_itself(grade_output, date, locale, day_offset):
    output = format_date(date + datetime.timedelta(day_offset), "long", locale)
    assert grade_output(QUESTION, date.isoformat(), output) is (day_offset == 0)
