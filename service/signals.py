"""Lets a command clean up before a termination signal ends it."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TERMINATION_SIGNALS: list[int] = [signal.SIGTERM]
if sys.platform != "win32":
    _TERMINATION_SIGNALS.append(signal.SIGHUP)


class _Terminated(BaseException):
    """Raised by a termination signal. Its argument is the signal number."""


@contextmanager
def _handle_signals(numbers: list[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Install `handler` for the duration of the block. An ignored signal stays ignored."""
    previous = {
        number: signal.signal(number, handler)
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous_handler in previous.items():
            signal.signal(number, previous_handler)


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """On SIGTERM or SIGHUP, run the block's `finally` clauses and then die of that signal.

    Python runs no signal handler inside compiled code, so keep long computations out of the
    block. A process forked inside the block exits at once on these signals.
    """
    process_id = os.getpid()

    def raise_terminated(number: int, _frame: object) -> None:
        if os.getpid() != process_id:
            os._exit(128 + number)
        signal.signal(number, signal.SIG_IGN)  # A repeated signal must not interrupt the cleanup.
        raise _Terminated(number)

    try:
        with _handle_signals(_TERMINATION_SIGNALS, raise_terminated):
            yield
    except _Terminated as terminated:
        signal.raise_signal(*terminated.args)
        raise


@contextmanager
def defer_termination() -> Iterator[None]:
    """Deliver SIGTERM, SIGHUP and SIGINT only after the block has finished."""
    pending: list[int] = []
    numbers: list[int] = [*_TERMINATION_SIGNALS, signal.SIGINT]
    try:
        with _handle_signals(numbers, lambda number, _frame: pending.append(number)):
            yield
    finally:
        for number in pending:
            signal.raise_signal(number)
