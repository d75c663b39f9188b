import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.paths import REPOSITORY_ROOT

pytest_plugins = ["tests.database_fixtures", "tests.llm_server", "tests.scripted_server"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--update-golden", action="store_true", help="rewrite the files in tests/golden/expected"
    )


@pytest.fixture(autouse=True)
def isolated_data_directory(tmp_path, monkeypatch):
    """Set `RECOUNT_HOME` to a temporary directory, so that no test opens the user's database."""
    monkeypatch.setenv("RECOUNT_HOME", str(tmp_path / "recount-home"))
    monkeypatch.delenv("RECOUNT_DB", raising=False)


@pytest.fixture(scope="session")
def public_data():
    directory = Path(os.environ.get("RECOUNT_DATA", REPOSITORY_ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("The public data directory is absent; set RECOUNT_DATA to use it.")
    return directory
