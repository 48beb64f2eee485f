"""How control flow forwards operands to iter_args, results and successor block arguments."""

from ir.core import traits
from ir.core.operation import Block, Operation, OpOperand, Region, Value
from ir.dialects import cf, scf
from ir.dialects.common.loops import get_region_iter_args


def is_counted_loop(op: Operation) -> bool:
    """Return whether `op` is a sequential loop whose inits, iter_args and results are tied."""
    loop = op.definition.loop
    return loop is not None and loop.has_iter_args


def is_region_branch(op: Operation) -> bool:
    """Return whether `op` runs at most one region, once, and returns what that region yields."""
    return op.definition.has_any_trait(traits.REGION_BRANCH)


def executes_at_most_once(op: Operation) -> bool:
    """Return whether `op` executes at most one region, once, whatever else it does."""
    return op.definition.has_any_trait(traits.REGION_BRANCH | traits.EXECUTES_ONCE)


def get_region_terminators(op: Operation) -> list[Operation]:
    """Return the terminators that return control from the regions of `op` to `op`."""
    terminators = [block.terminator for region in op.regions for block in region.blocks]
    return [
        terminator
        for terminator in terminators
        if terminator.definition.has_any_trait(traits.RETURN_LIKE)
    ]


def get_after_block(loop: Operation) -> Block:
    """Return the block of the `after` region of the `scf.while` `loop`."""
    return loop.regions[1].blocks[0]


def collect_predecessor_edges(region: Region) -> dict[Block, list[tuple[Operation, int]]]:
    """Return the (terminator, successor index) pairs that target each block of `region`."""
    edges: dict[Block, list[tuple[Operation, int]]] = {block: [] for block in region.blocks}
    for block in region.blocks:
        for index, successor in enumerate(block.successors):
            edges[successor].append((block.terminator, index))
    return edges


def collect_incoming_edges(region: Region) -> dict[Block, list[list[OpOperand]]]:
    """Return the successor operands of each edge into each block of `region`.

    Blocks with no predecessor, or with one whose terminator is not a known branch, are omitted.
    """
    return {
        block: [cf.get_successor_operands(branch, index) for branch, index in edges]
        for block, edges in collect_predecessor_edges(region).items()
        if edges and all(cf.is_branch(branch) for branch, _ in edges)
    }


def get_forwarded_operands(op: Operation) -> list[tuple[OpOperand, Value]]:
    """Return the (operand, value) pairs along which the control flow of `op` forwards values.

    Each operand belongs to `op` or to a terminator of its regions, and may become the paired result
    or block argument.
    """
    pairs: list[tuple[OpOperand, Value]] = []
    if is_counted_loop(op):
        for uses in (op.inits, op.body.terminator.op_operands):
            _append_pairs(pairs, uses, get_region_iter_args(op))
            _append_pairs(pairs, uses, op.results)
    elif op.definition is scf.WHILE:
        _append_pairs(pairs, op.op_operands, op.body.arguments)
        _append_pairs(pairs, get_after_block(op).terminator.op_operands, op.body.arguments)
        _append_pairs(pairs, op.body.terminator.op_operands[1:], get_after_block(op).arguments)
        _append_pairs(pairs, op.body.terminator.op_operands[1:], op.results)
    elif is_region_branch(op):
        for terminator in get_region_terminators(op):
            _append_pairs(pairs, terminator.op_operands, op.results)
    elif cf.is_branch(op):
        for index, successor in enumerate(op.successors):
            _append_pairs(pairs, cf.get_successor_operands(op, index), successor.arguments)
    return pairs


def _append_pairs(
    pairs: list[tuple[OpOperand, Value]], uses: list[OpOperand], values: list[Value]
) -> None:
    for index, use in enumerate(uses):
        pairs.append((use, values[index]))


def is_defined_in(value: Value, op: Operation) -> bool:
    """Return whether `value` is defined in a region of `op`, at any depth."""
    owner = value.parent_block.owner
    return owner is op or owner.is_nested_in(op)
