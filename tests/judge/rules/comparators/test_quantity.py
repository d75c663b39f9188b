from fractions import Fraction

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.rules.comparators.number_formats import normalize_numbers
from judge.rules.numbers import find_numbers

SALES = "What were sales in USD millions? Use the attached statement."
CHANGE = "What was the change in stock?"
HEIGHT = "740 m (acceptable range: between 730 and 750 m)"


@pytest.mark.parametrize(
    ("question", "reference", "answer", "expected"),
    [
        ("Wie schwer ist der Sack?", "4.5", "4,5", True),
        ("Wie schwer ist der Sack?", "45", "4,5", False),
        ("Wie schwer ist der Sack?", "21300", "21.300", True),
        ("What is the mass?", "21300", "21.300", None),
        ("Determine mass in grams.", "1500", "1.500", None),
        ("Determine mass in grams.", "1500", "1.600", False),
        ("Wie hoch ist der Preis?", "1.500", "1500", None),
        ("What is the energy?", "4.8 eV", "4.73 eV", None),
        ("What is the energy?", "4.8 eV", "4.4 eV", False),
        ("What is the rate?", "3.5e-08", r"3.6 \times 10^{-8}", None),
        ("What is the period?", "0.31", "0.314", None),
        ("What is the period?", "0.31", "0.32", False),
        ("What is the payment?", "$690", "$689.92", None),
        ("How many are left?", "690", "689.92", False),
        ("Find the decrease in volume.", "-0.25", "0.25", None),
        ("How many firms?", "211", r"\boxed{211} (or \boxed{210} if rounded down)", None),
        ("What share was sold?", "0.658", "Acres sold: 40.\nShare: 65.8%", None),
        ("What is the mass?", "4.5", "4,5", True),
        ("What is the cost?", "1250000", "12,50,000", True),
        ("What is the cost?", "300000", "3 lakh", True),
        ("What is the cost?", "2400000000", "$2.4B", True),
        ("共有多少人？", "120050000", "1亿2005万", True),
        ("共有多少人？", "25000000", "2千500万", True),
        ("共有多少人？", "35", "35万", False),
        ("كم الوزن؟", "7.5", "٧٫٥", True),
        ("What is the area?", "912 km2", "912", True),
        (SALES, "6150", "$6,150 million", True),
        (SALES, "6150", "$6.15 billion", True),
        (SALES, "6150", "$6,150.3 million", True),
        (SALES, "6150", "$6,151 million", None),
        (SALES, "6150", "$6,510 million", False),
        ("What were sales?", "6150", "$6,150 million", None),
        ("What percentage left?", "0.42", "42", None),
        ("Round 0.318842 to three places.", "0.319", "0.31884", False),
        ("Simplify the fraction 12/40.", "3/10", "6/20", False),
        ("What is the probability?", "3/10", "6/20", True),
        (CHANGE, "-30", "a decrease of 30", True),
        (CHANGE, "-30", "(30)", None),
        (CHANGE, "-30", "30", False),
        (CHANGE, "30", "a decrease of 30", False),
        ("By how much did stock fall?", "30", "a decrease of 30", True),
        ("How many seats are there?", "220", "more than 220", False),
        ("How many votes are needed?", "220", "more than 220", None),
        ("When did it open?", "1931", "before 1931", False),
        ("How high is it?", HEIGHT, "748 m", True),
        ("How high is it?", HEIGHT, "751 m", False),
        ("How high is it?", HEIGHT, "0.74 km", True),
        ("How high is it?", HEIGHT, "740 kg", None),
        ("How high is it?", "200 (±5%)", "209", True),
        ("How high is it?", "200 (±5%)", "211", False),
        ("How hot is it?", "90 °C", "90 °C (194 °F)", None),
    ],
)
def test_final_answers(grade_output, question, reference, answer, expected):
    assert grade_output(question, reference, f"Final answer: {answer}") is expected


@pytest.mark.parametrize(
    ("question", "reference", "output", "expected"),
    [
        (SALES, "6150", "The firm sold goods for $6.15 billion that year.", None),
        (SALES, "6150", "The firm sold goods for $7.15 billion that year.", False),
        ("How high is it?", HEIGHT, "A hill, which people often mix up with one of 740 m.", None),
        ("How many seats?", "48", "It has a total of48 seats in 6 rows.", None),
        (CHANGE, "-30", "Stock fell by 30 over the year.", None),
        (CHANGE, "30", "Stock fell by 30 over the year.", False),
        ("全书共分为多少卷？", "4", "全书共分四卷，于1920年完成。", None),
        ("全书共分为多少卷？", "50", "全书共分五十卷，于1920年完成。", None),
        ("全书共分为多少卷？", "4", "全书共分六卷，于1920年完成。", False),
        ("Kolik medailí získala?", "4", "V roce 2004 získala čtyři medaile.", None),
        ("How many plants in all?", "8", "Tomatoes: 5 plants. Cucumbers: 3 plants.", None),
        ("Does it converge at 5?", "1.0", "Yes, it converges at 5.", None),
        ("What is the ratio?", "0.83", "We divide.\nRounded to two decimal places, it is 0.83.", True),
        ("What is the ratio?", "0.83", "We divide.\nSo it is about 0.83, rounded to two places.", True),
        ("Сколько всего мест?", "4200", "В зале 4 200 мест.", None),
    ],
)
def test_prose_is_incorrect_only_without_the_value(grade_output, question, reference, output, expected):
    assert grade_output(question, reference, output) is expected


@settings(derandomize=True, max_examples=50)
@given(st.integers(0, 10**11), st.sampled_from(["en", "hi", "de_CH", "de", "fr", "ru", "pt"]))
def test_locale_formats_round_trip(cents, locale):
    text = format_decimal(f"{cents // 100}.{cents % 100:02}", locale=locale)
    normalized = normalize_numbers(text, has_decimal_comma=locale not in ("en", "hi", "de_CH"))
    assert [number.value for number in find_numbers(normalized)] == [Fraction(cents, 100)]
