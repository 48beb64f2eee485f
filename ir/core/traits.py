"""Op traits: the boolean properties of an `OpDefinition`, as bit flags.

Properties that have parameters are in `ir.core.interfaces`.
"""

from typing import Final

# Semantics.
PURE: Final = 1 << 0  # No memory effect: CSE may merge the op, and DCE may erase it.
NESTED_EFFECTS: Final = 1 << 1  # The op also has the effects of the ops in its regions.
CONSTANT_LIKE: Final = 1 << 2
COMMUTATIVE: Final = 1 << 3
ELEMENTWISE: Final = 1 << 4  # On vectors and tensors, the op applies its scalar form per element.
POSITION_DEPENDENT: Final = 1 << 5  # The result depends on the parent op, as for `linalg.index`.
INDEXED_ACCESS: Final = 1 << 6  # A non-atomic load or store of a scalar or vector at indices.
DIM_LIKE: Final = 1 << 7  # The result is the size of operand 0 in the dimension operand 1.
SELECT_LIKE: Final = 1 << 8  # The result is operand 1 or operand 2, depending on operand 0.

# Terminators.
TERMINATOR: Final = 1 << 9
RETURN_LIKE: Final = 1 << 10  # The terminator forwards its operands to the parent op.
FUNCTION_RETURN: Final = 1 << 11  # The terminator returns from a `FunctionLike` op.

# The structure of regions.
NO_TERMINATOR: Final = 1 << 12  # A region with a single block needs no terminator.
GRAPH_REGIONS: Final = 1 << 13  # A definition need not precede its uses.
ISOLATED: Final = 1 << 14  # The regions use no value that is defined outside the op.
MULTI_BLOCK: Final = 1 << 15  # A region may have several blocks.
OPTIONAL_REGIONS: Final = 1 << 16  # A region may be empty.
RESTRICTED_BODY: Final = 1 << 17  # A pass must not insert an op into the regions.

# The execution of regions.
EXCLUSIVE_REGIONS: Final = 1 << 18  # An operand selects at most one region, which executes once.
EXECUTES_ONCE: Final = 1 << 19  # The only region always executes, once.
REGION_BRANCH: Final = 1 << 20  # The op does nothing but execute a region and forward its yields.
ALLOCATION_SCOPE: Final = 1 << 21  # Leaving the region releases the stack allocations made in it.

# Symbols.
SYMBOL: Final = 1 << 22
SYMBOL_TABLE: Final = 1 << 23
FUNCTION_REFERENCE: Final = 1 << 24  # The result is the function that the attribute `value` names.

UNREGISTERED: Final = 1 << 25
# The parent may also be an op of another dialect, which can implement the required interface.
EXTENSIBLE_PARENTS: Final = 1 << 26

# Data movement.
MOVES_DATA: Final = 1 << 27  # The op may write elements that it reads, unchanged, to other memory.
IRREGULAR_ACCESS: Final = 1 << 28  # An `INDEXED_ACCESS` whose lanes need not keep their positions.
BITCAST_LIKE: Final = 1 << 29  # The result has the bits of the only operand, in any type.
# Nothing states whether the unregistered op copies, allocates or retains a buffer.
UNKNOWN_BUFFER_USE: Final = 1 << 30
SELECTS_LANES: Final = 1 << 31  # Each element of a result is an element of an operand.
KEEPS_LANE_ORDER: Final = 1 << 32  # The result has elements of operand 0, in their order.

YIELD_TRAITS: Final = PURE | TERMINATOR | RETURN_LIKE
CONDITIONAL_TRAITS: Final = NESTED_EFFECTS | EXCLUSIVE_REGIONS | REGION_BRANCH
