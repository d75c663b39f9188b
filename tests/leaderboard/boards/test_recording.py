import re

import orjson
import pytest

from db import open_database
from judge.methods import Method
from leaderboard.audit import Workspace
from leaderboard.boards import BOARDS, DEFAULT_BOARD, store_board
from leaderboard.boards.recording import (
    OMITTED_TEXT,
    build_recording,
    read_recording,
    store_recording,
    write_recording,
)
from leaderboard.example import store_example
from leaderboard.report.data import collect_report_data
from leaderboard.report.export import WRITERS, build_ranking_records

MAX_FILE_BYTES = 300_000
MAX_EXTRACTED_LENGTH = 15


@pytest.fixture
def workspace():
    return Workspace(open_database())


@pytest.mark.slow
def test_recording_reproduces_ranking_without_texts(workspace, tmp_path):
    original = store_example(workspace)
    write_recording(build_recording(original), tmp_path / "recording.json.gz")
    recording = read_recording(tmp_path / "recording.json.gz")
    restored = store_recording(workspace, recording, "Restored", "source", "note")
    for method, threshold in ((Method.HYBRID, 0.5), (Method.BERT, 0.07), (Method.BERT, 0.99)):
        expected, actual = (
            audit.compare(Method.REGEX, method, None, threshold) for audit in (original, restored)
        )
        assert build_ranking_records(actual) == build_ranking_records(expected)
    content = orjson.dumps(recording).decode()
    texts = {
        text for judged in original.answers() for text in (judged.answer.question.text, judged.answer.output)
    }
    assert not [text for text in texts if " " in text.strip() and text in content]


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
def test_bundled_file_is_small_and_has_no_words(board):
    assert board.path.stat().st_size < MAX_FILE_BYTES
    extracted = {
        text
        for question in read_recording(board.path)["questions"]
        for _, reported_answer, _, verdicts in question["outcomes"]
        for text in (reported_answer, *(verdict[2] for verdict in verdicts.values()))
    } - {None, OMITTED_TEXT}
    assert extracted
    assert not [
        text for text in extracted if len(text) > MAX_EXTRACTED_LENGTH or re.search(r"[^\W\d]{2}", text)
    ]


@pytest.mark.slow
def test_default_board_has_real_shift_and_credited_report(workspace, tmp_path):
    audit = store_board(workspace, DEFAULT_BOARD)
    data = collect_report_data(audit)
    assert not data.diff.warning
    assert next(row for row in data.diff.rows if row.model == data.diff.biggest_mover).significant
    for name, write in WRITERS.items():
        write(audit, data, tmp_path / name)
    report = (tmp_path / "report.html").read_text()
    assert DEFAULT_BOARD.credit in report
    assert "The output is empty" not in report
    assert len((tmp_path / "verdicts.jsonl").read_bytes().splitlines()) == audit.info().answer_count
