"""Builds the difference between the copies, layout changes and warnings of two programs."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, cast, final

from analysis.report.changes.matching import CopySet, find_unmatched, get_size, match_copies

if TYPE_CHECKING:
    from analysis.report.schema import (
        BufferCost,
        Diff,
        Finding,
        LayoutFinding,
        MiscompileWarning,
        Regression,
        Report,
        ResizedFinding,
        UnknownFactor,
    )


@final
class Measurement:
    """The report on one program, with its copies prepared for matching."""

    def __init__(
        self,
        report: Report,
        copy_set: CopySet,
        tensor_functions: set[str | None],
        function_totals: dict[str | None, dict[str, int]],
    ) -> None:
        self.report = report
        self.copy_set = copy_set
        self.tensor_functions = tensor_functions  # Those with a tensor; None is the top level.
        self.function_totals = function_totals  # From `BufferStatistics.build_function_totals`.
        self.factor_digests: list[str] = []  # Of the report's `unknown_factors`.
        # For each of the report's `unmeasured_ops`: its name, types and execution count.
        self.unmeasured_keys: list[str] = []
        self.release_ir: Callable[[], None] | None = None  # Frees the measured program.


def compare_measurements(
    old: Measurement, new: Measurement, ignored_warnings: Collection[str] = ()
) -> Diff:
    """Return the copies that `new` adds to, removes from and resizes in `old`.

    An added warning whose code is in `ignored_warnings` is listed, but is no regression.
    """
    old_indices = match_copies(old.copy_set, new.copy_set)
    old_copies, new_copies = old.report["copies"], new.report["copies"]
    added = [index for index, old_index in enumerate(old_indices) if old_index < 0]
    resized = [
        index
        for index, old_index in enumerate(old_indices)
        if old_index >= 0 and get_size(old_copies[old_index]) != get_size(new_copies[index])
    ]
    common_functions = _get_function_names(old.report) & _get_function_names(new.report)
    added_warnings = _find_added_warnings(old.report, new.report, common_functions)
    regressions = _find_cost_regressions(old.report, new.report)
    if any(warning["code"] not in ignored_warnings for warning in added_warnings):
        regressions.append("warnings")
    return {
        "regressed": bool(regressions),
        "regressions": regressions,
        "added": create_copy_findings(new.report, added),
        "removed": create_copy_findings(old.report, find_unmatched(old.copy_set, old_indices)),
        "changed": [
            _add_old_size(finding, old_copies[old_indices[finding["copies"][0]]])
            for finding in create_copy_findings(new.report, resized)
        ],
        "grown_layout_findings": _find_grown_layouts(old.report, new.report, common_functions),
        "added_warnings": added_warnings,
        "changed_factors": _select_added(
            new.report["unknown_factors"], new.factor_digests, old.factor_digests
        )
        or find_replaced_factors(
            new.report, new.factor_digests, old.factor_digests, _count_moves(old.report)
        ),
        "added_unmeasured_ops": _select_added(
            new.report["unmeasured_ops"], new.unmeasured_keys, old.unmeasured_keys
        ),
        "old_summary": old.report["summary"],
        "new_summary": new.report["summary"],
    }


def find_replaced_factors(
    report: Report, digests: list[str], old_digests: list[str], old_move_count: int
) -> list[UnknownFactor]:
    """Return the first dynamic cost of `report`, if an exact formula may have replaced a factor.

    The coefficients of the old cost were only a bound, so equal ones may be a regression. A factor
    is taken to have gone with its op if there are fewer moves than `old_move_count`.
    """
    if set(old_digests) <= set(digests) or _count_moves(report) < old_move_count:
        return []
    moves: list[BufferCost | LayoutFinding] = [*report["copies"], *report["layout_findings"]]
    for move in moves:
        if move["formula"] is not None:
            line, column, function = move["line"], move["column"], move["function"]
            return [{"kind": "replaced", "function": function, "line": line, "column": column}]
    return []


def _count_moves(report: Report) -> int:
    """Return the number of ops that copy or change a layout."""
    return len(report["copies"]) + sum([entry["count"] for entry in report["layout_findings"]])


def _find_cost_regressions(old: Report, new: Report) -> list[Regression]:
    regressions: list[Regression] = []
    if len(new["copies"]) > len(old["copies"]):
        regressions.append("copies")
    if can_exceed(_sum_sizes(new["copies"]), _sum_sizes(old["copies"])):
        regressions.append("bytes_copied")
    if can_exceed(_sum_moved_sizes(new), _sum_moved_sizes(old)):
        regressions.append("bytes_moved")
    return regressions


def _find_added_warnings(old: Report, new: Report, functions: set[str]) -> list[MiscompileWarning]:
    old_groups = _group_entries(old["warnings"], functions)
    return [
        warning
        for key, group in _group_entries(new["warnings"], functions).items()
        if len(group) > len(old_groups.get(key, []))
        for warning in group
    ]


def _select_added[Entry](entries: list[Entry], keys: list[str], old_keys: list[str]) -> list[Entry]:
    """Return those of `entries` whose element of `keys` occurs more often than in `old_keys`."""
    added = Counter(keys) - Counter(old_keys)
    return [entries[index] for index, key in enumerate(keys) if key in added]


def _find_grown_layouts(old: Report, new: Report, functions: set[str]) -> list[LayoutFinding]:
    old_groups = _group_entries(old["layout_findings"], functions)
    return [
        finding
        for key, group in _group_entries(new["layout_findings"], functions).items()
        if can_exceed(_sum_sizes(group), _sum_sizes(old_groups.get(key, [])))
        for finding in group
    ]


def _get_function_names(report: Report) -> set[str]:
    return {function["name"] for function in report["functions"]}


def _group_entries[Entry: (LayoutFinding, MiscompileWarning)](
    entries: list[Entry], functions: set[str]
) -> dict[tuple[str | None, str], list[Entry]]:
    """Group `entries` by function and code.

    The functions that are not in `functions` count as one, so that renaming is no change.
    """
    groups: dict[tuple[str | None, str], list[Entry]] = {}
    for entry in entries:
        function = entry["function"] if entry["function"] in functions else None
        groups.setdefault((function, entry["code"]), []).append(entry)
    return groups


def can_exceed(new_size: Sequence[int], old_size: Sequence[int]) -> bool:
    """Return whether the polynomial `new_size` exceeds `old_size` for some run-time values.

    Both list their coefficients from the constant term upward. A decrease in one term offsets an
    increase in a term of lower degree, since every run-time factor is at least 1.
    """
    growth = 0
    for new, old in reversed(list(zip_longest(new_size, old_size, fillvalue=0))):
        growth += new - old
        if growth > 0:
            return True
    return False


def create_copy_findings(report: Report, indices: list[int]) -> list[Finding]:
    """Return one finding for each of the copies of `report` at `indices`, the costliest first."""
    ranks = {index: _get_rank(report["copies"][index]) for index in indices}
    return [
        _create_copy_finding(report, index)
        for index in sorted(indices, key=ranks.__getitem__, reverse=True)
    ]


def _get_rank(copy: BufferCost) -> tuple[int, tuple[int, ...]]:
    size = get_size(copy)
    return len(size), size[::-1]


def _create_copy_finding(report: Report, index: int) -> Finding:
    copy = report["copies"][index]
    finding = report["findings"][copy["finding"]]
    if finding["count"] == 1:
        return finding
    # The fields that a copy and a finding share, such as the labels, are taken from the copy.
    fields: dict[str, object] = {key: copy.get(key, value) for key, value in finding.items()}
    fields.update({"count": 1, "copies": [index], "notes": [], "fixes": finding["fixes"]})
    return cast("Finding", fields)


def _add_old_size(finding: Finding, old: BufferCost) -> ResizedFinding:
    return {
        **finding,
        "old_bytes": old["bytes"],
        "old_formula": old["formula"],
        "old_line": old["line"],
        "old_column": old["column"],
    }


def _sum_moved_sizes(report: Report) -> list[int]:
    return _sum_sizes([*report["copies"], *report["layout_findings"]])


def _sum_sizes(entries: Sequence[BufferCost | LayoutFinding]) -> list[int]:
    total: list[int] = []
    for entry in entries:
        for degree, coefficient in enumerate(get_size(entry)):
            if degree == len(total):
                total.append(0)
            total[degree] += coefficient
    return total
