"""Op interfaces: what an op's declaration states about its semantics.

Each interface is a field of `OpDefinition`. Analyses and passes query these fields instead of
comparing op names, so they treat a user-declared op like a built-in one. An interface refers to
operand groups and attributes by their declared names.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Final, final

if TYPE_CHECKING:
    from ir.core.operation import Operation, OpOperand, Value

# Memory effects, as bit flags. READ and WRITE apply to buffers only: a tensor is a value.
READ: Final = 1 << 0
WRITE: Final = 1 << 1
FREE: Final = 1 << 2
CAPTURE: Final = 1 << 3  # The op stores the operand itself in memory.
TAKE_ADDRESS: Final = 1 << 4  # A result may hold the address of the operand, in another type.
ALLOCATE_HEAP: Final = 1 << 5
ALLOCATE_STACK: Final = 1 << 6
OBSERVABLE: Final = 1 << 7  # An effect outside the program's memory, such as printing.
ABORT: Final = 1 << 8  # The op may terminate the program.
UNKNOWN: Final = 1 << 9  # The op may have any effect, on any memory. It implies no other flag.

ALLOCATE: Final = ALLOCATE_HEAP | ALLOCATE_STACK
# The discardable attribute of an allocation or a free that the program manages itself.
MANUAL_DEALLOCATION: Final = "bufferization.manual_deallocation"


class Speculatability(Enum):
    """The condition under which an op has no undefined behavior, regardless of its effects.

    `ir.analysis.speculation` evaluates the condition for an op's operands.
    """

    ALWAYS = auto()
    NEVER = auto()
    IF_SHAPES_MATCH = auto()  # Dynamic sizes and positions are consistent.
    IF_DIVISOR_SAFE = auto()  # Operand 1 is neither 0 nor -1.
    IF_INDICES_IN_BOUNDS = auto()  # The group `indices` addresses an element.
    IF_SLICE_IN_BOUNDS = auto()
    IF_DIM_IN_RANGE = auto()  # Operand 1 is less than the rank of operand 0.
    IF_CAST_SAFE = auto()  # The result type asserts nothing that the source type does not.
    IF_AFFINE_DIVISORS_POSITIVE = auto()  # In the attribute `map` or the group `basis`.
    IF_STEPS_POSITIVE = auto()


class ViewKind(Enum):
    """How the elements of a view relate to the elements of its source."""

    CAST = auto()  # The same descriptor, in a more or less static type.
    ANNOTATION = auto()  # The same elements and shape, with another alignment or memory space.
    RESHAPE = auto()  # The same elements in the same row-major order.
    PERMUTATION = auto()  # The same elements, with permuted dimensions.
    SLICE = auto()  # The subset that `ir.core.slices.Slice.from_op` describes.
    REINTERPRET = auto()  # Any part of the source's allocation, with the same base pointer.
    BYTE_OFFSET = auto()  # A part of the source, with a different base pointer.


@final
class ViewLike:
    """Result 0 is a view of the operand named `source`: MLIR's `ViewLikeOpInterface`."""

    def __init__(self, kind: ViewKind, source: str = "source") -> None:
        self.kind = kind
        self.source = source
        self.is_cast: bool = kind is ViewKind.CAST
        self.is_reshape: bool = self.is_cast or kind is ViewKind.RESHAPE
        self.preserves_shape: bool = self.is_cast or kind is ViewKind.ANNOTATION

    def get_source(self, op: Operation) -> OpOperand:
        return op.get_op_operand(self.source)


@final
class LoopLike:
    """The op's regions may execute repeatedly: MLIR's `LoopLikeOpInterface`.

    Args:
        inits: The operand group with the initial loop-carried values, if the loop has one.
        is_parallel: Whether iterations may execute concurrently.
        get_bounds: Returns the lower bound, upper bound and step of each dimension.
        has_affine_bounds: Whether affine maps define the bounds, in place of `get_bounds`.
    """

    def __init__(
        self,
        *,
        inits: str = "",
        is_parallel: bool = False,
        get_bounds: Callable[[Operation], list[tuple[int | Value, int | Value, int | Value]]]
        | None = None,
        has_affine_bounds: bool = False,
    ) -> None:
        self.inits = inits
        self.is_parallel = is_parallel
        self.get_bounds = get_bounds
        self.has_affine_bounds = has_affine_bounds
        self.is_counted: bool = get_bounds is not None or has_affine_bounds
        # Whether inits, region arguments, yielded values and results correspond by index.
        self.has_iter_args: bool = self.is_counted and not is_parallel


@final
class FunctionLike:
    """The op defines a function, whose builtin function type is in the attribute `type_attr`.

    The LLVM and `ml_program` functions do not have this interface: the analyses treat them as
    opaque, as MLIR's One-Shot Module Bufferize does.
    """

    def __init__(self, type_attr: str = "function_type") -> None:
        self.type_attr = type_attr


@final
class CallLike:
    """The op calls a `FunctionLike` op with the operand group `arguments`.

    `callee` names a symbol attribute or, if `is_indirect`, an operand.
    """

    def __init__(self, callee: str, arguments: str, *, is_indirect: bool = False) -> None:
        self.callee = callee
        self.arguments = arguments
        self.is_indirect = is_indirect


class GlobalAccessKind(Enum):
    LOAD = auto()  # Result 0 is the current value of the global.
    STORE = auto()  # The operand `value` becomes the value of the global.
    ADDRESS = auto()  # Result 0 is the buffer of the global.


@final
class GlobalAccess:
    """The op accesses the `GlobalVariable` that the attribute `symbol_attr` names."""

    def __init__(self, kind: GlobalAccessKind, symbol_attr: str) -> None:
        self.kind = kind
        self.symbol_attr = symbol_attr


@final
class GlobalVariable:
    """The op defines a global variable.

    The variable is mutable if the op has the unit attribute `mutable_attr` or, for an op that
    declares `constant_attr` instead, if it lacks that attribute. `value_attr` is its initial value.
    """

    def __init__(self, value_attr: str, *, mutable_attr: str = "", constant_attr: str = "") -> None:
        self.value_attr = value_attr
        self.mutable_attr = mutable_attr
        self.constant_attr = constant_attr

    def is_mutable(self, op: Operation) -> bool:
        if self.mutable_attr:
            return self.mutable_attr in op.attrs
        return self.constant_attr not in op.attrs


@final
class CopyLike:
    """The op only copies all elements of the buffer `source` to the buffer `target`."""

    def __init__(self, source: str, target: str) -> None:
        self.source = source
        self.target = target

    def get_source(self, op: Operation) -> OpOperand:
        return op.get_op_operand(self.source)

    def get_target(self, op: Operation) -> OpOperand:
        return op.get_op_operand(self.target)
