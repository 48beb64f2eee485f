"""Builds one finding for each function and each kind of rearrangement that it materializes."""

from itertools import zip_longest
from typing import TYPE_CHECKING, Final

from analysis.interface.layout_codes import LayoutCode
from analysis.interface.options import BufferizationOptions
from analysis.report.costs.cost_model import Cost, collect_like_terms
from analysis.report.costs.statistics import BufferStatistics, LayoutEntry
from analysis.report.findings import create_fix_entry, get_bytes_by_degree
from analysis.report.messages import (
    format_cost,
    format_count,
    format_shape_and_element,
    format_total,
)
from analysis.report.origins import OriginResolver
from analysis.report.source_spans import create_span, get_token_at
from ir.core.operation import Operation
from ir.syntax.lexer import Lexer

if TYPE_CHECKING:
    from analysis.report.schema import Fix, LayoutFinding

_NOUNS: Final[dict[LayoutCode, str]] = {
    LayoutCode.TRANSPOSE: "transposition",
    LayoutCode.BROADCAST: "broadcast",
    LayoutCode.PACK: "packing",
    LayoutCode.SHUFFLE: "shuffle",
}
_ADVICE: Final[dict[LayoutCode, str]] = {
    LayoutCode.TRANSPOSE: (
        "permute the indexing maps of its users instead, or store a constant already transposed"
    ),
    LayoutCode.BROADCAST: "omit the broadcast dimensions from the indexing maps of its users",
    LayoutCode.PACK: (
        "pack constants at compile time, and keep the packed layout between consecutive kernels"
    ),
    LayoutCode.SHUFFLE: "let its users read the source directly, at the same indices",
}


def build_layout_findings(
    statistics: BufferStatistics, origins: OriginResolver, options: BufferizationOptions
) -> list[LayoutFinding]:
    """Return the findings for the rearrangements in `statistics`, the costliest first."""
    groups: dict[tuple[Operation | None, LayoutCode], list[LayoutEntry]] = {}
    for entry in statistics.rearrangements:
        groups.setdefault((entry.site.function, entry.rearrangement.code), []).append(entry)
    ranked = sorted(groups.values(), key=lambda group: -sum([entry.weight for entry in group]))
    return [_create_finding(group, statistics, origins, options) for group in ranked]


def _create_finding(
    group: list[LayoutEntry],
    statistics: BufferStatistics,
    origins: OriginResolver,
    options: BufferizationOptions,
) -> LayoutFinding:
    costliest = max(group, key=lambda entry: entry.weight).rearrangement
    op, source = costliest.op, statistics.context.program.source
    terms = collect_like_terms([entry.cost for entry in group])
    sizes = [term.evaluate(statistics.assumed) for term in terms]
    known_bytes = sum([size or 0 for size in sizes])
    has_formula = any(term.dynamic_factors for term in terms)
    position = max(op.source_offset, 0)
    span = create_span(source, position, get_token_at(Lexer(source.text), position))
    attribution = origins.describe_location(op.location)
    subject = format_count(len(group), _NOUNS[costliest.code])
    verb = "writes" if len(group) == 1 else "write"
    written = f"{format_shape_and_element(costliest.type)} ({format_cost(costliest.size)})"
    return {
        "code": costliest.code,
        "message": f"{subject} {verb} {format_total(known_bytes, None in sizes)}",
        "function": statistics.names.get_enclosing_name(group[0].site.function),
        "line": span["line"],
        "column": span["column"],
        "count": len(group),
        "bytes": None if None in sizes else known_bytes,
        "formula": " + ".join([term.format_formula() for term in terms]) if has_formula else None,
        "bytes_by_degree": _sum_bytes_by_degree(terms) if has_formula else None,
        "bytes_allocated": 0,
        "copies": [],
        "allocations": [],
        "origin": attribution["origin"],
        "origin_stack": attribution["origin_stack"],
        "origin_scope": attribution["origin_scope"],
        "labels": [
            {"role": "write", **span, "value": None, "message": f"writes {written}", **attribution}
        ],
        "notes": ["the costliest is shown"] if len(group) > 1 else [],
        "fixes": _create_fixes(costliest.code, options),
    }


def _create_fixes(code: LayoutCode, options: BufferizationOptions) -> list[Fix]:
    fixes = [create_fix_entry(_ADVICE[code])]
    if code in (LayoutCode.TRANSPOSE, LayoutCode.BROADCAST) and (
        options.keep_layouts or not options.optimize
    ):
        suffix = " without `keep-layouts`" if options.keep_layouts else ""
        fix = create_fix_entry(f"use `optimize`{suffix}, which folds it into its users if it can")
        fix["options"] = {"optimize": True, "keep_layouts": False}
        fixes.insert(0, fix)
    return fixes


def _sum_bytes_by_degree(terms: list[Cost]) -> list[int]:
    coefficients = [get_bytes_by_degree(term) for term in terms]
    return [sum(column) for column in zip_longest(*coefficients, fillvalue=0)]
