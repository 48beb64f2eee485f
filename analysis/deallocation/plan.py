"""The deallocation plan of one function.

At run time each live allocation has exactly one *owner*: a value that refers to it and must free it
or transfer it. The *possible owners* of a value are the owners whose allocation it may alias, plus
function arguments and `UNOWNED_MEMORY` if it may alias memory that the function does not own.

A value that is its own only possible owner always owns its buffer. A value that is not among its
possible owners never does. Any other value needs an `i1` ownership flag at run time.
"""

from typing import Final, final

from analysis.interface.ownership import ResultOwner
from ir.core.operation import Block, Operation, Value
from ir.core.types import NONE

type PossibleOwners = frozenset[Value]

UNOWNED_MEMORY: Final[Value] = Value(NONE)  # Globals, the stack, and allocations that escape.
ONLY_UNOWNED: Final[PossibleOwners] = frozenset([UNOWNED_MEMORY])


@final
class MergePoint:
    """A control-flow join, whose `values` are block arguments, op results or function results.

    Each of `values` may become an owner. The results of `loop_op` correspond to `values` by index.
    """

    def __init__(self, values: list[Value], definer: Block | Operation | None) -> None:
        self.values = values
        self.definer = definer  # The definer of `values`; None for function results.
        self.loop_op: Operation | None = None
        self.possible_owners: list[set[Value]] = [set() for _ in values]
        self.edges: list[OwnershipEdge] = []
        self.may_have_zero_iterations = True  # Whether a loop's results may be its inits.
        self.is_sealed = False  # Whether `possible_owners` has been propagated to users.

    def may_own(self, index: int) -> bool:
        return self.values[index] in self.possible_owners[index]

    def needs_flag(self, index: int) -> bool:
        return len(self.possible_owners[index]) > 1 and self.may_own(index)

    def get_loop_result_owners(self, index: int) -> PossibleOwners:
        return (
            frozenset(self.possible_owners[index])
            if self.may_have_zero_iterations
            else self.edges[-1].possible_owners[index]
        )


@final
class OwnershipEdge:
    """A control-flow edge into a merge point, on which the owners in `released` end."""

    def __init__(self, op: Operation, successor: int, forwarded_values: list[Value]) -> None:
        self.op = op
        self.successor = successor  # The successor index, if `op` is a branch.
        self.forwarded_values = forwarded_values
        self.released: list[Value] = []  # Each is freed, unless it is transferred.
        # For each owner, the index of the value that definitely acquires its buffer.
        self.must_transfers: dict[Value, int] = {}
        # For each owner, the candidate indices. The first that aliases its buffer acquires it.
        self.may_transfers: dict[Value, list[int]] = {}
        # The possible owners of each merged value along this edge.
        self.possible_owners: list[PossibleOwners] = []


@final
class DeallocationPlan:
    def __init__(self, results: MergePoint) -> None:
        self.results = results
        self.merge_points: list[MergePoint] = []
        # Each owner, with the op before which it is freed.
        self.frees: list[tuple[Value, Operation]] = []
        # Each adopted `memref.realloc`, with the owner of its source if that is unique.
        self.reallocations: dict[Operation, Value | None] = {}
        # Each guarded `memref.dealloc`, with the owners whose buffer it must not free.
        self.guarded_frees: dict[Operation, list[Value]] = {}
        # The ops that define a buffer other than by a merge point, each after its dominators.
        self.defining_ops: list[Operation] = []
        self.call_result_owners: dict[Value, ResultOwner] = {}
        # The allocations that the program itself must free or hand over.
        self.unowned_allocations: list[Value] = []
