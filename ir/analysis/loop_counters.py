"""Recognizes the induction variable that bounds an `scf.while` or a cycle of blocks.

This counter is an integer, or a tensor of rank 0, that changes by a constant in each iteration.
"""

from typing import Final, final

from ir.analysis.region_branch import collect_predecessor_edges
from ir.analysis.trip_count import interpret_bits
from ir.core.dense_elements import DenseElementsAttr
from ir.core.graphs import find_strongly_connected_components, is_cyclic
from ir.core.operation import Block, Operation, Region, Value
from ir.core.types import INTEGER_KINDS, ShapedType
from ir.dialects import arith, cf, linalg, scf, tensor

type _Edges = dict[Block, list[tuple[Operation, int]]]  # From `collect_predecessor_edges`.

_MAX_CYCLE_DEPTH: Final = 8  # Deeper cycles of blocks are not listed, so that the search is linear.
_MAX_CHAIN_LENGTH: Final = 64  # Keeps the search linear, and ends it in unreachable cycles.
_SIGNS: Final[dict[str, int]] = {"arith.addi": 1, "index.add": 1, "arith.subi": -1, "index.sub": -1}
_SWAPPED: Final[dict[str, str]] = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NEGATED: Final[dict[str, str]] = {
    "lt": "ge",
    "le": "gt",
    "gt": "le",
    "ge": "lt",
    "eq": "ne",
    "ne": "eq",
}


@final
class OffsetValue:
    """`base + offset`, or the constant `offset` if `base` is None."""

    def __init__(self, base: Value | None, offset: int) -> None:
        self.base = base
        self.offset = offset


