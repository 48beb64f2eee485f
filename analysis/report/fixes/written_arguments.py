"""Finds the arguments that each function of the buffer IR writes. A safe fix adds none."""

from typing import final

from analysis.one_shot.function_summaries import ACCESS_ATTR_NAME
from analysis.report.costs.statistics import BufferStatistics
from ir.analysis.buffer_view_flow import EscapeAnalysis, refers_to_memory
from ir.analysis.call_graph import CallGraph
from ir.core import interfaces, traits
from ir.core.attributes import StringAttr
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.dialects.common.functions import get_arg_or_result_attrs, is_external

# The names of a function and of an argument that it may write, and whether the write is certain.
# A certain write yields both entries. Passing the argument to unknown code yields only False.
type WrittenArgument = tuple[str, str, bool]


def find_written_arguments(
    statistics: BufferStatistics, known: set[WrittenArgument] | None = None
) -> set[WrittenArgument]:
    """Return the written arguments of the program of `statistics`, except those in `known`."""
    known = known or set()
    written: set[WrittenArgument] = set()
    for function in statistics.functions:
        for argument in [] if is_external(function) else function.body.arguments:
            is_written = _is_written_through_views(argument)
            if is_written is False:
                continue
            entries = {_describe_argument(argument, flag, statistics) for flag in (False, True)}
            if is_written is None and not entries <= known:
                return trace_written_arguments(statistics) - known
            written |= entries
    return written - known


def trace_written_arguments(statistics: BufferStatistics) -> set[WrittenArgument]:
    """Like `find_written_arguments`, but always build the flow graph of the whole program."""
    calls = CallGraph(statistics.context.program.module)
    escapes = EscapeAnalysis(calls, set())
    possible = _WriteAnalysis(calls, escapes, False).written
    certain = _WriteAnalysis(calls, escapes, True).written if any(possible.values()) else {}
    return {
        _describe_argument(function.body.arguments[index], is_certain, statistics)
        for is_certain, written in [(False, possible), (True, certain)]
        for function, indexes in written.items()
        for index in indexes
    }


def _describe_argument(
    argument: Value, is_certain: bool, statistics: BufferStatistics
) -> WrittenArgument:
    name = argument.name or f"#{argument.index}"
    return statistics.names.get_name(argument.owner), name, is_certain


def _is_written_through_views(argument: Value) -> bool | None:
    """Return whether `argument` is written, or None if the uses of its views do not decide that."""
    is_decided = True
    values = [argument] if refers_to_memory(argument.type) else []
    for value in values:
        for use in value.uses:
            op = use.owner
            definition = op.definition
            if definition.has_any_trait(traits.FUNCTION_RETURN | traits.DIM_LIKE):
                continue
            view = definition.view
            if view is not None and not definition.effects and use is view.get_source(op):
                values.append(op.results[0])
            elif not _is_plain_read(use):
                if definition.call is None and _has_write_effect(use, True):
                    return True
                is_decided = False
    return False if is_decided else None


def _has_write_effect(use: OpOperand, only_certain: bool) -> bool:
    effects = use.owner.definition.get_operand_effects(use)
    if effects & (interfaces.UNKNOWN | interfaces.FREE):
        return not only_certain
    return effects & interfaces.WRITE != 0 and use.value.type.is_buffer


def _is_plain_read(use: OpOperand) -> bool:
    """Return whether the owner of `use` reads the buffer, and defines no alias of it."""
    op = use.owner
    if op.definition.get_operand_effects(use) != interfaces.READ or op.successors:
        return False
    arguments = op.body.arguments if op.regions else []
    return not any(refers_to_memory(value.type) for value in op.results + arguments)


@final
class _WriteAnalysis:
    def __init__(self, calls: CallGraph, escapes: EscapeAnalysis, only_certain: bool) -> None:
        self._calls = calls
        self._escapes = escapes
        self._only_certain = only_certain
        self.written: dict[Operation, set[int]] = {}
        calls.iterate_to_fixpoint(self._update_function)

    def _update_function(self, function: Operation) -> bool:
        targets: list[Value] = [
            use.value
            for op in walk_pre_order(function)
            for use in op.op_operands
            if refers_to_memory(use.value.type) and self._is_write(use)
        ]
        sources = self._escapes.flows[function].resolve_reverse(targets)
        written = {argument.index for argument in function.body.arguments if argument in sources}
        has_changed = written != self.written.get(function, set())
        self.written[function] = written
        return has_changed

    def _is_write(self, use: OpOperand) -> bool:
        op = use.owner
        definition = op.definition
        if definition.call is not None and not definition.call.is_indirect:
            callee = self._calls.callees[op]
            if not is_external(callee):
                return use.index in self.written.get(callee, set())
            access = get_arg_or_result_attrs(callee, "arg_attrs", use.index).get(ACCESS_ATTR_NAME)
            return (
                "write" in access.value
                if isinstance(access, StringAttr)
                else not self._only_certain
            )
        return _has_write_effect(use, self._only_certain)
