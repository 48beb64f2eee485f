"""Decides whether a command line covers a file that a baseline records."""

import os
from glob import has_magic
from pathlib import Path

from service.cli.files import strip_compression_extension
from service.gate.discovery import STANDARD_INPUT, Selection, resolve_path


class SearchScope:
    """The paths that a command line's directories and patterns cover, even if they do not exist."""

    def __init__(self, paths: list[str]) -> None:
        self._directories = Selection("", [path for path in paths if path != STANDARD_INPUT])
        self._patterns: list[tuple[Path, Path]] = []  # The literal prefix, and the remainder.
        for path in paths:
            parts = Path(path).parts
            if has_magic(path) and not os.path.lexists(path):
                index = next(index for index, part in enumerate(parts) if has_magic(part))
                self._patterns.append((Path(*parts[:index]).resolve(), Path(*parts[index:])))

    def __contains__(self, path: str) -> bool:
        canonical = Path(resolve_path(path))
        for prefix, pattern in self._patterns:
            if canonical.is_relative_to(prefix):
                relative = Path(strip_compression_extension(str(canonical.relative_to(prefix))))
                candidates = [canonical.relative_to(prefix), relative, *relative.parents[:-1]]
                if any(candidate.full_match(pattern) for candidate in candidates):
                    return True
        return path in self._directories
