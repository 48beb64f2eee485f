"""The JSON format in which users declare ops and types; see docs/models.md.

`validation` checks declarations against these types, and the service derives their OpenAPI schemas.
Both read the annotations at run time, so mypyc does not compile this module.
"""

from typing import Literal, Required, TypedDict


class AliasDeclaration(TypedDict, total=False):
    """A result that shares the buffer of an operand if that operand bufferizes in place."""

    result: Required[str]
    """The name of a result group."""
    relation: Literal["equivalent", "unknown"]
    """`equivalent` (the default) for the same buffer, `unknown` for any part of it."""
    definite: bool
    """Whether the result aliases the operand on every execution. Default: true."""


class GroupDeclaration(TypedDict, total=False):
    """The keys that operand groups and result groups have in common."""

    name: Required[str]
    """The name by which formats and aliases refer to the group."""
    count: Literal["one", "optional", "many"]
    """The number of values in the group. Default: one."""
    type: Literal["index"]
    """The type of each value in the group, if it is fixed."""
    same_type_as: str
    """The name of another group, or of a typed attribute, that has the same type."""
    element_type_of: str
    """The name of another group, whose element type is the type of this group."""


class OperandDeclaration(GroupDeclaration, total=False):
    """A group of operands."""

    reads: bool
    """Whether the op reads the contents of the operand. Default: true."""
    writes: bool
    """Whether the op writes the buffer of the operand. Default: false."""
    aliases: list[AliasDeclaration]
    stored_to: str
    """The operand group with the memory to which the op copies this operand.

    On buffers, the report counts that copy.
    """


class ResultDeclaration(GroupDeclaration, total=False):
    """A group of results."""

    allocates: bool
    """Whether the result is a new buffer with the identity layout. Default: false."""
    writable: bool
    """Whether other ops may write the buffer of the result. Default: true."""
    loaded_from: str
    """The operand group with the memory of which this result is a read-only view."""


class RegionDeclaration(TypedDict, total=False):
    """A region with one block."""

    name: Required[str]
    """The name by which formats refer to the region."""
    kind: Required[Literal["payload", "body"]]
    """A `payload` computes scalars repeatedly. A `body` executes once and yields the results."""
    arguments: str
    """For a `body`, the operand group whose values become the block arguments."""


class OpDeclaration(TypedDict, total=False):
    """The syntax and the bufferization model of an op."""

    role: Literal[
        "function", "initializer", "call", "return", "yield", "view", "copy", "destination_style"
    ]
    """The kind of built-in op that this op behaves like."""
    operands: list[OperandDeclaration]
    results: list[ResultDeclaration]
    regions: list[RegionDeclaration]
    inits: list[str]
    """For `destination_style`, the operand groups that are tied to the results, in order."""
    segment_sizes: bool
    """Whether the generic form has `operandSegmentSizes`. Default: if the sizes are ambiguous."""
    implicit_terminator: str
    """The op with the role `yield` that the custom syntax omits if it has no operands."""
    attributes: list[str]
    """The names of the attributes that `format` refers to."""
    attribute_kinds: dict[
        str,
        Literal["i32", "i64", "index", "bool", "i64_array", "unit", "string", "symbol_name"],
    ]
    """The attributes that `format` writes in the short form of their kind, by name."""
    format: str
    """The custom syntax, in MLIR's `assemblyFormat` language."""
    pure: bool
    """Whether the op has no side effects on tensors. Default: false."""
    elementwise: bool
    """Whether an input may share its buffer with a destination. Default: false."""
    buffer_op: str
    """The name of the op on buffers. Default: the same name."""
    buffer_format: str
    """The custom syntax of the op on buffers."""
    keeps_tensors: bool
    """Whether the op has no form on buffers, and so keeps its tensor types. Default: false."""
    review: list[str]
    """Notes for the reader, which oneshot ignores. `draft-models` lists its guesses here."""


class TypeDeclaration(TypedDict):
    """A tensor-like type."""

    buffer: str
    """The name of the corresponding buffer-like type, such as `!my.buffer`."""


class ModelDeclarations(TypedDict, total=False):
    """Ops and tensor-like types of your own dialects, by name."""

    ops: dict[str, OpDeclaration]
    types: dict[str, TypeDeclaration]
