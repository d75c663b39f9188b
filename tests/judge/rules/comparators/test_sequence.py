import pytest

from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import JudgeInput, Question

RANKING = "Rank the three oldest.\nA. Rome\nB. Paris\nC. Athens\nD. Berlin\nE. Oslo"
SORT = "Sort these alphabetically: wren owl kite crow"
ROUTE = "Give the shortest path as a sequence of directions."
TOWNS = "Which three towns does the line serve?"


@pytest.mark.parametrize(
    ("question", "reference", "answer", "expected"),
    [
        ("Close the brackets: [ (", ") ]", ")]", True),
        ("Close the brackets: [ (", ") ]", "] )", False),
        ("Close the brackets: [ (", ") ]", "[ ( ) ]", None),
        ("Rotate the grid.", "1 2\n3 4", "```\n1 2\n3 4\n```", True),
        ("Rotate the grid.", "1 2\n3 4", "[[1, 2], [3, 4.0]]", True),
        ("Rotate the grid.", "1 2\n3 4", "1 3\n2 4", False),
        ("Rotate the grid.", "1 2 3\n4 5 6", "1 2\n3 4\n5 6", False),
        ("Average the rows.", "1.33 2.5 4", "1.333 2.5 4", None),
        (SORT, "crow kite owl wren", "crow, kite, owl and wren", True),
        (SORT, "crow kite owl wren", "crow owl kite wren", False),
        (SORT, "crow kite owl wren", "crow kite wren", False),
        (SORT, "crow kite owl wren", "crow kite awl wren", False),
        (SORT, "crow kite owl wren", "1. crow 2. kite 3. owl 4. wren", None),
        ("Judge each claim.", "no, yes", "yes, no", False),
        ("Judge each claim.", "no, yes", "false, true", None),
        ("Give a letter for each part.", "C, A, C", "C, A, C", True),
        ("Give a letter for each part.", "C, A, C", "A, C, C", False),
        ("Give the letters in order.", "C, A, B", "A, B, C", False),
        ("Decrypt this text: IPU UFB", "HOT TEA", "hot tea", True),
        ("Decrypt this text: IPU UFB", "HOT TEA", "HOT SEA", False),
        ("Decrypt this text: IPU UFB", "HOT TEA", "it reads hot tea", None),
        ("Who was the first to decode the tablets?", "Ventris", "An architect", None),
        ("Decode the metaphor.", "time is short", "life is brief", None),
        ("Is the following string a palindrome?", "yes", "true", True),
        ("Reverse the word: dog", "god", "g-o-d", None),
        ("Find all roots.", "1 2 3", "3, 2, 1", None),
        ("Which sign fits?", "≥", ">=", None),
        ("Which three are largest?", "USA, Peru and Chad", "United States, Peru and Chad", None),
        ("Give an example of a monotreme.", "the duck billed platypus", "a spiny anteater", None),
        ("Answer the sub-questions.", "AC, BC, ABD", "C, BC, ABD", False),
        ("Answer the sub-questions.", "AC, BC, ABD", "CA, BC, ABD", None),
        (RANKING, "CAB", "CAB", True),
        (RANKING, "CAB", "C, A, B", True),
        (RANKING, "CAB", "ABC", False),
        (RANKING, "CAB", "B, A, C", False),
        (ROUTE, "up up left", "up left up up left", False),
        (TOWNS, "Ashby, Corwen and Deal", "Deal, Ashby, Corwen", True),
        (TOWNS, "Ashby, Corwen and Deal", "Ashby, Corwen and Filey", None),
        (f"{TOWNS} Ashby, Corwen, Deal, Filey", "Ashby, Corwen and Deal", "Ashby, Corwen and Filey", False),
        ("Name the three states.", "Belgium, Netherlands, Luxembourg", "Belgium, Holland, Luxembourg", None),
        (TOWNS, "Ashby, Corwen and Deal", "Ashby and Corwen", False),
        (TOWNS, "Ashby, Corwen and Deal", "Ashby, Korwen and Deal", None),
        ("Name a town on the line.", "Ashby, Corwen and Deal", "Ashby and Corwen", None),
        ("Rank the towns by size.", "Ashby, Corwen, Deal", "Deal, Ashby, Corwen", False),
    ],
)
def test_sequences_and_sets(grade_output, question, reference, answer, expected):
    assert grade_output(question, reference, f"<answer>{answer}</answer>") is expected


@pytest.mark.parametrize(
    ("question", "reference", "answer"),
    [("Rotate the grid.", "1 2\n3 4", "1 2\n3 4"), (TOWNS, "Ashby, Corwen and Deal", "Ashby\nCorwen\nDeal")],
)
def test_answer_may_continue_after_its_first_line(grade_output, question, reference, answer):
    assert grade_output(question, reference, f"Final answer: {answer}") is not False


@pytest.mark.parametrize(
    ("question", "reference", "answer"),
    [
        (ROUTE, "up up left", "left up up"),
        ("Complete the word ladder.", "LASS,LAST,LOST,POST", "LASS,PASS,PAST,POST"),
        ("Give a list of moves that fills the jug.", '["fill A", "pour A"]', '["fill B", "pour B"]'),
        ("Give the shortest sequence of presses.\nA: Add 3\nB: Double", "A → B → B", "B → A → B"),
    ],
)
@pytest.mark.parametrize("template", ["<answer>{}</answer>", "```\n{}\n```"])
def test_other_plan_is_an_uncertain_mismatch(question, reference, answer, template):
    judge_input = JudgeInput(Question(question, (reference,)), template.format(answer))
    verdict = grade_with_rules(parse_output(judge_input))
    assert (verdict.is_correct(), verdict.uncertain) == (False, True)


def test_symbol_grid_without_a_cue(grade_output):
    grid = "○●○○\n○○●○\n○○○●\n●○○○"
    assert grade_output("Complete the grid.", grid, f"The grid:\n{grid[::-1]}") is False
    assert grade_output("Complete the grid.", grid, f"The grid:\n{grid}") is None
