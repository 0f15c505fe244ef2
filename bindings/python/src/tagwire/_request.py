"""Operations that are under way."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ._calls import Status
from ._errors import Error

if TYPE_CHECKING:
    from . import _core

SLICE = 0.05
"""A loop that waits checks for signals and failures this often, in seconds."""


class Request:
    """An operation that has started. It goes on, and keeps its buffers alive, even if this is dropped."""

    __slots__ = ("_default_timeout", "_started")

    def __init__(self, started: _core.Request, default_timeout: float | None) -> None:
        self._started = started
        self._default_timeout = default_timeout

    def wait(self, timeout: float | None = None) -> Status:
        """Waits for the operation, and returns or raises its result, as often as it is called.

        If timeout seconds pass, or by default the communicator's, the operation is cancelled.
        Ctrl-C ends the wait and leaves the operation going.
        """
        return self._started.wait(self._default_timeout if timeout is None else timeout)

    def test(self, timeout: float = 0) -> bool:
        """Reports whether the operation completes within timeout seconds. It cancels nothing."""
        return self._started.test(timeout)

    def cancel(self) -> None:
        """Cancels the operation, unless it has completed. wait tells which."""
        self._started.cancel()


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"a timeout is None, or seconds from 0 up, and not {timeout!r}")


def deadline_after(timeout: float | None) -> float:
    check_timeout(timeout)
    return math.inf if timeout is None else time.monotonic() + timeout


def next_slice(deadline: float) -> float:
    return min(max(deadline - time.monotonic(), 0), SLICE)


def wait_all(requests: Iterable[Request], timeout: float | None = None) -> list[Status]:
    """Waits for requests of any communicators, like a group in NCCL, and returns their statuses.

    If one fails, the time runs out or Ctrl-C comes, it cancels the rest and raises.
    """
    check_timeout(timeout)
    requests = list(requests)
    try:
        began = time.monotonic()
        for i, request in enumerate(requests):
            limit = request._default_timeout if timeout is None else timeout
            deadline = deadline_after(limit) - (time.monotonic() - began)
            while not request.test(next_slice(deadline)) and time.monotonic() < deadline:
                for later in filter(Request.test, requests[i + 1 :]):
                    later.wait()  # raises if it has failed
            request.wait(0)
    except BaseException:
        cancel_all(requests)
        raise
    return [request.wait() for request in requests]


def cancel_all(requests: list[Request]) -> None:
    """Returns once the requests have let go of their buffers."""
    for request in requests:
        request.cancel()
    for request in requests:
        with suppress(Error):
            request.wait(math.inf)
