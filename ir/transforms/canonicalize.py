"""`--canonicalize`: the subset of MLIR's canonicalization patterns that bufferization needs."""

from collections.abc import Hashable
from typing import Final

from ir.core import traits
from ir.core.operation import Block, Operation
from ir.transforms.greedy_rewrite_driver import GreedyRewriteDriver, RewritePattern
from ir.transforms.legalize import legalize_operands
from ir.transforms.patterns import arith, memref, scf

PATTERNS: Final[list[tuple[str, RewritePattern]]] = arith.PATTERNS + memref.PATTERNS + scf.PATTERNS


def canonicalize(root: Operation) -> None:
    apply_patterns_greedily(root, PATTERNS)


def apply_patterns_greedily(root: Operation, patterns: list[tuple[str, RewritePattern]]) -> None:
    """Apply `patterns` under `root` until none matches. Each is keyed by an op or dialect name."""
    _hoist_constants(root)
    driver = GreedyRewriteDriver(
        lambda definition: [
            pattern for key, pattern in patterns if key in (definition.name, definition.dialect)
        ]
    )
    driver.run(root)
    legalize_operands(root)
    _hoist_constants(root)


def _hoist_constants(root: Operation) -> None:
    """Deduplicate the constants under `root` and move them to the entry block, in MLIR's order."""
    for region in root.regions:
        constants: dict[Hashable, Operation] = {}
        for block in region.blocks:
            _hoist_block_constants(block, region.blocks[0], constants)


def _hoist_block_constants(
    block: Block, entry: Block, constants: dict[Hashable, Operation]
) -> None:
    is_leading = block is entry  # Constants at the start of the entry block are not moved.
    next_op = block.first
    while next_op is not None:
        op, next_op = next_op, next_op.next
        op_traits = op.definition.traits
        if op_traits & traits.CONSTANT_LIKE:
            key = (op.definition, op.result.type, op.attrs.get("value"))
            first = constants.setdefault(key, op)
            if first is not op:
                op.replace_with(first.results)
            elif not is_leading:
                op.unlink()
                entry.insert(op, entry.first)
            continue
        is_leading = False
        if op_traits & (traits.ISOLATED | traits.UNREGISTERED):
            _hoist_constants(op)
        else:
            for region in op.regions:
                for nested_block in region.blocks:
                    _hoist_block_constants(nested_block, entry, constants)
