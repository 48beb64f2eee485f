"""Builds the report's entries for copies and forced allocations, and groups them into findings."""

from operator import attrgetter
from typing import TYPE_CHECKING, Final, cast, final

from analysis.interface.copy_causes import CopyCode, Label
from analysis.one_shot.alias_info import OperandInfo
from analysis.report import messages
from analysis.report.costs.cost_model import MAX_COUNT, ONCE, Cost, collect_like_terms
from analysis.report.costs.statistics import BufferStatistics, CostEntry
from analysis.report.default_entries import (
    create_default_cost,
    create_default_finding,
    create_default_label,
)
from analysis.report.messages import DiagnosticTemplate, format_cost, format_count
from analysis.report.origins import OriginResolver
from analysis.report.source_spans import DEFINITION, get_token_at, get_value_name
from ir.core.diagnostics import truncate_text
from ir.core.locations import Location
from ir.core.operation import Operation
from ir.syntax.lexer import Lexer

if TYPE_CHECKING:
    from analysis.report import schema
    from analysis.report.schema import Attribution, BufferCost, Finding, Fix


_MAX_LISTED_ITEMS: Final = 5
_FORMULA_WIDTH: Final = 48


def create_fix_entry(description: str) -> Fix:
    return {
        "description": description,
        "edits": [],
        "options": {},
        "mlir_opt_flags": None,
        "safe": False,
        "saving": None,
    }


def collect_advice(findings: list[Finding]) -> list[schema.Advice]:
    """Return each fix of `findings` that changes options once, with MLIR's options first."""
    advice: dict[str, schema.Advice] = {}
    for index, finding in enumerate(findings):
        for fix in finding["fixes"]:
            if fix["options"]:
                entry = advice.setdefault(fix["description"], {**fix, "findings": []})
                entry["findings"].append(index)
    return sorted(advice.values(), key=lambda entry: entry["mlir_opt_flags"] is None)


@final
class FindingGroup:
    """The cost entries of one function that have one cause."""

    def __init__(self, template: DiagnosticTemplate, costliest: CostEntry, advice: Fix) -> None:
        self.template = template
        self.costliest = costliest
        self.members: list[CostEntry] = []
        self.indexes: list[int] = []  # Into the report's copies, or its allocations.
        self.costliest_index = 0  # The element of `indexes` for `costliest`.
        self.weight = 0
        # The report references this list, so the fix search updates it in place.
        self.fixes: list[Fix] = [advice]

    def add_member(self, cost_entry: CostEntry, index: int) -> None:
        if not self.members or cost_entry.weight > self.costliest.weight:
            self.costliest, self.costliest_index = cost_entry, index
        self.members.append(cost_entry)
        self.indexes.append(index)
        self.weight += cost_entry.weight


@final
class _CachedLabel:
    """The `entry` of a label, with the inputs other than the position that determine it."""

    def __init__(
        self, entry: schema.Label, role: str, template: DiagnosticTemplate, subject: str
    ) -> None:
        self.entry = entry
        self.role = role
        self.template = template
        self.subject = subject


