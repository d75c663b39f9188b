import pytest

from judge.rules.choices import Options, parse_leading_labels, parse_options

METALS = Options(("tin", "zinc", "gold", "lead", "iron"))


@pytest.mark.parametrize(
    ("question", "label"),
    [
        ("哪个？\nA．tin\nB．zinc\nC．gold", "B"),
        ("哪个？A、tin B、zinc C、gold", "B选项"),
        ("どれ？\n（Ａ）tin\n（Ｂ）zinc\n（Ｃ）gold", "（Ｂ）"),
        ("どれ？\na\u3000tin\nb\u3000zinc\nc\u3000gold", "ｂ"),
        ("Which?\nⒶ tin\nⒷ zinc\nⒸ gold", "Ⓑ"),
        ("どれ？\nア．tin\nイ．zinc\nウ．gold", "イ"),
        ("どれ？\n１．tin\n２．zinc\n３．gold", "２"),
        ("무엇?\n① tin ② zinc ③ gold", "②"),
        ("무엇?\n① tin ② zinc ③ gold", "2"),
        ("Какой?\nА) tin\nБ) zinc\nВ) gold", "вариант Б"),
        ("อะไร\nก. tin\nข. zinc\nค. gold", "ข."),
        ("কোনটি?\n(ক) tin\n(খ) zinc\n(গ) gold", "(খ)"),
        ("أي؟\nأ) tin\nب) zinc\nج) gold", "ب"),
    ],
)
def test_labels_in_any_script_are_parsed(question, label):
    options = parse_options(question)
    assert options.texts == ("tin", "zinc", "gold")
    assert parse_leading_labels(label, options) == ({1}, "")


def test_label_may_follow_unspaced_text():
    assert parse_options("哪个？\nA．锡B．锌C．金").texts == ("锡", "锌", "金")


@pytest.mark.parametrize(
    "text",
    [
        "ACD",
        "DAC",
        "D A C",
        "D, A and C",
        "A、C、D",
        "A，C和D",
        "ＡＣＤ",
        "C, D und A",
        "A, C y D",
        "(A)(C)(D)",
    ],
)
def test_selection_has_any_order_and_spelling(text):
    assert parse_leading_labels(text, METALS) == ({0, 2, 3}, "")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("DNA", METALS),
        ("DAD", METALS),
        ("EDCBA", METALS),
        ("CAD", Options(("CAD", "USD", "EUR", "GBP", "JPY"))),
        ("YES", Options(("",) * 26)),
        ("Až později", METALS),
        ("A y z", METALS),
        ("В этом случае", Options(("tin", "zinc", "gold"), alphabet="АБВГДЕ")),
        # The Latin letter looks like the third Cyrillic label, but has the index of the second.
        ("B", Options(("tin", "zinc", "gold"), alphabet="АБВГДЕ")),
        ("①②", Options(("①②", "①③", "②③"))),
    ],
)
def test_word_or_ordering_selects_nothing(text, options):
    assert not parse_leading_labels(text, options)[0]
