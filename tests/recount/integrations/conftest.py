import os
from importlib import import_module

import pytest

from recount import run_audit


@pytest.fixture
def import_extra():
    """Return an importer that skips the test if a package is absent, except in `make test-integrations`."""
    return import_module if os.environ.get("RECOUNT_REQUIRE_INTEGRATIONS") else pytest.importorskip


@pytest.fixture
def audit_log():
    def get_verdicts(path):
        """Return the harness's verdict and that of `hybrid`, by id."""
        return {
            judged.answer.id: (judged.answer.reported, judged.verdicts["hybrid"].is_correct())
            for judged in run_audit(path, ["hybrid"]).answers()
        }

    return get_verdicts