@final
class FindingsBuilder:
    def __init__(
        self,
        statistics: BufferStatistics,
        operands_by_id: list[OperandInfo],
        origins: OriginResolver,
    ) -> None:
        self._statistics = statistics
        self._origins = origins
        self._operands_by_id = operands_by_id
        self._assumed = statistics.assumed
        self._names = statistics.names
        self._source = statistics.context.program.source
        self._lexer = Lexer(self._source.text)
        self._default_cost = create_default_cost()
        self._default_finding = create_default_finding()
        self._default_label = create_default_label()
        self._labels_by_position: dict[int, _CachedLabel] = {}
        self._advice: dict[DiagnosticTemplate, Fix] = {}
        self.groups: list[FindingGroup] = []
        self.copies: list[BufferCost] = self._create_entries(statistics.copies)
        self.allocations: list[BufferCost] = self._create_entries(statistics.forced_allocations)
        self.findings: list[Finding] = [
            self._create_finding(g, n) for n, g in enumerate(self.groups)
        ]

    def _create_entries(self, cost_entries: list[CostEntry]) -> list[BufferCost]:
        """Return the entries for `cost_entries`, and append their groups, the costliest first."""
        entries: list[BufferCost] = []
        groups: dict[tuple[Operation | None, DiagnosticTemplate, str], FindingGroup] = {}
        for cost_entry in cost_entries:
            operand_id = cost_entry.cause.operand_id
            operand = None if operand_id is None else self._operands_by_id[operand_id]
            template = messages.select_template(cost_entry.cause, operand, cost_entry.is_copy)
            key = (cost_entry.function, template, _get_grouping_key(cost_entry, template))
            group = groups.get(key)
            if group is None:
                group = groups[key] = FindingGroup(template, cost_entry, self._get_advice(template))
            group.add_member(cost_entry, len(entries))
            entries.append(self._create_entry(cost_entry, template))
        self.groups += sorted(groups.values(), key=attrgetter("weight"), reverse=True)
        return entries

    def _get_advice(self, template: DiagnosticTemplate) -> Fix:
        advice = self._advice.get(template)
        if advice is None:
            advice = self._advice[template] = create_fix_entry(template.advice)
        return advice

    def _create_entry(self, cost_entry: CostEntry, template: DiagnosticTemplate) -> BufferCost:
        cause, cost, assumed = cost_entry.cause, cost_entry.cost, self._assumed
        primary, others = cause.primary_label, cause.secondary_labels
        defined = others[0] if others and others[0].role == DEFINITION else primary
        token = self._get_token(primary)
        name = get_value_name(defined, token if defined is primary else self._get_token(defined))
        subject = "a tensor" if name is None else f"`{name}`"
        is_indirect = len(others) > 1 and primary.role == "write" and others[1].role == "write"
        text = template.labels.get(messages.INDIRECT_WRITE if is_indirect else primary.role, "")
        primary_label = self._create_label(primary, token, text.replace("{}", subject))
        labels = [self._get_cached_label(label, template, subject) for label in others]
        labels.insert(0 if defined is primary else 1, primary_label)
        verb = "copies" if cost_entry.is_copy else "allocates"
        reason = template.reason.replace("{}", subject)
        entry = self._default_cost.copy()
        entry["code"] = cause.code
        entry["message"] = f"`{cause.op_name}` {verb} {format_cost(cost, assumed)} {reason}"
        entry["function"] = self._names.get_enclosing_name(cost_entry.function)
        entry["line"] = primary_label["line"]
        entry["column"] = primary_label["column"]
        entry["bytes"] = cost.evaluate(assumed)
        if cost.dynamic_factors:
            entry["formula"] = cost.format_formula()
            entry["bytes_by_degree"] = get_bytes_by_degree(cost)
        entry["bytes_per_call"] = cost_entry.evaluate_per_call(assumed)
        if cost_entry.site.executions is not ONCE:
            entry["executions"] = cost_entry.site.executions.evaluate(assumed)
        entry["op"] = cause.op_name
        entry["buffer_op"] = cost_entry.buffer_op
        entry["labels"] = labels
        self._add_origin(entry, cause.location)
        return entry

    def _get_token(self, label: Label) -> str:
        return get_token_at(self._lexer, max(label.position, 0))

    def _add_origin(self, entry: Attribution, location: Location | None) -> None:
        if location is not None:
            resolved = self._origins.resolve_location(location)
            entry["origin"] = resolved.origin
            entry["origin_stack"] = resolved.frames
            entry["origin_scope"] = resolved.scope

    def _get_cached_label(
        self, label: Label, template: DiagnosticTemplate, subject: str
    ) -> schema.Label:
        """Return the entry for `label`, shared among the copies that cite the same operand."""
        cached = self._labels_by_position.get(label.position)
        if (
            cached is None
            or cached.template is not template
            or cached.role != label.role
            or cached.subject != subject
        ):
            message = template.labels.get(label.role, "").replace("{}", subject)
            entry = self._create_label(label, self._get_token(label), message)
            cached = _CachedLabel(entry, label.role, template, subject)
            self._labels_by_position[label.position] = cached
        return cached.entry

    def _create_label(self, label: Label, token: str, message: str) -> schema.Label:
        entry = self._default_label.copy()
        entry["role"] = cast("schema.LabelRole", label.role)
        entry["line"], entry["column"] = self._source.get_line_and_column(label.position)
        entry["length"] = len(token)
        entry["value"] = get_value_name(label, token)
        entry["message"] = message
        self._add_origin(entry, label.location)
        return entry

    def _create_finding(self, group: FindingGroup, number: int) -> Finding:
        costliest, count = group.costliest, len(group.members)
        entries = self.copies if costliest.is_copy else self.allocations
        if number:
            for index in group.indexes:
                entries[index]["finding"] = number
        primary = entries[group.costliest_index]
        primary["fixes"] = group.fixes
        finding, function = self._default_finding.copy(), primary["function"]
        notes = [self._format_cost_note(costliest, count, function)]
        if count == 1:
            size = costliest.cost.evaluate(self._assumed)
            formula = primary["formula"] if costliest.cost.dynamic_factors else None
            finding["message"] = primary["message"]
        else:
            terms = _sum_costs(group.members)
            is_dynamic = len(terms) > 1 or len(terms[0].dynamic_factors) > 0
            formula = " + ".join([term.format_formula() for term in terms]) if is_dynamic else None
            size = None
            if self._assumed or not is_dynamic:
                size = sum([term.evaluate(self._assumed) or 0 for term in terms])
            finding["message"] = _format_headline(group, size, formula)
            finding["count"] = count
            notes += _format_breakdown_notes(group, entries)
        if size is None and number == 0:
            notes.append("`assume-dim` gives the run-time sizes a value, and the costs a number")
        finding["code"] = costliest.cause.code
        finding["function"] = function
        finding["line"] = primary["line"]
        finding["column"] = primary["column"]
        if costliest.is_copy:
            finding["bytes"], finding["copies"] = size, group.indexes
            if formula is not None:
                finding["formula"] = formula
        else:
            finding["bytes_allocated"], finding["allocations"] = size, group.indexes
        finding["labels"] = primary["labels"]
        finding["notes"] = notes
        finding["fixes"] = group.fixes
        self._add_origin(finding, costliest.cause.location)
        return finding

    def _format_cost_note(self, cost_entry: CostEntry, count: int, name: str | None) -> str:
        description = "1 allocation and 1 copy" if cost_entry.allocates else "1 copy"
        description = description if cost_entry.is_copy else "1 allocation"
        runs, calls = cost_entry.site.executions_per_call, cost_entry.site.caller.call_count
        frequency = "" if name is None else f" per call of `@{truncate_text(name)}`"
        if runs is not ONCE:
            frequency = f", {truncate_text(runs.format_formula())} times{frequency}"
        if calls is not ONCE:
            frequency += f", which is called {truncate_text(calls.format_formula())} times"
        shape = self._statistics.format_shape(cost_entry.type)
        shown = "the costliest is shown: " if count > 1 else ""
        return f"{shown}{description} of {shape} ({format_cost(cost_entry.size)}){frequency}"


