"""Settings, startup and upload cleanup."""

import os
import signal
import socket
import subprocess
import sys
from unittest.mock import Mock

import pytest

from judge.errors import RecountError
from recount.dashboard.files import remove_expired_uploads_periodically
from recount.dashboard.settings import load_settings
from tests.paths import REPOSITORY_ROOT
from tests.recount.dashboard.helpers import TIMEOUT_SECONDS, create_http_client


def start_app(temp_directory, **variables):
    variables |= {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_TEMP_DIR": str(temp_directory)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-u", "app.py"], cwd=REPOSITORY_ROOT, env=os.environ | variables, **pipes
    )


@pytest.mark.slow
def test_port_in_use_is_reported_without_traceback(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = start_app(tmp_path, GRADIO_SERVER_PORT=str(listener.getsockname()[1]), GRADIO_NUM_PORTS="1")
        _, stderr = app.communicate(timeout=TIMEOUT_SECONDS)
    assert app.returncode == 1
    assert "recount: Cannot listen on 127.0.0.1. To choose a free port, set GRADIO_SERVER_PORT" in stderr
    assert "Traceback" not in stderr


@pytest.mark.slow
def test_closed_stdout_is_not_reported_as_port_in_use(tmp_path):
    with start_app(tmp_path) as app:
        assert any("Running on" in line for line in app.stdout)
        app.stdout.close()
        app.send_signal(signal.SIGTERM)
        assert "Cannot listen" not in app.stderr.read()


@pytest.mark.parametrize("text", ["250,000", "-1", ""])
def test_invalid_limit_error_names_variable(monkeypatch, text):
    monkeypatch.setenv("RECOUNT_MAX_STORED_ANSWERS", text)
    with pytest.raises(RecountError, match="RECOUNT_MAX_STORED_ANSWERS must be"):
        load_settings()


def test_arguments_override_or_extend_environment(monkeypatch):
    variables = {"CHECKPOINTS": "b, c,", "LLM_MODEL": "old", "LLM_URL": "url", "TRUST_REMOTE_CODE": "yes"}
    for name, value in variables.items():
        monkeypatch.setenv(f"RECOUNT_{name}", value)
    settings = load_settings("0.0.0.0", checkpoints=["a"], llm_model="new", llm_url=None)
    assert (settings.checkpoints, settings.llm_model, settings.llm_url) == (("a", "b", "c"), "new", "url")
    assert (settings.shared, settings.trust_remote_code) == (True, False)


def test_expired_uploads_are_removed_while_idle(tmp_path):
    expired_directory, recent_directory = (
        tmp_path / "uploads" / "owner" / name for name in ("expired", "recent")
    )
    for directory in (expired_directory, recent_directory):
        directory.mkdir(parents=True)
    os.utime(expired_directory, (0, 0))
    remove_expired_uploads_periodically(tmp_path, Mock(wait=Mock(side_effect=[False, True])))
    assert (expired_directory.exists(), recent_directory.exists()) == (False, True)


@pytest.mark.slow
def test_uploads_of_killed_server_are_removed_on_restart(start_server):
    server = start_server()
    with create_http_client(server) as client:
        client.post("/gradio_api/upload", files={"files": b"{}"})
    assert server.list_upload_names()
    server.restart(signal.SIGKILL)
    assert not server.list_upload_names()
