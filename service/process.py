"""Process setup shared by the commands and the workers: limits, stack size and exit."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Literal, NoReturn

import ir.core.operation
from analysis.interface.options import OptionError
from ir.core.diagnostics import InternalError, replace_unprintable
from ir.core.limits import DEFAULT_LIMITS, Limits
from service import __version__

# Parsing, bufferizing and printing recurse over nested regions, and compiled code does so on the C
# stack. Linux lets a running process grow its stack to 128 MiB.
_FRAMES_PER_LEVEL = 24
_STACK_BYTES_PER_LEVEL = 24 << 10
_MAX_NESTING_LIMIT = 4096
_UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}

BUILD: Literal["plain", "compiled"] = (
    "plain" if ir.core.operation.__file__.endswith(".py") else "compiled"
)


class UserError(Exception):
    """An error outside the program text, such as an invalid flag or an unreadable file."""


class OutputTooLarge(UserError):
    """The printed IR exceeds ONESHOT_MAX_OUTPUT_BYTES, as when a long attribute is
    repeated often.
    """


class AlreadyReported(Exception):
    """Terminates a command that has already printed its diagnostics."""


def format_version(command: str) -> str:
    note = ", which is slower than the compiled one" if BUILD == "plain" else ""
    return f"{command} {__version__} ({BUILD} build{note})"


def parse_byte_size(text: str) -> int | None:
    """Parse `text` as a byte count, such as `4096` or `512MiB`. Return None if it is invalid."""
    unit = _UNITS.get(text[-3:])
    digits = text[:-3].strip() if unit else text
    return int(digits) * (unit or 1) if digits.isdecimal() and len(digits) < 20 else None


def _read_environment_limit(variable: str, default: int, maximum: int = 1 << 60) -> int:
    value = parse_byte_size(os.environ.get(variable, str(default)))
    if value is None or not 0 < value <= maximum:
        bound = f"from 1 to {maximum}" if maximum < 1 << 60 else "above 0"
        raise UserError(f"{variable} must be a number {bound}")
    return value


def read_environment_limits() -> Limits:
    # Compiled code recurses on the C stack, whose size only Linux lets a process raise.
    has_fixed_stack = BUILD == "compiled" and sys.platform != "linux"
    nesting_limit = DEFAULT_LIMITS.max_nesting if has_fixed_stack else _MAX_NESTING_LIMIT
    return Limits(
        max_ops=_read_environment_limit("ONESHOT_MAX_OPS", DEFAULT_LIMITS.max_ops),
        max_nesting=_read_environment_limit(
            "ONESHOT_MAX_NESTING", DEFAULT_LIMITS.max_nesting, nesting_limit
        ),
    )


def get_max_input_bytes() -> int:
    """Return the limit on the decompressed size of an input file."""
    return _read_environment_limit("ONESHOT_MAX_INPUT_BYTES", 2 << 30)


def get_max_output_bytes() -> int:
    return _read_environment_limit("ONESHOT_MAX_OUTPUT_BYTES", 2 << 30)


def prepare_for_jobs() -> Limits:
    """Size the stack for the nesting limit, disable the garbage collector, and return
    the limits.
    """
    limits = read_environment_limits()
    gc.disable()
    sys.setrecursionlimit(4000 + _FRAMES_PER_LEVEL * limits.max_nesting)
    _raise_stack_limit(limits.max_nesting)
    return limits


def _raise_stack_limit(max_nesting: int) -> bool:
    """Raise the stack limit to fit `max_nesting` on Linux. Return whether it had to be raised."""
    if sys.platform == "linux":
        import resource  # noqa: PLC0415 (does not exist on Windows)

        stack_bytes = (2 << 20) + _STACK_BYTES_PER_LEVEL * max_nesting
        soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
        if hard != resource.RLIM_INFINITY:
            stack_bytes = min(stack_bytes, hard)
        if soft != resource.RLIM_INFINITY and soft < stack_bytes:
            resource.setrlimit(resource.RLIMIT_STACK, (stack_bytes, hard))
            return True
    return False


def reserve_standard_streams() -> None:
    """Open the null device for each closed standard stream.

    No file can then be assigned descriptors 0 to 2. Standard input and output are opened with the
    opposite access mode, so that using them still fails with EBADF. Diagnostics are discarded.
    """
    streams = [("stdin", os.O_WRONLY, "r"), ("stdout", os.O_RDONLY, "w")]
    for name, flags, mode in [*streams, ("stderr", os.O_WRONLY, "w")]:
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, flags)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, open(descriptor, mode, errors="backslashreplace"))


def exit_immediately(status: int) -> NoReturn:
    """Exit with `status`, skipping finalization: freeing the IR takes as long as parsing it."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            pass
    os._exit(status)


def run_command(name: str, command: Callable[[], int], failure: int) -> NoReturn:
    """Run `command` and exit with its result.

    On an expected error, print one line prefixed with `name` and exit with `failure`.
    """
    reserve_standard_streams()
    severity = "error"
    try:
        if _raise_stack_limit(read_environment_limits().max_nesting):
            # CPython reads the limit for its stack overflow checks only at start-up.
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        status = command()
        sys.stdout.flush()
        exit_immediately(status)
    except AlreadyReported:
        exit_immediately(failure)
    except (UserError, OptionError) as error:
        message = str(error)
    except InternalError as error:
        severity, message = "internal error", str(error)
    except MemoryError:
        message = "out of memory"
    except RecursionError:
        message = "the input is nested too deeply; ONESHOT_MAX_NESTING sets the limit"
    except KeyboardInterrupt:
        os._exit(130)
    except BrokenPipeError:
        os._exit(141)  # As if killed by SIGPIPE, like any filter in front of `head`.
    except OSError as error:  # Such as a standard stream that is closed, or on a full disk.
        message = str(error)
    try:
        print(f"{name}: {severity}: {replace_unprintable(message)}", file=sys.stderr)
    finally:  # Even if standard error cannot be written.
        exit_immediately(failure)
