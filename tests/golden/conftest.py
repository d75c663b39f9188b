from pathlib import Path

import pytest

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")


@pytest.fixture
def assert_golden(pytestconfig):
    """Compare a text with a file in `expected/`, or rewrite that file under --update-golden."""

    def compare_text(filename, actual):
        path = EXPECTED_DIRECTORY / filename
        if pytestconfig.getoption("update_golden"):
            path.write_text(actual, encoding="utf-8")
        assert actual.splitlines() == path.read_text(encoding="utf-8").splitlines()

    return compare_text
