import pytest

from db import open_database
from leaderboard.audit import Workspace
from leaderboard.audit.inspection import find_aggregation_choices, find_matching_tasks
from leaderboard.readers import ReadOptions
from leaderboard.readers.records import RecordReader


@pytest.fixture
def create_draft():
    workspace = Workspace(open_database())
    return lambda rows: workspace.create_draft(RecordReader(rows, ReadOptions()))


def build_rows(task, operator):
    return [
        {"model": "m", "task": task, "id": index, "question": f"{index} {operator} 0?"}
        | {"reference": str(index), "output": "1", "level": f"l{index % 2}", "split": "test"}
        for index in range(4)
    ]


def test_tasks_are_matched_by_questions_and_not_by_ids(create_draft):
    target = create_draft(build_rows("sums", "plus") + build_rows("differences", "minus"))
    draft = create_draft(build_rows("addition", "plus") + build_rows("xor", "xor"))
    assert find_matching_tasks(draft, target) == {"addition": "sums"}


def test_choices_omit_constant_columns(create_draft):
    rows = [row | {"output": ["1", "2", "3"]} for row in build_rows("sums", "plus")]
    assert find_aggregation_choices(create_draft(rows)) == (3, ("level",))
