"""The entry points of `oneshot` and `oneshot-opt`.

`ir`, `analysis` and `service` are common package names. This module has a unique one, so it is
found even if PYTHONPATH holds a user's own `service`, and can put the installed packages first.
"""

import os
import sys
from importlib import machinery  # Importing a name from `machinery` would import `warnings`.

_PACKAGE_NAMES = ("ir", "analysis", "service")


def _is_shadowing(entry: str) -> bool:
    """Return whether the `sys.path` entry holds another module with one of our package names."""
    if not any(machinery.PathFinder.find_spec(name, [entry]) for name in _PACKAGE_NAMES):
        return False
    return os.path.realpath(entry) != os.path.realpath(os.path.dirname(__file__))


def _reorder_import_path() -> None:
    """Move shadowing entries to the end of `sys.path`, which worker processes inherit."""
    sys.path.sort(key=_is_shadowing)


def run_oneshot() -> None:
    _reorder_import_path()
    from service.cli.commands import main  # noqa: PLC0415 (needs the reordered path)

    main()


def run_oneshot_opt() -> None:
    _reorder_import_path()
    from service.cli.opt import main  # noqa: PLC0415 (needs the reordered path)

    main()