@final
class LoopCounter:
    """The loop continues while `relation` holds between `start + iteration * step` and `bound`."""

    def __init__(
        self,
        start: OffsetValue,
        step: int,
        relation: str,
        bound: OffsetValue,
        compare: Operation,
        bits: int,
    ) -> None:
        """`bits` is the width of the counter, which may be cast before `compare`."""
        self.bound_bits: int = _get_bit_width(compare.op_operands[0].value)
        self.bits: int = min(bits, self.bound_bits)
        self.is_unsigned: bool = _get_predicate(compare).startswith("u")
        self.start = start
        self.step: int = interpret_bits(step, self.bits, False)
        self.relation = relation
        self.bound = bound

    def count_iterations(self, start: int, bound: int) -> int | None:
        """Return the trip count from `start` to `bound`, or None if the counter overflows first."""
        start = interpret_bits(start, self.bits, self.is_unsigned)
        bound = interpret_bits(bound, self.bound_bits, self.is_unsigned)
        relation, step, distance = self.relation, self.step, bound - start
        if relation == "eq":
            return 0 if distance else 1 if step else None
        if relation == "ne":
            is_reached = step != 0 and distance % step == 0 and distance * step >= 0
            is_representable = interpret_bits(bound, self.bits, False) == bound
            return distance // step if is_reached and is_representable else None
        if relation[0] == "g":
            step, distance = -step, -distance
        distance += int(relation[1] == "e")
        if distance <= 0:
            return 0
        if step <= 0:
            return None
        count = -(-distance // step)
        last = start + count * self.step
        return count if interpret_bits(last, self.bits, self.is_unsigned) == last else None


@final
class _CounterSearch:
    """`initial` and `updated` hold the operands of each entry edge and back edge of `header`."""

    def __init__(
        self,
        header: Block,
        initial: list[list[Value]],
        updated: list[list[Value]],
        forwarded: dict[Value, Value],
    ) -> None:
        self._header = header
        self._initial = initial
        self._updated = updated
        self._forwarded = forwarded  # The only value that each block argument receives.

    def find_counter(self, condition: Value, continues_if: bool) -> LoopCounter | None:
        """Return the first counter in `condition`; the loop runs while that equals `continues_if`.

        Other exit conditions can only end the loop earlier.
        """
        conditions = [condition]
        for candidate in conditions:
            op = self._resolve(candidate).defining_op
            if op is None or len(conditions) > _MAX_CHAIN_LENGTH:
                continue
            if op.definition is (arith.ANDI if continues_if else arith.ORI):
                conditions += op.operands
            elif op.definition is arith.CMPI or op.name == "index.cmp":
                counter = self._match_comparison(op, continues_if)
                if counter is not None:
                    return counter
        return None

    def _match_comparison(self, compare: Operation, continues_if: bool) -> LoopCounter | None:
        relation = _get_predicate(compare)[-2:]
        relation = relation if continues_if else _NEGATED[relation]
        for index in range(2):
            value = self._resolve(compare.op_operands[index].value)
            cast = value.get_defining_op(arith.INDEX_CAST) or value.get_defining_op(arith.EXTSI)
            if cast is not None and not _get_predicate(compare).startswith("u"):
                value = cast.op_operands[0].value
            start, step = self._get_evolution(self._split(value))
            bound, bound_step = self._get_evolution(
                self._split(compare.op_operands[1 - index].value)
            )
            if step and bound_step == 0:
                return LoopCounter(start, step, relation, bound, compare, _get_bit_width(value))
            relation = _SWAPPED.get(relation, relation)
        return None

    def _get_evolution(self, value: OffsetValue) -> tuple[OffsetValue, int | None]:
        """Return `value` in the first iteration, and its step, which is None if it is unknown."""
        base = value.base
        if base is None or base.block is not self._header:
            return value, 0
        starts = [self._split(operands[base.index]) for operands in self._initial]
        updates = [self._split(operands[base.index]) for operands in self._updated]
        if not _are_equal(starts) or not _are_equal(updates) or updates[0].base is not base:
            return value, None
        return OffsetValue(starts[0].base, starts[0].offset + value.offset), updates[0].offset

    def _split(self, value: Value) -> OffsetValue:
        """Decompose `value` into a base and a constant offset."""
        offset = 0
        for _ in range(_MAX_CHAIN_LENGTH):
            value = self._resolve(value)
            constant, op = _get_constant(value), value.defining_op
            if constant is not None:
                return OffsetValue(None, offset + constant)
            if op is None or op.name not in _SIGNS:
                break
            left = self._resolve(op.op_operands[0].value)
            right = self._resolve(op.op_operands[1].value)
            if _SIGNS[op.name] > 0 and _get_constant(right) is None:
                left, right = right, left
            constant = _get_constant(right)
            if constant is None:
                break
            value, offset = left, offset + _SIGNS[op.name] * constant
        return OffsetValue(value, offset)

    def _resolve(self, value: Value) -> Value:
        """Return the origin of `value`, through forwarded block arguments and tensors of rank 0."""
        for _ in range(_MAX_CHAIN_LENGTH):
            source = self._forwarded.get(value) or _get_scalar_source(value)
            if source is None:
                break
            value = source
        return value


def _get_predicate(compare: Operation) -> str:
    return compare.get_enum_keyword("predicate" if compare.definition is arith.CMPI else "pred")


def _get_bit_width(value: Value) -> int:
    type = value.type
    return type.element_type.bit_width if isinstance(type, ShapedType) else type.bit_width


def _are_equal(values: list[OffsetValue]) -> bool:
    return len({(value.base, value.offset) for value in values}) == 1


def _is_scalar_tensor(value: Value) -> bool:
    return value.type.is_tensor and value.shaped_type.has_rank and value.shaped_type.rank == 0


def _get_constant(value: Value) -> int | None:
    op = value.get_defining_op(arith.CONSTANT)
    if (
        op is not None
        and _is_scalar_tensor(value)
        and value.shaped_type.element_type.kind & INTEGER_KINDS
    ):
        attribute = op.attrs.get("value")
        return (
            int(attribute.decode_values()[0]) if isinstance(attribute, DenseElementsAttr) else None
        )
    return arith.get_constant_int(value)


def _get_scalar_source(value: Value) -> Value | None:
    """Return the value that holds the same number, across the boundary of a tensor of rank 0."""
    op = value.defining_op
    if op is None:
        owner = value.owner
        if linalg.is_structured(owner) and value.index < len(owner.op_operands):
            operand = owner.op_operands[value.index].value
            return operand if _is_scalar_tensor(operand) else None
        return None
    if op.definition is tensor.EXTRACT:
        return op.op_operands[0].value if _is_scalar_tensor(op.op_operands[0].value) else None
    if not _is_scalar_tensor(value):
        return None
    if op.definition is tensor.FROM_ELEMENTS or op.definition is tensor.INSERT:
        return op.op_operands[0].value
    is_mapping = op.definition is linalg.GENERIC or op.definition is linalg.MAP
    if is_mapping and linalg.get_loop_count(op) == 0:
        return op.body.terminator.op_operands[value.index].value
    return None


def find_while_counter(op: Operation) -> LoopCounter | None:
    """Return the counter of the `scf.while` `op`. Its `before` region runs once more."""
    before, after = op.regions[0].blocks[0], op.regions[1].blocks[0]
    condition, *passed = before.terminator.operands
    forwarded = dict(zip(after.arguments, passed, strict=True))
    search = _CounterSearch(before, [op.operands], [after.terminator.operands], forwarded)
    return search.find_counter(condition, True)


def count_while_iterations(ops: list[Operation]) -> dict[int, int]:
    """Return the maximum trip count of each constant-bounded `scf.while`, by source offset."""
    counts: dict[int, int] = {}
    for op in ops:
        counter = find_while_counter(op) if op.definition is scf.WHILE else None
        if counter is not None and counter.start.base is None and counter.bound.base is None:
            count = counter.count_iterations(counter.start.offset, counter.bound.offset)
            if count is not None and op.source_offset >= 0:
                counts[op.source_offset] = count
    return counts


@final
class Cycle:
    """Strongly connected `blocks`, which start with the header, and their `counter`, if any."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.counter: LoopCounter | None = None
        self.exit_test_blocks: list[Block] = []  # Those up to the counter's test run once more.


def find_cycles(region: Region) -> list[Cycle]:
    """Return the cycles of `region`, each before the cycles that are nested in it."""
    cycles: list[Cycle] = []
    _collect_cycles(region.blocks, collect_predecessor_edges(region), cycles, 1)
    return cycles


def _collect_cycles(blocks: list[Block], edges: _Edges, cycles: list[Cycle], depth: int) -> None:
    successors = {block: list(block.successors) for block in blocks}
    for component in find_strongly_connected_components(successors):
        if is_cyclic(component, successors):
            cycle = Cycle(component)
            cycles.append(cycle)
            # The innermost cycle gets no counter, since it represents all deeper cycles too.
            if depth < _MAX_CYCLE_DEPTH:
                if (match := _find_cycle_counter(component, edges)) is not None:
                    cycle.counter, cycle.exit_test_blocks = match
                _collect_cycles(component[1:], edges, cycles, depth + 1)


def _find_cycle_counter(
    component: list[Block], edges: _Edges
) -> tuple[LoopCounter, list[Block]] | None:
    """Return the counter of the cycle `component`, and the blocks up to its exit test."""
    header, members = component[0], set(component)
    forwarded: dict[Value, Value] = {}
    for block in component[1:]:
        incoming = edges[block]
        if not all(branch.block in members for branch, _ in incoming):
            return None  # The cycle is irreducible.
        if len(incoming) == 1 and block.arguments and cf.is_branch(incoming[0][0]):
            forwarded.update(zip(block.arguments, _get_edge_operands(incoming)[0], strict=True))
    if not all(cf.is_branch(branch) for branch, _ in edges[header]):
        return None
    entries = [edge for edge in edges[header] if edge[0].block not in members]
    back_edges = [edge for edge in edges[header] if edge[0].block in members]
    latches = list(dict.fromkeys([branch.parent_block for branch, _ in back_edges]))
    search = _CounterSearch(
        header, _get_edge_operands(entries), _get_edge_operands(back_edges), forwarded
    )
    # Every iteration passes each block of this chain, and the latch if there is only one.
    chain = [header]
    while True:
        inside = [block for block in chain[-1].successors if block in members]
        counter = _find_exit_counter(chain[-1], members, search)
        if counter is not None:
            return counter, chain
        if len(inside) != 1 or inside[0] is header or len(edges[inside[0]]) != 1:
            break
        chain.append(inside[0])
    counter = _find_exit_counter(latches[0], members, search) if len(latches) == 1 else None
    return None if counter is None else (counter, component)


def _find_exit_counter(
    block: Block, members: set[Block], search: _CounterSearch
) -> LoopCounter | None:
    branch = block.terminator
    if branch.definition is not cf.COND_BR or members.issuperset(branch.successors):
        return None
    return search.find_counter(branch.op_operands[0].value, branch.successors[0] in members)


def _get_edge_operands(edges: list[tuple[Operation, int]]) -> list[list[Value]]:
    return [
        [use.value for use in cf.get_successor_operands(branch, index)] for branch, index in edges
    ]
