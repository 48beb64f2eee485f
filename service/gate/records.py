"""The baseline's file format, and the comparison of a report with a record.

A record has no value names and no lines, so that renaming and moving code change nothing.
"""

import json
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from itertools import zip_longest
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from analysis.driver.request import CompileRequest
from analysis.interface.options import OPTION_SPECS, clear_annotation_options
from analysis.report.changes.comparison import can_exceed, find_replaced_factors
from analysis.report.changes.matching import get_size
from analysis.report.messages import format_count
from analysis.report.schema import (
    BufferCost,
    LayoutFinding,
    MiscompileWarning,
    Report,
    UnknownFactor,
)
from service.gate.budget import create_miscompile_violation
from service.gate.violations import (
    create_copy_violation,
    create_violation,
    group_by_function,
)
from service.server.schemas.check import Amount, Violation


class _StoredModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class CopyCost(_StoredModel):
    count: Amount = 0
    bytes: Amount = 0
    # The coefficients of the terms with one run-time factor, two, and so on: `4 * %n` is [4].
    dynamic_bytes: list[Amount] = []

    @classmethod
    def from_term(cls, coefficient: int, degree: int) -> CopyCost:
        """Return the cost of one copy of `coefficient` bytes times `degree` run-time factors."""
        if degree == 0 or coefficient == 0:
            return cls(count=1, bytes=coefficient)
        return cls(count=1, dynamic_bytes=[0] * (degree - 1) + [coefficient])

    def __add__(self, other: CopyCost) -> CopyCost:
        terms = zip_longest(self.dynamic_bytes, other.dynamic_bytes, fillvalue=0)
        return CopyCost(
            count=self.count + other.count,
            bytes=self.bytes + other.bytes,
            dynamic_bytes=list(map(sum, terms)),
        )

    def exceeds(self, other: CopyCost) -> bool:
        """Return whether this cost has more copies than `other`, or can have more bytes."""
        return self.count > other.count or self.has_more_bytes(other)

    def has_more_bytes(self, other: CopyCost) -> bool:
        return can_exceed(self._get_coefficients(), other._get_coefficients())

    def _get_coefficients(self) -> list[int]:
        return [self.bytes, *self.dynamic_bytes]

    def describe(self) -> str:
        return f"{format_count(self.count, 'copy')} of {self.describe_bytes()}"

    def describe_bytes(self) -> str:
        terms = [f"{term}{' * ?' * n}" for n, term in enumerate(self._get_coefficients()) if term]
        return f"{' + '.join(terms) or 0} bytes"


class FunctionRecord(_StoredModel):
    copies: dict[str, CopyCost] = {}  # By cause.
    layouts: dict[str, CopyCost] = {}  # Transpositions and other layout changes, by code.
    # The copy counts by `_describe_site`. They only select what a failure shows.
    sites: dict[str, Amount] = {}
    warnings: dict[str, Amount] = {}  # By code.
    factors: dict[str, Amount] = {}  # The report's `unknown_factors`, by digest.


class FileRecord(_StoredModel):
    version: Literal[1, 2] = 2  # A record of version 1 has no options, and counts differently.
    options: dict[str, Any] = {}  # Only non-default options.
    models: str | None = None  # The digest of the declarations.
    functions: dict[str, FunctionRecord] = {}  # By qualified name.


class Document(_StoredModel):
    version: Literal[2]
    files: dict[str, FileRecord]  # By path from the baseline's directory.


class DocumentVersion1(_StoredModel):
    version: Literal[1]
    files: dict[str, dict[str, FunctionRecord]]  # By path, then by unqualified function name.

    def migrate(self) -> Document:
        files = {
            key: FileRecord(version=1, functions=functions) for key, functions in self.files.items()
        }
        return Document(version=2, files=files)


def _get_copy_cost(copy: BufferCost | LayoutFinding, count: int = 1) -> CopyCost:
    if copy["bytes"] is not None:
        return CopyCost(count=count, bytes=copy["bytes"])
    assert copy["bytes_by_degree"] is not None
    constant, *coefficients = copy["bytes_by_degree"]
    return CopyCost(count=count, bytes=constant, dynamic_bytes=coefficients)


def _sum_by_cause(copies: list[BufferCost]) -> dict[str, CopyCost]:
    costs: dict[str, CopyCost] = {}
    for copy in copies:
        costs[copy["code"]] = costs.get(copy["code"], CopyCost()) + _get_copy_cost(copy)
    return costs


def _describe_site(copy: BufferCost) -> str:
    """Return the cause, op, size and name scope of `copy`, which survive renaming and moving."""
    size = "+".join(map(str, get_size(copy)))
    return f"{copy['code']} {copy['op']} {size} {copy['origin_scope'] or ''}".rstrip()


def _find_grown_copies(copies: list[BufferCost], old: FunctionRecord) -> list[BufferCost]:
    """Return the `copies` of one function whose cause, and then whose site, exceeds `old`."""
    grown_codes = {
        code
        for code, cost in _sum_by_cause(copies).items()
        if cost.exceeds(old.copies.get(code, CopyCost()))
    }
    candidates = [copy for copy in copies if copy["code"] in grown_codes] or copies
    grown_sites = Counter(map(_describe_site, candidates)) - Counter(old.sites)
    return [copy for copy in candidates if _describe_site(copy) in grown_sites] or candidates


