"""Judges, which map answers to verdicts. This package does not depend on readers, storage or the UI."""

from judge.telemetry import disable_telemetry

# On import, so that it precedes the import of any dependency. Every other package imports this one first.
disable_telemetry()
