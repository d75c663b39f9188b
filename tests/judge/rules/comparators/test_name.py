import pytest


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("KX-4410", "kx-4410", True),
        ("KX-4410", "KX-4401", False),
        ("KX-4410", "The part is numbered KX-4420 in the list.", False),
        ("KX-4410", "KX4410", None),
        ("KX-4410", "KX-4410-B", None),
        ("3.12.7", "3.12.17", False),
        ("0x1f", "0x001F", True),
        ("C2H6O", "C2H5OH", None),
        ("C2H6O", "ethanol", None),
        ("1960s", "60s", None),
        ("Gustav III", "Gustav IV", False),
        ("Gustav III", "It was built under Gustav II.", False),
        ("Gustav III", "Gustav the Third", None),
        ("Gustav III", "The son of Gustav II, the third of that name", None),
        ("Apollo 12", "Apollo 13", False),
        ("Apollo 12", "Apollo ١٢", True),
        ("Apollo 12", "Apollo ๑๓", False),
        ("North Haven", "South Haven", False),
        ("West Virginia", "Virginia", False),
        ("New Zealand", "Zealand", False),
        ("Lake Geneva", "Geneva", None),
        ("北海", "南海", False),
    ],
)
def test_codes_numerals_and_directions_are_exact(grade_output, reference, output, expected):
    assert grade_output("What is it called?", reference, output) is expected


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("Clara Voss", "Voss", True),
        ("Clara Voss", "Voss designed it.", True),
        ("Clara Voss", "Voss never designed it.", None),
        ("Clara Voss", "Henrik Voss", None),
        ("Clara Voss", "Clara Lindgren", None),
        ("Buzz Aldrin", "Edwin Aldrin", None),
        ("Joseph Stalin", "Iosif Stalin", None),
        ("Babe Ruth", "George Ruth", None),
        ("Clara Voss", "Klara Voss", None),
        ("Clara Voss", "C. Voss", None),
        ("Clara Voss", "Professor Voss", None),
        ("Robert Voss", "Bob Voss", None),
        ("Clara Voss", "Maria Clara Voss", None),
    ],
)
def test_person_names(grade_output, reference, output, expected):
    assert grade_output("Who designed the bridge?", reference, output) is expected


@pytest.mark.parametrize(
    ("question", "reference", "output", "expected"),
    [
        ("What are the three primary colours?", ["red", "green", "blue"], "red", None),
        ("When did the rule change?", "1979/80", "1979", None),
        ("Who won the match?", "Papua Guinea", "Guinea", None),
        ("Who sets the tax?", "Danish Parliament", "Copenhagen Parliament", None),
        ("How far is it?", "Roughly 90 km", "Roughly 91 km", None),
        ("Where in Leeds was the shop?", "Elm Road", "Elm Road, Leeds", True),
        ("Where in Leeds was the shop?", "Elm Road", "Elm Road, Oak Lane", None),
        ("What was the title of the talk?", "Tides and Currents around northern reefs", "Tides", False),
        ("What was the title of the talk?", "Tides: Currents around northern reefs", "Tides", None),
    ],
)
def test_qualified_and_shortened_names(grade_output, question, reference, output, expected):
    assert grade_output(question, reference, output) is expected
