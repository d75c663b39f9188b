import os
import subprocess
import sys

import pytest

from judge.telemetry import OPT_OUT_VARIABLES
from tests.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow


def run_python(script, home):
    """Run `script` with `OPT_OUT_VARIABLES` unset and `HOME` set to `home`, and return its stdout."""
    environment = {name: value for name, value in os.environ.items() if name not in OPT_OUT_VARIABLES}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=environment, cwd=REPOSITORY_ROOT, text=True, timeout=300)


def test_onnx_runtime_writes_no_device_id(tmp_path):
    run_python("import judge.encoder.onnx_backend as backend; backend.onnxruntime.SessionOptions()", tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("module", ["recount", "db", "judge", "leaderboard", "training"])
def test_importing_any_package_disables_telemetry_in_child_processes(module, tmp_path):
    child_script = "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    script = f"import {module}, subprocess, sys; subprocess.run([sys.executable, '-c', {child_script!r}])"
    assert run_python(script, tmp_path) == "1\n"


def test_telemetry_is_disabled_in_previously_imported_libraries(tmp_path):
    script = """
import datasets.config, huggingface_hub.constants, leaderboard
print(datasets.config.HF_UPDATE_DOWNLOAD_COUNTS, huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)
"""
    assert run_python(script, tmp_path) == "False True\n"


def test_space_does_not_load_hub_header(monkeypatch):
    from recount.dashboard.layout import build_blocks
    from recount.dashboard.settings import load_settings

    monkeypatch.setenv("SYSTEM", "spaces")
    monkeypatch.setenv("SPACE_ID", "someone/recount")
    assert build_blocks(load_settings()).get_config_file()["space_id"] is None
