"""Finds the programs that the paths of a command line refer to."""

# glob and pathlib are slow to import, and a list of files needs neither.
# ruff: noqa: PLC0415

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from service.cli.files import strip_compression_extension
from service.gate.violations import create_violation
from service.project import iterate_ancestors

if TYPE_CHECKING:
    from pathlib import Path

    from service.server.schemas.check import Violation

STANDARD_INPUT = "-"

# Called with a path and whether the command line names it explicitly.
type ExclusionPredicate = Callable[[str, bool], bool]


def _expand_pattern(pattern: str, root_directory: str = "") -> list[str]:
    """Return the paths that match `pattern`. An existing path is never treated as a glob."""
    if os.path.lexists(os.path.join(root_directory, pattern)):
        return [os.path.join(root_directory, pattern)]
    from glob import glob

    matches = glob(pattern, root_dir=root_directory or None, recursive=True)
    return [os.path.join(root_directory, match) for match in sorted(matches)]


def resolve_path(path: str) -> str:
    """Return `path` without links or `..`. A symbolic link to a file keeps its own name."""
    if path == STANDARD_INPUT:
        return path
    if os.path.isdir(path):
        return os.path.realpath(path)
    directory, name = os.path.split(path.rstrip(os.sep))
    return os.path.normpath(os.path.join(os.path.realpath(directory), name))


def canonicalize_path(path: str) -> str:
    """Return one spelling for `path`, also on a platform whose file names ignore case."""
    return os.path.normcase(resolve_path(path))


def get_checkout_path(path: str) -> Path:
    """Return `path` relative to the current directory, which CI systems treat as the
    checkout root.
    """
    from pathlib import Path

    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute


class Selection:
    """The files that `patterns` match, and everything under the directories that they match."""

    def __init__(self, root_directory: str, patterns: Iterable[str]) -> None:
        matches = {pattern: _expand_pattern(pattern, root_directory) for pattern in patterns}
        self.unmatched = [pattern for pattern, paths in matches.items() if not paths]
        self._paths = {canonicalize_path(path) for paths in matches.values() for path in paths}

    def __contains__(self, path: str) -> bool:
        if not self._paths:
            return False
        return not self._paths.isdisjoint(iterate_ancestors(canonicalize_path(path)))


class DiscoveryResult:
    def __init__(
        self, files: list[str], failures: dict[str, Violation], directories: list[str]
    ) -> None:
        self.files = files
        self.failures = failures  # By path.
        self.directories = directories  # The directories that were searched.


def discover_files(paths: list[str], is_excluded: ExclusionPredicate) -> DiscoveryResult:
    """Find each file once. A file that `paths` names explicitly may have any extension."""
    files: dict[str, str] = {}
    failures: dict[str, Violation] = {}
    directories: list[str] = []
    for path in paths:
        is_literal = os.path.lexists(path)
        if is_literal and path != STANDARD_INPUT and is_excluded(path, True):
            continue
        matched_files: list[str] = []
        for match in [path] if path == STANDARD_INPUT else _expand_pattern(path):
            if os.path.isdir(match) and match != STANDARD_INPUT:
                matched_files += _walk_directory(match, is_excluded, failures, directories)
            elif match == path or not is_excluded(match, False):
                matched_files.append(match)
        if not is_literal and path != STANDARD_INPUT:
            for directory in _get_listed_directories(path):
                if not os.access(directory, os.R_OK | os.X_OK) and not is_excluded(
                    directory, False
                ):
                    message = "cannot list it: Permission denied"
                    failures[directory] = create_violation("unreadable", message)
        if not matched_files and path not in failures:
            reason = "contains no .mlir file" if os.path.isdir(path) else "matches no file"
            failures[path] = create_violation("no-files", f"this path {reason}")
        for file in matched_files:
            name = file.removeprefix(f".{os.sep}")
            files.setdefault(canonicalize_path(file), file if name == STANDARD_INPUT else name)
    return DiscoveryResult(list(files.values()), failures, directories)


def _get_listed_directories(pattern: str) -> Iterator[str]:
    """Yield the directories that `pattern` must list. `glob` silently skips an unreadable one."""
    from glob import glob, has_magic
    from pathlib import Path

    parts = Path(pattern).parts
    for index, part in enumerate(parts):
        if has_magic(part):
            parent = os.path.join(".", *parts[: index + (part == "**")], "")
            yield from map(os.path.normpath, glob(parent, recursive=True))


def _walk_directory(
    top: str,
    is_excluded: ExclusionPredicate,
    failures: dict[str, Violation],
    directories: list[str],
) -> Iterator[str]:
    """Yield the programs under `top`. Add to `failures`, and to the searched `directories`."""

    def record_error(error: OSError) -> None:
        message = f"cannot list it: {error.strerror}"
        failures[error.filename] = create_violation("unreadable", message)

    visited: set[str] = set()
    for directory, subdirectories, names in os.walk(top, onerror=record_error, followlinks=True):
        if (real_path := os.path.realpath(directory)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        directories.append(directory)
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if not name.startswith(".") and not is_excluded(os.path.join(directory, name), False)
        )
        for name in sorted(names):
            path = os.path.join(directory, name)
            is_program = strip_compression_extension(name).lower().endswith(".mlir")
            if is_program and not is_excluded(path, False):
                yield path
