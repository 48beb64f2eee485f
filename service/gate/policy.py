"""Combines `[tool.oneshot]` and flags into the options and the budget of each file."""

# pydantic and difflib are slow to import, and most runs need neither.
# ruff: noqa: PLC0415

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from analysis.interface.options import OPTION_SPECS, OptionError
from analysis.interface.soundness_fixes import WarningCode
from ir.core.diagnostics import truncate_text
from service.gate.discovery import Selection
from service.gate.settings import LIMITS, SETTINGS, GateSettings
from service.process import parse_byte_size
from service.project import Project, ProjectFinder, normalize_keys

if TYPE_CHECKING:
    from service.gate.config_validation import BudgetTable
    from service.server.schemas.check import Budget, CostLimits


def parse_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with each limit as an integer, though it may be spelled `4MiB`."""
    parsed = dict(settings)
    for key in LIMITS:
        if settings.get(key) is not None:
            parsed[key] = parse_byte_size(str(settings[key]))
            if parsed[key] is None:
                example = "3" if key == "max_copies" else "4096 or 4MiB"
                raise OptionError(f"`{key.replace('_', '-')}` must be a number such as {example}")
    return parsed


def parse_warning_codes(values: Sequence[str]) -> list[WarningCode]:
    """Return the codes in `values`, each of which may be a comma-separated list."""
    codes = [code for value in values for code in value.replace(",", " ").split()]
    for code in codes:
        if code not in WarningCode:
            from difflib import get_close_matches

            code_text = truncate_text(code, 60)
            nearest = get_close_matches(code_text, list(WarningCode), 1, 0.0)[0]
            raise OptionError(f"unknown warning code `{code_text}`; did you mean `{nearest}`?")
    return list(map(WarningCode, codes))


def _read_gate_settings(project: Project, flags: Mapping[str, Any]) -> GateSettings:
    settings = {key: value for key, value in flags.items() if key in SETTINGS}
    for key, value in parse_limits(project.settings).items():
        if key in SETTINGS and key not in settings:
            if key not in LIMITS:
                from service.gate.config_validation import validate_setting

                validate_setting(key, value)
            settings[key] = value
        elif key not in SETTINGS and key not in OPTION_SPECS:
            from difflib import get_close_matches

            if nearest := get_close_matches(key, SETTINGS, 1, 0.8):
                message = f"unknown setting `{key}`; did you mean `{nearest[0]}`?"
                raise OptionError(message.replace("_", "-"))
    return GateSettings(settings)


def read_ignored_warnings(project: Project, flags: Mapping[str, Any]) -> list[WarningCode]:
    """Return the codes that `ignore-warning` and `fail-on-warning` exempt from a comparison."""
    settings = _read_gate_settings(project, flags)
    codes = parse_warning_codes(settings.ignore_warning)
    return codes if settings.fail_on_warning else list(WarningCode)


def _read_budget_table(entry: Mapping[str, Any], config_path: str) -> BudgetTable:
    from service.gate.config_validation import validate_budget_table

    return validate_budget_table(parse_limits(normalize_keys(entry, config_path)))


def _select_files(table: BudgetTable, root_directory: str) -> Selection | None:
    """Return None if `table` applies to every file."""
    if (patterns := table["files"]) is None:
        return None
    if not patterns:
        raise OptionError("a budget's `files` is empty; leave it out to mean every file")
    files = Selection(root_directory, [patterns] if isinstance(patterns, str) else patterns)
    if files.unmatched:
        raise OptionError(f"a budget is for the files '{files.unmatched[0]}', but none matches")
    return files


class Policy:
    """The gate's settings for the files of one project.

    Paths in `flags` are relative to the current directory.
    """

    def __init__(self, project: Project, flags: Mapping[str, Any]) -> None:
        root = project.root_directory
        self._limit_overrides = {key: flags[key] for key in LIMITS if key in flags}
        self.settings = settings = _read_gate_settings(project, flags)
        self._ignored_warnings = parse_warning_codes(settings.ignore_warning)
        self.options = project.get_options(flags)
        self.models = project.load_models(flags["models"])
        self.baseline_path = settings.baseline
        if settings.baseline is not None and "baseline" not in flags:
            self.baseline_path = os.path.join(root, settings.baseline)
        self.excluded = Selection("" if "exclude" in flags else root, settings.exclude)
        tables = [_read_budget_table(entry, project.config_path) for entry in settings.budgets]
        self._tables = [(_select_files(table, root), table) for table in tables]

    def get_budget(self, path: str) -> Budget:
        settings = self.settings
        # By function pattern; the empty pattern is the whole file.
        limits_by_function: defaultdict[str, Any] = defaultdict(
            lambda: dict.fromkeys(LIMITS) | {"read_only": []}
        )
        limits_by_function[""] |= {key: getattr(settings, key) for key in LIMITS}
        for entry in settings.read_only:
            function, _, argument = entry.rpartition(":")
            limits_by_function[function]["read_only"].append(argument)
        for files, table in self._tables:
            if files is None or path in files:
                limits = limits_by_function[table["function"] or ""]
                limits["read_only"] += table["read_only"]
                limits |= {k: v for k, v in table.items() if k in LIMITS and v is not None}
        file_limits: CostLimits = limits_by_function.pop("") | self._limit_overrides
        return {
            **file_limits,
            "functions": [
                function_limits | {"function": name}
                for name, function_limits in limits_by_function.items()
            ],
            # A baseline accepts the warnings that it records, so its comparison reports the others.
            "fail_on_warning": settings.fail_on_warning and self.baseline_path is None,
            "ignore_warning": self._ignored_warnings,
            "allow_left_on_tensors": settings.allow_left_on_tensors,
        }


class PolicyResolver:
    """Maps each file to the policy of its nearest `pyproject.toml`, as ruff does."""

    def __init__(self, flags: Mapping[str, Any]) -> None:
        self._flags = parse_limits(flags)
        self._finder = ProjectFinder(flags["isolated"])
        self.policies: dict[str, Policy] = {}  # Those resolved so far, by config path.

    def get_policy(self, path: str) -> Policy:
        """Return the policy of the directory that contains `path`."""
        project = self._finder.find_project(os.path.dirname(path))
        if project.config_path not in self.policies:
            try:
                self.policies[project.config_path] = Policy(project, self._flags)
            except OptionError as error:
                if not project.config_path:
                    raise
                raise OptionError(f"{error} (with '{project.config_path}')") from None
        return self.policies[project.config_path]

    def is_excluded(self, path: str, is_explicit: bool) -> bool:
        """Return whether to skip `path`. If `is_explicit`, only `force-exclude` can exclude it.

        The current directory's project can exclude a directory that has a project of its own.
        """
        return any(
            (policy.settings.force_exclude or not is_explicit) and path in policy.excluded
            for policy in map(self.get_policy, ("", path))
        )
