import os
import subprocess
import sys
from pathlib import Path

import pytest

from judge.encoder import onnx_backend
from judge.encoder.checkpoints import Checkpoint, ModelSource
from judge.encoder.layouts import InputSpec, Layout
from judge.staging import create_staging_directory
from tests.paths import REPOSITORY_ROOT


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOUNT_CACHE", str(tmp_path))
    monkeypatch.setattr(
        onnx_backend, "_export_in_subprocess", lambda _, directory: directory.mkdir(parents=True)
    )
    return tmp_path / "encoders"


def request_graph(location, digit, version=2):
    checkpoint = Checkpoint(
        location, InputSpec(Layout.EVIDENCE), ModelSource(location, None, digit, Path()), None
    )
    return onnx_backend.get_graph_directory(checkpoint, f"{digit * 16}-onnx{version}")


def test_retrained_checkpoint_evicts_only_its_previous_graph(cache_directory):
    request_graph("mine", "a")
    other_graph = request_graph("other", "b")
    current_graph = request_graph("mine", "c")
    assert set(cache_directory.iterdir()) == {other_graph, current_graph}


def test_outdated_and_unused_graphs_are_evicted(cache_directory):
    request_graph("outdated", "a", version=1)
    os.utime(request_graph("unused", "b") / onnx_backend.ORIGIN_FILE, (0, 0))
    (unrelated_directory := cache_directory / "notes").mkdir()
    current_graph = request_graph("mine", "c")
    assert set(cache_directory.iterdir()) == {unrelated_directory, current_graph}


def test_killed_export_is_removed_and_active_export_is_retained(cache_directory):
    current_graph = request_graph("mine", "a")
    script = f"""
import os, pathlib, judge.staging
with judge.staging.create_staging_directory(pathlib.Path({str(cache_directory)!r})) as staging:
    (staging / "model.onnx").touch()
    os._exit(9)
"""
    with create_staging_directory(cache_directory) as active_staging_directory:
        assert subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY_ROOT, timeout=60).returncode == 9
        request_graph("mine", "a")
        assert set(cache_directory.glob("*/")) == {active_staging_directory, current_graph}
    assert list(cache_directory.iterdir()) == [current_graph]
