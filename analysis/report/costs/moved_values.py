"""Decides whether a stored value was only loaded, and then selected or forwarded.

A choice that depends on the data is computation: an index or a condition that is derived from a
value which the innermost loop loads, as in an embedding lookup or in `select(x > 0, x, 0)`.
"""

from typing import Final, final

from analysis.report.costs.accesses import get_accessed_operand, get_loaded_operand, is_irregular
from analysis.report.costs.subscripts import find_enclosing_loop
from ir.analysis.call_graph import is_direct_call
from ir.analysis.identities import skip_identity_ops
from ir.analysis.loop_carried_values import get_tied_index, get_tied_init
from ir.analysis.region_branch import (
    collect_incoming_edges,
    get_after_block,
    get_region_terminators,
    is_counted_loop,
    is_defined_in,
    is_region_branch,
)
from ir.analysis.value_numbering import get_view_root
from ir.core import traits
from ir.core.dense_elements import DenseElementsAttr
from ir.core.opaque import get_symbol_references
from ir.core.operation import Block, Operation, OpOperand, Region, Value
from ir.core.symbols import SymbolTableCollection
from ir.core.types import VectorType, get_element_type_or_self
from ir.dialects import func, scf
from ir.dialects.common.functions import get_enclosing_function, is_function_argument

_MAX_SLICE_SIZE: Final = 64  # Keeps the searches linear. The rest of a slice counts as a move.


@final
class MovedValueAnalysis:
    """Holds what the searches of one program share."""

    def __init__(self, symbols: SymbolTableCollection) -> None:
        self.symbols = symbols
        self._incoming_edges: dict[Region, dict[Block, list[list[OpOperand]]]] = {}
        self._return_ops: dict[Operation, list[Operation]] = {}

    def find_moved_values(self, value: Value, user: Operation) -> list[Value]:
        """Return the loaded values that `value` consists of, or none if any part is computed.

        `user` stores or yields `value`. Constants and loop-invariant scalars may pad them.
        """
        value = skip_identity_ops(value)
        if get_loaded_operand(value) is None and self.get_alternatives(value) is None:
            return []
        return _MoveSearch(user, self).find_loaded_values(value)

    def get_alternatives(self, value: Value) -> list[OpOperand] | None:
        """Return the operands that `value` takes its elements from, unless it is computed."""
        op, block = value.owner, value.block
        if block is not None and block is not block.parent_region.blocks[0]:
            region = block.parent_region
            if region not in self._incoming_edges:
                self._incoming_edges[region] = collect_incoming_edges(region)
            edges = self._incoming_edges[region].get(block, [])[:_MAX_SLICE_SIZE]
            return [uses[value.index] for uses in edges] or None
        if not is_direct_call(op):
            return _get_local_alternatives(value)
        call = op.definition.call
        callee = None if call is None else self.symbols.lookup(op, op.attrs.get(call.callee))
        if callee is None:
            return None
        if callee not in self._return_ops:
            self._return_ops[callee] = func.get_return_ops(callee)[:_MAX_SLICE_SIZE]
        uses = [each.op_operands[value.index] for each in self._return_ops[callee]]
        return [_get_call_operand(use, op) or use for use in uses] or None


def _get_call_operand(returned: OpOperand, call: Operation) -> OpOperand | None:
    """Return the operand of `call` that `returned`, an operand of a return in its callee, is."""
    value = skip_identity_ops(returned.value)
    return call.op_operands[value.index] if is_function_argument(value) else None


