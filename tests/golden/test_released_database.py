"""`released/` contains a database written by commit 61132d8, and that commit's exports of it.

Its `reported` values and labels are arbitrary, and its `llm` verdicts and ratings come from a stub server.
"""

import csv
import gzip
import json
import re
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from db import open_database
from judge.encoder.checkpoints import find_checkpoint
from judge.llm import LlmJudge
from judge.methods import JudgeSettings
from leaderboard.audit import Workspace
from recount import cli
from recount.bias.config import build_study_config, resolve_models
from recount.bias.dataset import read_items
from recount.bias.export import write_study
from recount.bias.store import StudyStore

RELEASED_DIRECTORY = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED_DIRECTORY / "audit.json").read_text())


@pytest.fixture
def database_path(tmp_path):
    return shutil.copy(RELEASED_DIRECTORY / "recount.db", tmp_path)


@pytest.fixture
def database(database_path):
    with closing(open_database(database_path)) as released_database:
        yield released_database


@pytest.fixture
def audit(database):
    workspace = Workspace(database)
    [info] = workspace.list_audits()
    return workspace.open(info.id)


def read_study_files(directory):
    log_prob_lines = gzip.decompress((directory / "log_probabilities.jsonl.gz").read_bytes()).splitlines()
    return {
        "scores": list(csv.DictReader((directory / "scores.csv").read_text().splitlines())),
        "log_probs": list(map(json.loads, log_prob_lines)),
        "summary": json.loads(gzip.decompress((directory / "summary.json.gz").read_bytes())),
    }


def assert_superset(actual, expected):
    """Compare JSON values, allowing additional keys in the objects of `actual`."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_superset(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_superset(*pair)
    else:
        assert actual == expected


def test_audit_settings_and_label_sources_are_preserved(audit):
    info = audit.info()
    assert (info.name, info.status, info.versions) == (EXPECTED["name"], "finished", EXPECTED["versions"])
    assert info.settings == JudgeSettings(*EXPECTED["settings"])
    assert {task: markers.describe() for task, markers in info.markers.items()} == EXPECTED["markers"]
    assert Counter(audit.table()["label_source"].dropna()) == EXPECTED["label_sources"]


def test_audit_verdicts_and_labels_are_preserved(audit, database_path, tmp_path):
    assert cli.main(["show", audit.id, "--out", str(tmp_path), "--db", database_path]) == 0
    assert cli.main(["labels", audit.id, str(tmp_path / "labels.jsonl"), "--db", database_path]) == 0
    # `uncertain` was added after the release.
    verdicts = re.sub(rb',"uncertain":(true|false)', b"", (tmp_path / "verdicts.jsonl").read_bytes())
    assert verdicts == (RELEASED_DIRECTORY / "verdicts.jsonl").read_bytes()
    assert (tmp_path / "labels.jsonl").read_bytes() == (RELEASED_DIRECTORY / "labels.jsonl").read_bytes()


def test_llm_verdicts_are_not_expired():
    assert LlmJudge("stand-in", EXPECTED["server_url"]).version == EXPECTED["versions"]["llm"]["trivia"]


def test_checkpoint_fingerprint_is_unchanged(tmp_path):
    files = {
        "recount.json": '{"layout": "evidence", "max_length": 192, "temperature": 1.3863}',
        "adapter_config.json": '{"base_model_name_or_path": "cross-encoder/ms-marco-MiniLM-L6-v2"}',
        "adapter_model.safetensors": "The fingerprint hashes the weights without parsing them.",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    # Computed by commit 61132d8 from the same files.
    assert find_checkpoint(str(tmp_path)).fingerprint == "2f1202fa34df24c4"


def test_study_ratings_and_summary_are_preserved(database, tmp_path):
    study_store = StudyStore(database)
    [info] = study_store.list_studies()
    study = study_store.open_study(info.id)
    shutil.copytree(RELEASED_DIRECTORY, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db"))
    write_study(tmp_path, study.load_summary(), study.load_log_probs(), study.load_document_ids())
    actual, expected = map(read_study_files, (tmp_path, RELEASED_DIRECTORY))
    for aspect in expected["summary"]["aspects"].values():
        assert aspect.pop("best") is None  # Replaced by `recommendation`.
    assert_superset(actual, expected)
    assert "calibrated" in actual["summary"]["aspects"]["coherence"]["chosen"]
    assert all(row["calibrated"] for row in actual["scores"])


def test_same_study_is_reused(database):
    url = EXPECTED["server_url"]
    models = resolve_models(None, "stand-in-large", "stand-in-small", url, url)
    study_config = build_study_config(
        models, ["coherence", "relevance:2"], ["brevity=the text is short"], ["0-4", "1-5"]
    )
    items = read_items(RELEASED_DIRECTORY / "texts.jsonl", [aspect.name for aspect in study_config.aspects])
    assert StudyStore(database).get_or_create_study("texts.jsonl", study_config, items).info.is_finished
