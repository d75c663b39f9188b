"""Measures `recount audit` as a subprocess, with an empty database."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from judge.encoder import EncoderJudge
from judge.encoder.checkpoints import find_checkpoint, find_tier_source
from judge.types import JudgeInput, Question

POLL_INTERVAL_SECONDS = 0.25
WARM_UP_INPUT = JudgeInput(Question("What is half of 1?", ("\\frac{1}{2}",)), "Half of 1 is $\\boxed{0.5}$.")


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    # The summed RSS of the command and its worker processes.
    peak_bytes: int


def load_all_tiers(checkpoint_name: str) -> None:
    """Load each encoder of the checkpoint in this process. That includes its one-time ONNX export."""
    checkpoint = find_checkpoint(checkpoint_name)
    tier_locations = [find_tier_source(checkpoint, tier).location for tier in checkpoint.spec.tiers]
    for location in (checkpoint_name, *tier_locations):
        EncoderJudge(location)([WARM_UP_INPUT])


def measure_audit(
    answers_path: Path, methods: str, checkpoint: str, with_export: bool = False
) -> ResourceUsage:
    """If `with_export` is true, the graph cache starts empty, as in the first audit on a machine."""
    with TemporaryDirectory() as temp_directory, TemporaryFile() as error_log:
        environment = os.environ | ({"RECOUNT_CACHE": temp_directory} if with_export else {})
        command = [sys.executable, "-m", "recount", "audit", str(answers_path), "--methods", methods]
        command += ["--checkpoint", checkpoint, "--db", f"sqlite:///{temp_directory}/recount.db"]
        start_time, peak_bytes = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=error_log, env=environment)
        while process.returncode is None:
            peak_bytes = max(peak_bytes, _get_total_rss(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_INTERVAL_SECONDS)
        seconds = time.perf_counter() - start_time
        if process.returncode:
            error_log.seek(0)
            sys.stderr.buffer.write(error_log.read())
            raise SystemExit(f"The audit of {answers_path} exited with status {process.returncode}.")
    return ResourceUsage(seconds, peak_bytes)


def _get_total_rss(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        return sum(process.memory_info().rss for process in [parent, *parent.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0
