"""The gate's settings, defined once for flags and `[tool.oneshot]`.

Imports only the standard library.
"""

from collections.abc import Mapping, Sequence
from typing import Any


class Setting:
    def __init__(self, default: Any, metavar: str | None, help: str | None) -> None:
        self.default = default
        self.metavar = metavar
        self.help = help  # A setting without it has no flag.


def _define_setting(default: Any, metavar: str | None, help: str | None) -> Any:
    return Setting(default, metavar, help)


class GateSettings:
    """The class attributes are the `Setting`s, and an instance has their values."""

    max_copies: int | None = _define_setting(None, "N", "the most copies in each file")
    max_copy_bytes: int | None = _define_setting(
        None, "N", "the most bytes copied in each file, such as 4MiB"
    )
    max_moved_bytes: int | None = _define_setting(
        None, "N", "the most bytes that copies, transpositions and other layout changes write"
    )
    max_peak_bytes: int | None = _define_setting(
        None, "N", "the most bytes in use at once in each file, on the heap and the stack"
    )
    read_only: Sequence[str] = _define_setting((), "[FUNCTION:]ARG", "must not be written")
    baseline: str | None = _define_setting(
        None, "FILE", "fail on what is worse than this file records"
    )
    exclude: Sequence[str] = _define_setting((), "PATTERN", "skip this when searching directories")
    force_exclude: bool = _define_setting(
        False, None, "apply `exclude` to paths on the command line too"
    )
    fail_on_warning: bool = _define_setting(
        True, None, "fail where MLIR can miscompile; on by default"
    )
    ignore_warning: Sequence[str] = _define_setting(
        (), "CODE", "accept the warnings with this code"
    )
    allow_left_on_tensors: bool = _define_setting(
        False, None, "accept ops on tensors and unknown ops on buffers, which are not measured"
    )
    verify: bool = _define_setting(
        False, None, "also run each program on tensors and on buffers, and compare"
    )
    budgets: Sequence[dict[str, Any]] = _define_setting((), None, None)

    def __init__(self, values: Mapping[str, Any]) -> None:
        for name, setting in SETTINGS.items():
            setattr(self, name, values.get(name, setting.default))


SETTINGS = {name: value for name, value in vars(GateSettings).items() if isinstance(value, Setting)}
LIMITS = tuple(name for name in SETTINGS if name.startswith("max_"))