@final
class _MoveSearch:
    def __init__(self, user: Operation, analysis: MovedValueAnalysis) -> None:
        self._user = user
        self._loop = find_enclosing_loop(user)
        self._analysis = analysis

    def find_loaded_values(self, stored: Value) -> list[Value]:
        loaded: list[Value] = []
        selectors = _get_address_operands(self._user)
        values = [stored]
        for value in values:
            if get_loaded_operand(value) is not None:
                loaded.append(value)
                selectors += [] if value.defining_op is None else _get_address_operands(value.owner)
            elif self._is_invariant(value):
                continue
            elif (alternatives := self._analysis.get_alternatives(value)) is not None:
                _add_values(values, [skip_identity_ops(use.value) for use in alternatives])
                selectors += _get_selectors(value)
            elif value.defining_op is not None and (value.owner.op_operands or value.owner.regions):
                return []
        return [] if not loaded or self._depends_on_data(selectors) else loaded

    def _is_invariant(self, value: Value) -> bool:
        """Return whether `value` is the same for every element that the innermost loop moves."""
        if self._loop is None or isinstance(value.type, VectorType):
            return False
        is_local = get_enclosing_function(value.owner) is get_enclosing_function(self._loop)
        return is_local and not is_defined_in(value, self._loop)

    def _depends_on_data(self, selectors: list[Value]) -> bool:
        values: list[Value] = []
        _add_values(values, selectors)
        for value in values:
            if self._is_invariant(value):
                continue
            memory, op = get_loaded_operand(value), value.defining_op
            if memory is not None and not self._is_splat(memory.value):
                return True
            alternatives = self._analysis.get_alternatives(value)
            if alternatives is not None:
                _add_values(values, [use.value for use in alternatives] + _get_selectors(value))
            elif op is not None:
                _add_values(values, op.operands)
            elif isinstance(value.type, VectorType):
                return True
        return False

    def _is_splat(self, buffer: Value) -> bool:
        """Return whether `buffer` is a constant whose elements are all equal."""
        op = get_view_root(buffer).defining_op
        if op is None or op.definition.global_access is None:
            return False
        symbol = self._analysis.symbols.lookup(op, get_symbol_references(op)[0])
        variable = None if symbol is None else symbol.definition.global_variable
        if symbol is None or variable is None or variable.is_mutable(symbol):
            return False
        contents = symbol.attrs.get(variable.value_attr)
        return isinstance(contents, DenseElementsAttr) and contents.is_splat()


def _add_values(worklist: list[Value], values: list[Value]) -> None:
    for value in values:
        if len(worklist) < _MAX_SLICE_SIZE and value not in worklist:
            worklist.append(value)


def _get_local_alternatives(value: Value) -> list[OpOperand] | None:
    op, index = value.owner, value.index
    definition = op.definition
    if not op.regions:
        if definition.has_any_trait(traits.SELECT_LIKE):
            return op.op_operands[1:]
        if not definition.has_any_trait(traits.SELECTS_LANES):
            return None
        return [use for use in op.op_operands[:_MAX_SLICE_SIZE] if _has_lanes_of(use.value, value)]
    if is_counted_loop(op):
        index = get_tied_index(op, value)
        if index < 0:
            return None
        return [get_tied_init(op, index), op.body.terminator.op_operands[index]]
    if definition is scf.WHILE:
        if value.block is not op.body:
            return [op.body.terminator.op_operands[index + 1]]
        return [op.op_operands[index], get_after_block(op).terminator.op_operands[index]]
    if value.defining_op is None:
        return None
    if is_region_branch(op):
        return [terminator.op_operands[index] for terminator in get_region_terminators(op)]
    return [op.body.terminator.op_operands[index]] if op.name == "vector.mask" else None


def _has_lanes_of(operand: Value, result: Value) -> bool:
    return get_element_type_or_self(operand.type) is get_element_type_or_self(result.type)


def _get_selectors(value: Value) -> list[Value]:
    """Return the conditions and the positions that choose among the alternatives of `value`."""
    op = value.owner
    if is_region_branch(op) or op.definition.has_any_trait(traits.SELECT_LIKE):
        return op.operands[:1]
    return op.get_operands("position") if "position" in op.definition.groups else []


def _get_address_operands(op: Operation) -> list[Value]:
    """Return the operands that choose each element which `op` accesses, if it is an access.

    A regular access of a vector has none, since it moves a slice wherever that starts.
    """
    groups = op.definition.groups
    if op.definition.has_any_trait(traits.TERMINATOR):
        return []
    if is_irregular(op):
        return op.get_operands("indices" if "offsets" in groups else "mask")
    if isinstance((op.get_operand("value") if "value" in groups else op.result).type, VectorType):
        return []
    indices = op.get_operands("indices") if "indices" in groups else []
    return [get_accessed_operand(op).value, *indices]
