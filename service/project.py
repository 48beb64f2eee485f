"""Finds and reads the `[tool.oneshot]` table that applies to a file."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from analysis.interface.options import DEFAULTS, OPTION_SPECS, BufferizationOptions, parse_options
from ir.reader.decoding import DecodingError, decode_source
from service.cli.files import read_bytes, read_models
from service.process import UserError

# Part of every name that resembles "oneshot". A file without it need not be parsed.
_NAME_FRAGMENT = r"hot|one[\W_]*[sh]"


class Project:
    def __init__(self, config_path: str, settings: dict[str, Any]) -> None:
        self.config_path = config_path  # Empty if no `pyproject.toml` applies.
        self.settings = settings  # Keys in snake_case.

    @property
    def root_directory(self) -> str:
        """The directory that paths in `settings` are relative to."""
        return os.path.dirname(self.config_path)

    def get_options(
        self, flags: Mapping[str, Any], base: BufferizationOptions = DEFAULTS
    ) -> BufferizationOptions:
        """Return the project's bufferization options, overridden by `flags`."""
        settings = self.settings
        if settings:
            from service.gate.settings import SETTINGS  # noqa: PLC0415 (start-up counts)

            settings = {k: v for k, v in settings.items() if k != "models" and k not in SETTINGS}
        return parse_options(settings | {k: v for k, v in flags.items() if k in OPTION_SPECS}, base)

    def load_models(self, flag_paths: list[str] | None) -> Mapping[str, Any] | None:
        """Return the project's `models` declarations, extended or overridden by `flag_paths`."""
        setting = self.settings.get("models", [])
        paths = [setting] if isinstance(setting, str) else setting
        if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
            raise UserError(
                f"`models` in '{self.config_path}' must be the path of a file, or a list of paths"
            )
        project_paths = [os.path.join(self.root_directory, path) for path in paths]
        return read_models(flag_paths or [], project_paths)


class ProjectFinder:
    """Reads each `pyproject.toml` once. If `isolated`, reads none."""

    def __init__(self, isolated: bool) -> None:
        self._isolated = isolated
        self._projects: dict[str, Project | None] = {}  # By the directory of the config file.

    def find_project(self, directory: str) -> Project:
        """Return the project nearest to `directory`, or else to the current directory."""
        if self._isolated:
            return Project("", {})
        for start in (directory, os.curdir):
            for ancestor in iterate_ancestors(os.path.abspath(start)):
                if ancestor not in self._projects:
                    path = os.path.join(ancestor, "pyproject.toml")
                    self._projects[ancestor] = _read_project(path) if os.path.isfile(path) else None
                if (project := self._projects[ancestor]) is not None:
                    return project
        return Project("", {})


def iterate_ancestors(directory: str) -> Iterator[str]:
    """Yield `directory`, and then each directory that contains it."""
    yield directory
    while (parent := os.path.dirname(directory)) != directory:
        yield (directory := parent)


def normalize_keys(table: Mapping[str, Any], config_path: str) -> dict[str, Any]:
    """Return `table` with its keys in snake_case."""
    normalized: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) in normalized:
            raise UserError(f"`{key}` is set twice in '{config_path}', with `-` and with `_`")
        normalized[name] = value
    return normalized


def _read_project(path: str) -> Project | None:
    """Return None if the file has no `[tool.oneshot]` table."""
    try:
        text = decode_source(read_bytes(path), path).text
    except DecodingError as error:
        raise UserError(f"cannot read '{path}': {error}") from None
    if not re.search(_NAME_FRAGMENT, text.lower()):
        return None
    import tomllib  # noqa: PLC0415 (slow to import, rarely needed)

    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if "oneshot" not in _remove_punctuation(text):
            return None  # Such as a project template.
        raise UserError(f"cannot read '{path}': {error}") from None
    if (name := _find_misspelled_table(document)) is not None:
        raise UserError(f"unknown table `[{name}]` in '{path}'; did you mean `[tool.oneshot]`?")
    tools = document.get("tool")
    table = tools.get("oneshot") if isinstance(tools, dict) else None
    if table is None:
        return None
    if not isinstance(table, dict):
        raise UserError(f"`tool.oneshot` in '{path}' must be a table")
    return Project(path, normalize_keys(table, path))


def _find_misspelled_table(document: dict[str, Any]) -> str | None:
    """Return the name of a table that resembles `tool.oneshot`, whose budgets would be ignored."""
    for outer, tables in document.items():
        if isinstance(tables, dict):
            if _resembles(outer.rpartition(".")[2], "oneshot"):
                return outer
            if not _resembles(outer, "tool"):
                continue
            for inner in tables:
                if (outer, inner) != ("tool", "oneshot") and _resembles(inner, "oneshot"):
                    return f"{outer}.{inner}"
    return None


def _resembles(name: str, expected: str) -> bool:
    """Return whether `name` starts with `expected`, or is one typing error away from it.

    Case and punctuation are ignored.
    """
    letters = _remove_punctuation(name)
    return letters.startswith(expected) or not _get_deletions(letters).isdisjoint(
        _get_deletions(expected)
    )


def _remove_punctuation(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _get_deletions(word: str) -> set[str]:
    """Return `word`, and each string that lacks one of its characters."""
    return {word[:index] + word[index + 1 :] for index in range(len(word) + 1)}
