"""The child process of `symbolic`: reads one JSON request per line and prints each result."""

import faulthandler
import json
import logging
import os
import sys

from math_verify import parse, verify

from judge.rules import ComparisonResult
from judge.rules.formulas import compare_formulas

# Stops a worker whose parent was killed, and so no longer enforces the CPU limit.
ORPHAN_TIMEOUT_SECONDS = 300


def compare_with_math_verify(reference: str, answer: str) -> ComparisonResult:
    expected = parse(f"${reference.replace('$', '')}$", parsing_timeout=None)
    is_equal = verify(expected, parse(answer, parsing_timeout=None), timeout_seconds=None)
    return ComparisonResult.EQUAL if is_equal else ComparisonResult.DIFFERENT


def serve_requests() -> None:
    logging.disable()
    comparisons = {"math_verify": compare_with_math_verify, "compare_formulas": compare_formulas}
    # The grammar and parts of SymPy load on first use, which must not count against a request's CPU limit.
    for compare in comparisons.values():
        compare(r"\frac{\sin x}{2}", r"$\sqrt{x} + 1$")
    print(os.getpid(), flush=True)
    for request in sys.stdin:
        comparison, reference, answer = json.loads(request)
        faulthandler.dump_traceback_later(ORPHAN_TIMEOUT_SECONDS, exit=True)
        result = comparisons[comparison](reference, answer)
        faulthandler.cancel_dump_traceback_later()
        print(result, flush=True)


if __name__ == "__main__":
    serve_requests()