def _get_grouping_key(cost_entry: CostEntry, template: DiagnosticTemplate) -> str:
    """Return a key that is equal for two entries of `template` if one fix suits both."""
    cause = cost_entry.cause
    if (
        cause.operand_id is None
        or cause.code == CopyCode.COPY_BEFORE_WRITE
        or not cost_entry.is_copy
    ):
        return ""
    if template is messages.SHARED_DESTINATION or cause.code == CopyCode.READ_ONLY:
        return cause.producer_name
    return f"{cause.op_name} {cause.producer_name}"


def _sum_costs(members: list[CostEntry]) -> list[Cost]:
    return collect_like_terms([member.cost for member in members])


def get_bytes_by_degree(cost: Cost) -> list[int]:
    """Return the coefficients of `cost` as integers. A nonzero one is in [1, `MAX_COUNT`]."""
    return [
        min(max(round(coefficient), 1), MAX_COUNT) if coefficient else 0
        for coefficient in cost.get_coefficients()
    ]


def _format_headline(group: FindingGroup, size: int | None, formula: str | None) -> str:
    costliest, count = group.costliest, len(group.members)
    op_names_by_offset = {
        member.cause.op_position: member.cause.op_name for member in group.members
    }
    description = format_count(count, "copy" if costliest.is_copy else "allocation")
    if size is not None:
        description += f" ({messages.format_bytes(size)})"
    elif formula is not None and len(formula) <= _FORMULA_WIDTH:
        description += f" ({formula} bytes)"
    else:
        description += " of dynamic size"
    if len(op_names_by_offset) == 1:
        reason = group.template.reason.replace("{}", "a tensor")
        return f"`{costliest.cause.op_name}` makes {description} {reason}"
    reason = group.template.plural_reason
    if group.template is messages.SHARED_DESTINATION and costliest.cause.producer_name:
        reason = (
            f"because they share results of `{costliest.cause.producer_name}` as their destinations"
        )
    ops = (
        f"`{costliest.cause.op_name}` ops" if len(set(op_names_by_offset.values())) == 1 else "ops"
    )
    if size is not None and len(op_names_by_offset) == count:
        verb = "copy" if costliest.is_copy else "allocate"
        return f"{count} {ops} {verb} {messages.format_bytes(size)} {reason}"
    return f"{len(op_names_by_offset)} {ops} make {description} {reason}"


