"""Runs one function in a forked process, while the command continues on another core."""

import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn


@contextmanager
def start_forked_call[T](function: Callable[[], T]) -> Iterator[Callable[[], T | None]]:
    """Start `function` in a child process, and yield a function that waits for its result.

    The result must be data that `marshal` accepts. It is None if there is no second core, or if
    the child cannot start or fails. The child ends with the block, or with this process.
    """
    if sys.platform != "linux" or (os.process_cpu_count() or 1) < 2:
        yield lambda: None
        return
    result_reader, result_writer = os.pipe()
    parent_reader, parent_writer = os.pipe()  # Closing `parent_writer` ends the child.
    process_id = -1
    with suppress(OSError):  # Such as a limit on the number of processes.
        process_id = os.fork()
    if process_id == 0:
        os.close(parent_writer)
        os.close(result_reader)
        _run_child(function, result_writer, parent_reader)
    os.close(result_writer)
    os.close(parent_reader)
    with open(result_reader, "rb") as results:

        def wait_for_result() -> T | None:
            try:
                result: T = marshal.loads(results.read())
            except EOFError:
                return None
            return result

        try:
            yield wait_for_result
        finally:
            os.close(parent_writer)
            if process_id > 0:
                with suppress(ChildProcessError):  # If SIGCHLD is ignored.
                    os.waitpid(process_id, 0)


def _run_child(function: Callable[[], Any], result_writer: int, parent_reader: int) -> NoReturn:
    try:
        _exit_on_close(parent_reader)
        with open(result_writer, "wb") as results:
            results.write(marshal.dumps(function()))
    finally:
        os._exit(0)  # After any failure, the parent does the work itself and reports the error.


def _exit_on_close(descriptor: int) -> None:
    """Let SIGIO end this process once the other end of the pipe `descriptor` is closed.

    Python runs no signal handler or thread while compiled code runs.
    """
    import fcntl  # noqa: PLC0415 (does not exist on Windows)
    import signal  # noqa: PLC0415 (keeps start-up fast)

    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        os.read(descriptor, 1)  # This returns only if the pipe was closed already.
        os._exit(0)
