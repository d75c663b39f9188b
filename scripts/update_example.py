"""Records the example's verdicts with the current judges: `python -m scripts.update_example`."""

import json

from leaderboard import run_audit
from leaderboard.audit import Audit
from leaderboard.example import ANSWERS_PATH, METHODS, VERDICTS_PATH
from leaderboard.report.export import serialize_verdict


def score_example() -> Audit:
    return run_audit(ANSWERS_PATH, METHODS, db="sqlite://")


def write_verdicts(audit: Audit) -> None:
    info = audit.info()
    presets = {task: markers.presets for task, markers in info.markers.items()}
    lines: list[dict] = [{"presets": presets, "versions": info.versions}]
    for judged_answer in audit.answers():
        lines.append(
            {
                method: list(serialize_verdict(verdict).values())
                for method, verdict in judged_answer.verdicts.items()
            }
        )
    VERDICTS_PATH.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    write_verdicts(score_example())
