from dataclasses import replace

import pytest

from db import open_database
from leaderboard.audit import Workspace
from leaderboard.example import store_example
from scripts.update_example import score_example

STALE_MESSAGE = "The judges changed. Update the recorded verdicts: python -m scripts.update_example"
# The encoder's floating-point results differ between processors.
PROBABILITY_TOLERANCE = 0.05


@pytest.mark.slow
def test_recorded_verdicts_match_current_judges():
    recorded_audit, current_audit = store_example(Workspace(open_database())), score_example()
    assert recorded_audit.info().markers == current_audit.info().markers, STALE_MESSAGE
    for recorded, current in zip(recorded_audit.answers(), current_audit.answers(), strict=True):
        for method, verdict in current.verdicts.items():
            probability = pytest.approx(verdict.probability, abs=PROBABILITY_TOLERANCE)
            assert recorded.verdicts[method] == replace(verdict, probability=probability), STALE_MESSAGE