def _format_breakdown_notes(group: FindingGroup, entries: list[BufferCost]) -> list[str]:
    """Return notes that list the shared destinations of `group`, or else its other lines."""
    if group.template is messages.SHARED_DESTINATION:
        return [_format_shared_values(group, entries)]
    if entries[group.costliest_index]["origin"] is not None:
        return _format_other_origins(group, entries)
    primary = entries[group.costliest_index]["line"]
    lines = list(dict.fromkeys([entries[index]["line"] for index in group.indexes]))
    others = [str(line) for line in lines[: _MAX_LISTED_ITEMS + 1] if line != primary][
        :_MAX_LISTED_ITEMS
    ]
    if not others:
        return []
    noun = "line" if len(lines) == 2 else "lines"
    return [f"also on {noun} {_format_truncated_list(others, len(lines) - 1)}"]


def _format_other_origins(group: FindingGroup, entries: list[BufferCost]) -> list[str]:
    """Return a note that lists the source lines of `group`, except that of its costliest entry."""
    origins = [entries[index]["origin"] for index in [group.costliest_index, *group.indexes]]
    lines = list(dict.fromkeys([(origin["file"], origin["line"]) for origin in origins if origin]))
    shown = [f"{truncate_text(file)}:{line}" for file, line in lines[1 : _MAX_LISTED_ITEMS + 1]]
    return [f"also from {_format_truncated_list(shown, len(lines) - 1)}"] if shown else []


def _format_shared_values(group: FindingGroup, entries: list[BufferCost]) -> str:
    indices_by_definition: dict[int, list[int]] = {}
    weights: dict[int, int] = {}
    for index, member in enumerate(group.members):
        position = member.cause.secondary_labels[0].position
        indices_by_definition.setdefault(position, []).append(index)
        weights[position] = weights.get(position, 0) - member.weight
    parts: list[str] = []
    for position in sorted(weights, key=weights.__getitem__)[:_MAX_LISTED_ITEMS]:
        indices = indices_by_definition[position]
        label = entries[group.indexes[indices[0]]]["labels"][0]
        terms = _sum_costs([group.members[index] for index in indices])
        size = f", {format_cost(terms[0])}" if len(terms) == 1 else ""
        copies = format_count(len(indices), "copy")
        parts.append(f"`{label['value']}` (line {label['line']}: {copies}{size})")
    return f"shared: {_format_truncated_list(parts, len(indices_by_definition))}"


def _format_truncated_list(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")