def create_record(job: CompileRequest, report: Report, digests: list[str]) -> FileRecord:
    """Return the record of `report`. `digests` are those of its `unknown_factors`."""
    options = clear_annotation_options(job.options)
    record = FileRecord()
    for name, spec in OPTION_SPECS.items():
        if (
            name not in ("detail", "library_paths", "print_generic", "print_debuginfo")
            and (value := getattr(options, name)) != spec.default
        ):
            record.options[name] = sorted(set(value)) if isinstance(value, tuple) else value
    if job.models:
        text = json.dumps(job.models, sort_keys=True, default=str)
        record.models = f"sha256:{sha256(text.encode()).hexdigest()}"
    for name, copies in group_by_function(report["copies"]).items():
        sites = dict(Counter(map(_describe_site, copies)))
        record.functions[name] = FunctionRecord(copies=_sum_by_cause(copies), sites=sites)
    for name, findings in group_by_function(report["layout_findings"]).items():
        record.functions.setdefault(name, FunctionRecord()).layouts.update(
            {finding["code"]: _get_copy_cost(finding, finding["count"]) for finding in findings}
        )
    for name, warnings in group_by_function(report["warnings"]).items():
        codes = Counter(warning["code"] for warning in warnings)
        record.functions.setdefault(name, FunctionRecord()).warnings.update(codes)
    for entry, digest in zip(report["unknown_factors"], digests, strict=True):
        counts = record.functions.setdefault(entry["function"] or "", FunctionRecord()).factors
        counts[digest] = counts.get(digest, 0) + 1
    return record


def find_option_mismatch(current: FileRecord, recorded: FileRecord) -> Iterator[Violation]:
    differences: list[str] = []
    for name in sorted(current.options.keys() | recorded.options.keys()):
        default = OPTION_SPECS[name].default if name in OPTION_SPECS else None
        new, old = (json.dumps(record.options.get(name, default)) for record in (current, recorded))
        if new != old:
            differences.append(f"`{name.replace('_', '-')}` is {new}, but the baseline has {old}")
    if current.models != recorded.models:
        differences.append("the declared models differ from those of the baseline")
    if differences:
        yield create_violation("baseline-mismatch", "; ".join(differences))


def find_regressions(
    all_copies: list[BufferCost],
    all_warnings: list[MiscompileWarning],
    current: FileRecord,
    recorded: FileRecord,
) -> Iterator[Violation]:
    """Yield a violation for each cost or warning count of `current` that exceeds `recorded`.

    `all_copies` and `all_warnings` supply the source locations.
    """
    copies, warnings = group_by_function(all_copies), group_by_function(all_warnings)
    for name, new in current.functions.items():
        old = recorded.functions.get(name, FunctionRecord())
        total, allowed = sum(new.copies.values(), CopyCost()), sum(old.copies.values(), CopyCost())
        if total.exceeds(allowed):
            subject = f"`@{name}`" if name else "the top level"
            allowed_text = allowed.describe() if allowed.count else "none"
            message = f"{subject} has {total.describe()}; the baseline has {allowed_text}"
            blamed = _find_grown_copies(copies.get(name, []), old)
            yield create_copy_violation("regression", message, blamed)
        for warning in warnings.get(name, []):
            if new.warnings[warning["code"]] > old.warnings.get(warning["code"], 0):
                yield create_miscompile_violation(warning)


def find_layout_regressions(
    report: Report, current: FileRecord, recorded: FileRecord
) -> Iterator[Violation]:
    """Yield a violation for each function whose layout changes move more than `recorded`."""
    for name, findings in group_by_function(report["layout_findings"]).items():
        new, old = current.functions[name], recorded.functions.get(name, FunctionRecord())
        total, allowed = (
            sum([*record.copies.values(), *record.layouts.values()], CopyCost())
            for record in (new, old)
        )
        blamed = [
            finding
            for finding in findings
            if new.layouts[finding["code"]].has_more_bytes(
                old.layouts.get(finding["code"], CopyCost())
            )
        ]
        if blamed and total.has_more_bytes(allowed):
            subject = f"`@{name}`" if name else "the top level"
            usage, limit = total.describe_bytes(), allowed.describe_bytes()
            message = f"{subject} moves {usage}; the baseline has {limit}"
            yield create_copy_violation("regression", message, blamed)


def find_factor_mismatches(
    report: Report, digests: list[str], current: FileRecord, recorded: FileRecord
) -> Iterator[Violation]:
    """Yield a violation for each unknown factor that differs from those of `recorded`."""
    changed: list[UnknownFactor] = []
    for entry, digest in zip(report["unknown_factors"], digests, strict=True):
        name = entry["function"] or ""
        old = recorded.functions.get(name, FunctionRecord())
        if current.functions[name].factors[digest] > old.factors.get(digest, 0):
            changed.append(entry)
    functions = recorded.functions.values()
    old_digests = [digest for old in functions for digest in old.factors]
    old_costs = [cost for old in functions for cost in (old.copies | old.layouts).values()]
    old_move_count = sum(cost.count for cost in old_costs)
    for entry in changed or find_replaced_factors(report, digests, old_digests, old_move_count):
        yield create_violation("changed-factor", _describe_factor(entry), entry)


def _describe_factor(entry: UnknownFactor) -> str:
    if entry["kind"] == "replaced":
        return "this cost is dynamic, and an unknown factor of the baseline no longer occurs"
    subject = {
        "size": "the size of this op's buffer",
        "loop": "the trip count of this loop",
        "integer": "this loop bound or size",
        "recursion": "the depth of this recursion",
    }[entry["kind"]]
    return f"{subject} is unknown, and other code determines it than in the baseline"
