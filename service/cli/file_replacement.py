"""Replaces a file so that a failure or a signal leaves its old contents."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from service.signals import defer_termination, unwind_on_termination


def replace_file(path: str, write_contents: Callable[[BinaryIO], None]) -> None:
    """Make what `write_contents` writes to its argument the contents of `path`."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".oneshot-{os.urandom(6).hex()}.tmp")
    with unwind_on_termination():
        try:
            with open(temporary, "xb") as file:
                can_rename = not os.path.exists(target) or _copy_metadata(target, temporary)
                write_contents(file)
            if can_rename:
                os.replace(temporary, target)
            else:
                _overwrite_in_place(target, temporary)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)


def _copy_metadata(target: str, temporary: str) -> bool:
    """Return whether renaming `temporary` to `target` now keeps its owner and its hard links."""
    old, new = os.stat(target), os.stat(temporary)
    is_owner_kept = True
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        try:
            os.chown(temporary, old.st_uid, old.st_gid)
        except OSError:
            is_owner_kept = False
    os.chmod(temporary, stat.S_IMODE(old.st_mode))
    return is_owner_kept and old.st_nlink == 1


def _overwrite_in_place(target: str, temporary: str) -> None:
    from shutil import copyfileobj  # noqa: PLC0415 (slow to import, rarely needed)

    old_size = os.path.getsize(target)
    with defer_termination(), open(temporary, "rb") as source:
        # Grow the file first, so that a full disk fails before any old byte is overwritten.
        try:
            with open(target, "ab") as destination:
                source.seek(old_size)
                copyfileobj(source, destination)
        except OSError:
            os.truncate(target, old_size)
            raise
        with open(target, "r+b") as destination:
            source.seek(0)
            copyfileobj(source, destination)
            destination.truncate()
