"""Concurrent requests: a sliding window of calls, and a limit that adapts to the server's capacity."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from queue import SimpleQueue
from threading import Condition, Thread
from typing import Any

from judge.errors import JudgeUnavailableError


def iter_concurrent_results[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], max_concurrency: int
) -> Iterator[tuple[Item, Result]]:
    """Yield `(item, function(item))` in order of completion. `items` is read lazily, in the caller's thread.

    After an exception no call starts. The running calls' results are yielded, and then it is raised.
    """
    outcomes: SimpleQueue[tuple[Item, Any, BaseException | None]] = SimpleQueue()

    def call_function(item: Item) -> None:
        try:
            outcomes.put((item, function(item), None))
        except BaseException as error:
            outcomes.put((item, None, error))

    remaining_items, running_count, first_error = iter(items), 0, None
    while True:
        for item in islice(remaining_items, 0 if first_error else max_concurrency - running_count):
            # Unlike an executor's threads, a daemon thread does not delay the exit after an interrupt.
            Thread(target=call_function, args=[item], daemon=True).start()
            running_count += 1
        if not running_count:
            break
        item, result, error = outcomes.get()
        running_count -= 1
        first_error = first_error or error
        if error is None:
            yield item, result
    if first_error:
        raise first_error


def map_concurrently[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], max_concurrency: int
) -> list[Result]:
    """Return `function(item)` for each of `items`, in order."""
    results = iter_concurrent_results(lambda pair: function(pair[1]), enumerate(items), max_concurrency)
    return [result for _, result in sorted(results, key=lambda entry: entry[0][0])]


class AdaptiveLimiter:
    """Limits concurrent requests by additive increase and multiplicative decrease, with a slow start."""

    def __init__(self) -> None:
        # The first request runs alone, so that only it pays for an unsupported parameter or a wrong key.
        self._limit = 1.0
        self._is_slow_start = True
        self._running_count = 0
        self._waiting_count = 0
        self._last_error: JudgeUnavailableError | None = None
        self._condition = Condition()

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        """Wait for a slot. If a running request fails meanwhile, raise its error instead of repeating it."""
        with self._condition:
            previous_error = self._last_error
            self._waiting_count += 1
            self._condition.wait_for(
                lambda: self._running_count + 1 <= self._limit or self._last_error is not previous_error
            )
            self._waiting_count -= 1
            if self._last_error and self._last_error is not previous_error:
                raise JudgeUnavailableError(self._last_error.reason)
            self._running_count += 1
        failure = None
        try:
            yield
        except JudgeUnavailableError as error:
            failure = error
            raise
        finally:
            with self._condition:
                self._running_count -= 1
                if failure:
                    self._last_error = failure
                elif self._waiting_count:
                    self._limit += 1 if self._is_slow_start else 1 / self._limit
                self._condition.notify_all()

    def reduce_limit(self) -> None:
        with self._condition:
            self._limit, self._is_slow_start = max(1.0, self._limit / 2), False
