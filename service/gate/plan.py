"""Decides what one run of the gate checks: the files, their settings and their baselines."""

import os
from collections.abc import Mapping
from typing import Any

from analysis.driver.request import CompileRequest, parse_request
from ir.core.diagnostics import Source
from service.cli.files import read_bytes
from service.gate.checker import CheckTask
from service.gate.discovery import (
    STANDARD_INPUT,
    canonicalize_path,
    discover_files,
    get_checkout_path,
)
from service.gate.policy import Policy, PolicyResolver
from service.gate.results import FileResult
from service.gate.violations import create_violation
from service.process import UserError


class BaselineUsage:
    def __init__(self, path: str, may_be_new: bool) -> None:
        from service.gate.baseline import Baseline  # noqa: PLC0415 (imports pydantic)

        self.baseline = Baseline(path, may_be_new)
        self.files: list[str] = []  # The paths compared with `baseline`.
        self.missing_files: dict[str, str] = {}  # Paths, by the baseline's key.


class CheckPlan:
    def __init__(self, paths: list[str], flags: Mapping[str, Any], is_updating: bool) -> None:
        self._is_updating = is_updating
        self._usages: dict[str, BaselineUsage] = {}  # By the baseline's real path.
        resolver = PolicyResolver(flags)
        found = discover_files(paths, resolver.is_excluded)
        self._failures = found.failures
        self.tasks = [self._create_task(path, resolver.get_policy(path)) for path in found.files]
        for directory in found.directories:  # Finds projects that contain no program.
            resolver.get_policy(os.path.join(directory, ""))
        for policy in resolver.policies.values():
            # Validate the models once, not for each file.
            parse_request(CompileRequest(Source(""), policy.options, policy.models))
            # Load the baseline even if no file uses it, to report its missing files.
            if policy.baseline_path is not None and os.path.exists(policy.baseline_path):
                self._get_usage(policy.baseline_path)
        if is_updating and self.tasks and not self._usages:
            raise UserError("`--update-baseline` needs `--baseline FILE`")
        if self._usages:
            # A path that `force-exclude` skips was not searched.
            self._find_missing_files([p for p in paths if not resolver.is_excluded(p, True)])

    def _find_missing_files(self, searched_paths: list[str]) -> None:
        from service.gate.search_scope import SearchScope  # noqa: PLC0415 (imports pathlib)

        scope = SearchScope(searched_paths)
        for usage in self._usages.values():
            usage.missing_files = usage.baseline.find_missing_files(usage.files, scope)

    @property
    def baseline_usages(self) -> list[BaselineUsage]:
        return [usage for usage in self._usages.values() if usage.files or usage.missing_files]

    def add_discovery_failures(self, checked: list[FileResult]) -> list[FileResult]:
        """Return `checked` with the paths that could not be checked, one result for each path."""
        failures = list(self._failures.items())
        compared_usages = [] if self._is_updating else self.baseline_usages
        for usage in compared_usages:
            message = (
                f"the baseline '{usage.baseline.path}' records this file, but it was not compared "
                "with it; `--update-baseline` drops the record"
            )
            violation = create_violation("missing-file", message)
            failures += [
                (str(get_checkout_path(p)), violation) for p in usage.missing_files.values()
            ]
        results = {canonicalize_path(result.path): result for result in checked}
        for path, violation in failures:
            result = results.setdefault(canonicalize_path(path), FileResult(path, []))
            result.violations.append(violation)
        return sorted(results.values(), key=lambda result: result.path)

    def _get_usage(self, baseline_path: str) -> BaselineUsage:
        key = os.path.realpath(baseline_path)
        if key not in self._usages:
            self._usages[key] = BaselineUsage(baseline_path, self._is_updating)
        return self._usages[key]

    def _create_task(self, path: str, policy: Policy) -> CheckTask:
        recorded = None
        if policy.baseline_path is not None:
            usage = self._get_usage(policy.baseline_path)
            usage.files.append(path)
            recorded = usage.baseline.get_record(path)
        return CheckTask(
            path=path,
            contents=read_bytes(path) if path == STANDARD_INPUT else None,
            options=policy.options._asdict(),
            models=policy.models,
            budget=policy.get_budget(path),
            verify=policy.settings.verify,
            fail_on_warning=policy.settings.fail_on_warning,
            has_baseline=policy.baseline_path is not None,
            recorded=recorded,
        )
