import os
import socket
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.deployment.checkout import commit_working_tree
from tests.deployment.environments import run_cli_audit
from tests.deployment.stub_hub import StubHub
from tests.recount.dashboard.conftest import answers_path, browser, open_page  # noqa: F401


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    return commit_working_tree(tmp_path_factory.mktemp("checkout"))


@pytest.fixture
def hub():
    with StubHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def unreachable_hub_variables():
    """Yield variables that set `HF_ENDPOINT` to a closed port, without enabling offline mode."""
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{closed_socket.getsockname()[1]}"}


@pytest.fixture(scope="session")
def public_directory():
    """Yield a world-readable temporary directory. pytest's `tmp_path` has mode 0700."""
    with TemporaryDirectory(prefix="recount-smoke-test-") as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


@pytest.fixture(scope="session")
def environments_directory(public_directory):
    return Path(os.environ.get("KEEP_ENVIRONMENTS", public_directory))


@pytest.fixture
def expected_scores(checkout, answers_path, tmp_path):  # noqa: F811
    """Return the scores of a CLI audit of `answers_path` in the development environment."""
    recount_command = [sys.executable, "-m", "recount"]
    return run_cli_audit(recount_command, answers_path, tmp_path / "expected", cwd=checkout)
