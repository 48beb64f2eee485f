"""Operations, regions, blocks and values.

The ops of a block and the uses of a value are doubly linked lists, so insertion and removal take
constant time.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, final, override

from ir.core.attributes import ArrayAttr, Attributes, DenseIntArrayAttr, IntegerAttr, StringAttr
from ir.core.diagnostics import UNKNOWN_OFFSET, IRError
from ir.core.interning import Attribute
from ir.core.locations import Location
from ir.core.op_definition import OpDefinition
from ir.core.side_tables import TableKey
from ir.core.traits import TERMINATOR
from ir.core.types import MemRefType, ShapedType, Type

if TYPE_CHECKING:
    from ir.core.numbering import OpNumbering

NO_ATTRS: Final[Attributes] = {}


@final
class Value(TableKey):
    """An SSA value: a result of `defining_op` or an argument of `block`. The other is None."""

    def __init__(self, type: Type, defining_op: Operation | None = None, index: int = 0) -> None:
        self.type = type
        self.defining_op = defining_op
        self.block: Block | None = None
        self.index = index
        self.first_use: OpOperand | None = None
        self.name = ""  # The source name, including `%`; empty for a generated value.
        # Set by `ir.syntax.ssa_names`. A field, because a side table would cause cache misses.
        self.printed_name = ""
        self.source_offset: int = UNKNOWN_OFFSET
        self.location: Location | None = None  # Set only on block arguments.
        # Set by a conversion that has removed this value but may not have updated its users yet.
        self.replacement: Value | None = None

    @property
    def uses(self) -> list[OpOperand]:
        """A new list of the uses, most recently added first. Safe to iterate while editing."""
        uses: list[OpOperand] = []
        use = self.first_use
        while use is not None:
            uses.append(use)
            use = use.next
        return uses

    @property
    def has_uses(self) -> bool:
        return self.first_use is not None

    @property
    def single_use(self) -> OpOperand | None:
        """The only use, or None if there are zero or several uses."""
        use = self.first_use
        return use if use is not None and use.next is None else None

    @property
    def owner(self) -> Operation:
        """The defining op of a result, or the parent op of a block argument's block."""
        op = self.defining_op
        return op if op is not None else self.parent_block.owner

    @property
    def parent_block(self) -> Block:
        op = self.defining_op
        block = self.block if op is None else op.block
        assert block is not None
        return block

    @property
    def shaped_type(self) -> ShapedType:
        type = self.type
        assert isinstance(type, ShapedType)
        return type

    @property
    def memref_type(self) -> MemRefType:
        type = self.type
        assert isinstance(type, MemRefType)
        return type

    def get_defining_op(self, definition: OpDefinition) -> Operation | None:
        """Return the defining op if it is an instance of `definition`, else None."""
        op = self.defining_op
        return op if op is not None and op.definition is definition else None

    def replace_all_uses_with(self, replacement: Value) -> None:
        if replacement is not self:
            while (use := self.first_use) is not None:
                use.set(replacement)

    @override
    def __repr__(self) -> str:
        return f"{self.name or '%?'}: {self.type}"


@final
class OpOperand(TableKey):
    """A use of `value` as operand `index` of `owner`.

    `group_index` identifies the declared operand group, and `index_in_group` the operand within it.
    """

    def __init__(
        self, owner: Operation, value: Value, index: int, group_index: int, index_in_group: int
    ) -> None:
        self.owner = owner
        self.value = value
        self.index = index
        self.group_index = group_index
        self.index_in_group = index_in_group
        self.source_offset: int = UNKNOWN_OFFSET
        self.previous: OpOperand | None = None
        self.next: OpOperand | None = None
        self._link()

    def _link(self) -> None:
        head = self.value.first_use
        self.next = head
        if head is not None:
            head.previous = self
        self.value.first_use = self

    def drop(self) -> None:
        """Unlink this operand from the use list of `value`."""
        previous, following = self.previous, self.next
        if previous is not None:
            previous.next = following
        elif self.value.first_use is self:
            self.value.first_use = following
        if following is not None:
            following.previous = previous
        self.previous = self.next = None

    def set(self, value: Value) -> None:
        self.drop()
        self.value = value
        self._link()

    @property
    def is_init(self) -> bool:
        """Whether this operand is a destination of a destination-style op."""
        return self.group_index == self.owner.definition.init_group_index

    @override
    def __repr__(self) -> str:
        return f"operand {self.index} of {self.owner!r}"


@final
class Operation:
    """An instance of the op that `definition` declares. Ops have no subclasses."""

    def __init__(self, definition: OpDefinition, source_offset: int = UNKNOWN_OFFSET) -> None:
        # mypyc lays out the fields in this order. Those that every walk reads share a cache line.
        self.next: Operation | None = None
        self.regions: tuple[Region, ...] = ()
        self.definition = definition
        self.op_operands: list[OpOperand] = []
        self.results: list[Value] = []
        self.attrs: Attributes = NO_ATTRS  # Shared between ops: use `set_attr`, never mutate.
        self.successors: tuple[Block, ...] = ()
        self.block: Block | None = None
        self.start_index = 0  # Owned by an `ir.core.numbering.OpNumbering`.
        self.end_index = 0
        self.previous: Operation | None = None
        # The offset of the op's name in the source. A generated op inherits that of its origin.
        self.source_offset = source_offset
        self.source_end_offset: int = UNKNOWN_OFFSET  # Known only for a parsed op.
        self.location: Location | None = None

    @property
    def name(self) -> str:
        return self.definition.name

    def create_error(self, message: str) -> IRError:
        """Return an error located at this op, with `message` prefixed by the op's name."""
        return IRError(f"'{self.definition.name}' op {message}", self.source_offset)

    @override
    def __repr__(self) -> str:
        return self.definition.name

    # Operands.

    @property
    def operands(self) -> list[Value]:
        return [use.value for use in self.op_operands]

    def get_group_index(self, group: str) -> int:
        return self.definition.groups[group].index

    def get_group_operands(self, group_index: int) -> list[OpOperand]:
        return [use for use in self.op_operands if use.group_index == group_index]

    def find_first_operand(self, group_index: int) -> OpOperand | None:
        for use in self.op_operands:
            if use.group_index == group_index:
                return use
        return None

    def get_op_operand(self, group: str) -> OpOperand:
        """Return the first operand of `group`, which must not be empty."""
        use = self.find_first_operand(self.get_group_index(group))
        assert use is not None
        return use

    def get_operand(self, group: str) -> Value:
        return self.get_op_operand(group).value

    def get_optional_operand(self, group: str) -> Value | None:
        use = self.find_first_operand(self.get_group_index(group))
        return None if use is None else use.value

    def get_operands(self, group: str) -> list[Value]:
        group_index = self.get_group_index(group)
        return [use.value for use in self.op_operands if use.group_index == group_index]

    @property
    def inits(self) -> list[OpOperand]:
        """The destination operands, if this op is destination-style."""
        return self.get_group_operands(self.definition.init_group_index)

    def get_group_sizes(self) -> list[int]:
        sizes = [0] * len(self.definition.operands)
        for use in self.op_operands:
            sizes[use.group_index] += 1
        return sizes

    def add_operand(self, value: Value, group_index: int) -> OpOperand:
        """Append `value` to the operand group `group_index`."""
        uses = self.op_operands
        index = len(uses)
        while index and uses[index - 1].group_index > group_index:
            index -= 1
            uses[index].index += 1
        offset = (
            uses[index - 1].index_in_group + 1
            if index and uses[index - 1].group_index == group_index
            else 0
        )
        use = OpOperand(self, value, index, group_index, offset)
        if index == len(uses):
            uses.append(use)
        else:
            uses.insert(index, use)
        return use

    def set_operands(self, values: list[Value], sizes: list[int] | None = None) -> None:
        """Replace all operands with `values`.

        `sizes` is the operand count of each group. If it is None, the first variadic group takes
        all values that the single-operand groups leave.
        """
        self.drop_operands()
        definition, uses = self.definition, self.op_operands
        if sizes is None and not definition.variadic_operands:
            for index, value in enumerate(values):
                uses.append(OpOperand(self, value, index, index, 0))
            return
        if sizes is None:
            group_count = len(definition.operands)
            variadic_groups = definition.variadic_operands
            sizes = [1] * group_count
            for group_index in variadic_groups:
                sizes[group_index] = 0
            sizes[variadic_groups[0]] = max(len(values) - group_count + len(variadic_groups), 0)
        for group_index, size in enumerate(sizes):
            for offset in range(size):
                uses.append(OpOperand(self, values[len(uses)], len(uses), group_index, offset))

    def set_operand_group(self, group: str, values: list[Value]) -> None:
        group_index, sizes = self.get_group_index(group), self.get_group_sizes()
        start = sum(sizes[:group_index])
        operands = self.operands
        operands[start : start + sizes[group_index]] = values
        sizes[group_index] = len(values)
        self.set_operands(operands, sizes)

    def drop_operands(self) -> None:
        if self.op_operands:
            for use in self.op_operands:
                use.drop()
            self.op_operands = []

    # Results.

    @property
    def result(self) -> Value:
        return self.results[0]

    def add_result(self, type: Type) -> Value:
        value = Value(type, self, len(self.results))
        self.results.append(value)
        return value

    def set_results(self, values: list[Value]) -> None:
        """Make `values` the results of this op. The values keep their uses and names."""
        self.results = values
        for index, value in enumerate(values):
            value.defining_op, value.block, value.index = self, None, index

    @property
    def has_uses(self) -> bool:
        for result in self.results:
            if result.first_use is not None:
                return True
        return False

    # Attributes. The typed getters are for properties, whose types the verifier has checked.

    def set_attr(self, name: str, value: Attribute | None) -> None:
        """Set the attribute `name` to `value`, or remove it if `value` is None."""
        attrs = {} if self.attrs is NO_ATTRS else self.attrs.copy()
        if value is None:
            attrs.pop(name, None)
        else:
            attrs[name] = value
        self.attrs = attrs

    def get_attr(self, name: str) -> Attribute | None:
        """Return the attribute `name`, or the declared default if it is not set."""
        attribute = self.attrs.get(name)
        if attribute is None and (spec := self.definition.attrs.get(name)) is not None:
            return spec.default
        return attribute

    def get_int_attr(self, name: str) -> int:
        attribute = self.get_attr(name)
        assert isinstance(attribute, IntegerAttr)
        return attribute.value

    def get_int_array(self, name: str) -> tuple[int, ...]:
        attribute = self.get_attr(name)
        assert isinstance(attribute, DenseIntArrayAttr)
        return attribute.values

    def get_str_attr(self, name: str) -> str:
        attribute = self.get_attr(name)
        assert isinstance(attribute, StringAttr)
        return attribute.value

    def get_array_items(self, name: str) -> tuple[Attribute, ...]:
        """Return the items of the array attribute `name`, or an empty tuple if it is absent."""
        attribute = self.get_attr(name)
        return attribute.items if isinstance(attribute, ArrayAttr) else ()

    def get_enum_keyword(self, name: str) -> str:
        attribute, enumeration = self.get_attr(name), self.definition.attrs[name].enumeration
        assert attribute is not None and enumeration is not None
        return enumeration.get_keyword(attribute)

    def get_discardable_attrs(self) -> Attributes:
        """Return a new dictionary of the attributes that are not declared properties."""
        properties = self.definition.attrs
        return {name: value for name, value in self.attrs.items() if name not in properties}

    # Structure.

    @property
    def parent(self) -> Operation | None:
        block = self.block
        region = None if block is None else block.region
        return None if region is None else region.parent_op

    @property
    def parent_block(self) -> Block:
        block = self.block
        assert block is not None
        return block

    @property
    def body(self) -> Block:
        """The entry block of the first region."""
        return self.regions[0].blocks[0]

    def add_region(self, region: Region) -> Region:
        region.parent_op, region.index = self, len(self.regions)
        self.regions = (*self.regions, region) if self.regions else (region,)
        return region

    def set_regions(self, regions: Sequence[Region]) -> None:
        self.regions = tuple(regions)
        for index, region in enumerate(self.regions):
            region.parent_op, region.index = self, index

    def is_nested_in(self, ancestor: Operation) -> bool:
        """Return whether `ancestor` is a proper ancestor of this op. Needs no numbering."""
        op = self.parent
        while op is not None and op is not ancestor:
            op = op.parent
        return op is not None

    def unlink(self) -> None:
        """Detach this op from its block. The op keeps its operands and can be reinserted."""
        block = self.block
        if block is None:
            return
        previous, following = self.previous, self.next
        if previous is None:
            block.first = following
        else:
            previous.next = following
        if following is None:
            block.last = previous
        else:
            following.previous = previous
        self.block = None
        self.previous = self.next = None

    def erase(self) -> None:
        """Erase this op and all nested ops. The `block` of each erased op becomes None."""
        self.unlink()
        self.drop_operands()
        for region in self.regions:
            for block in region.blocks:
                while (op := block.last) is not None:
                    op.erase()

    def break_cycles(self) -> None:
        """Remove the cyclic references of this op and its nested ops, which become unusable.

        Reference counting then frees them, in less than half the time of a garbage collection.
        """
        for use in self.op_operands:
            use.value.first_use = use.previous = use.next = None
        self.op_operands.clear()
        self.results.clear()
        self.previous = self.next = None
        for region in self.regions:
            for block in region.blocks:
                op, block.first, block.last = block.first, None, None
                while op is not None:
                    current, op = op, op.next
                    current.break_cycles()
                block.arguments.clear()
            region.blocks.clear()
            region.parent_op = region.numbering = None

    def move_before(self, anchor: Operation) -> None:
        self.unlink()
        anchor.parent_block.insert(self, anchor)

    def replace_with(self, values: Sequence[Value]) -> None:
        """Replace the uses of each result with the corresponding entry of `values`, and erase."""
        for index, result in enumerate(self.results):
            result.replace_all_uses_with(values[index])
        self.erase()


@final
class Block:
    def __init__(self) -> None:
        self.arguments: list[Value] = []
        self.first: Operation | None = None
        self.last: Operation | None = None
        self.region: Region | None = None
        self.start_index = 0
        self.end_index = 0

    @property
    def ops(self) -> list[Operation]:
        """A new list of the ops. Safe to iterate while editing the block."""
        ops: list[Operation] = []
        op = self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    @property
    def parent_region(self) -> Region:
        region = self.region
        assert region is not None
        return region

    @property
    def owner(self) -> Operation:
        return self.parent_region.owner

    @property
    def terminator(self) -> Operation:
        op = self.last
        assert op is not None
        return op

    @property
    def successors(self) -> tuple[Block, ...]:
        op = self.last
        return () if op is None else op.successors

    def is_terminated(self) -> bool:
        return self.last is not None and self.last.definition.has_any_trait(TERMINATOR)

    def find_ancestor_op(self, op: Operation) -> Operation | None:
        """Return the op of this block that is `op` or contains `op`. Needs no numbering."""
        current: Operation | None = op
        while current is not None and current.block is not self:
            current = current.parent
        return current

    def add_argument(self, type: Type) -> Value:
        value = Value(type, None, len(self.arguments))
        value.block = self
        self.arguments.append(value)
        return value

    def set_arguments(self, values: list[Value]) -> None:
        """Make `values` the arguments of this block. The values keep their uses and names."""
        self.arguments = values
        for index, value in enumerate(values):
            value.defining_op, value.block, value.index = None, self, index

    def insert(self, op: Operation, before: Operation | None = None) -> Operation:
        """Insert the detached `op` ahead of `before`, or at the end if `before` is None."""
        previous = self.last if before is None else before.previous
        op.block, op.previous, op.next = self, previous, before
        if previous is None:
            self.first = op
        else:
            previous.next = op
        if before is None:
            self.last = op
        else:
            before.previous = op
        return op


@final
class Region:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.parent_op: Operation | None = None
        self.index = 0
        # In an op's first region: the latest numbering rooted at that op.
        self.numbering: OpNumbering | None = None

    @property
    def owner(self) -> Operation:
        op = self.parent_op
        assert op is not None
        return op

    def add_block(self, block: Block) -> Block:
        block.region = self
        self.blocks.append(block)
        return block


def get_types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def walk_post_order(root: Operation) -> list[Operation]:
    """Return `root` and its nested ops in text order, each op after the ops nested in it."""
    ops: list[Operation] = []
    _collect_ops(root, ops, False)
    return ops


def walk_pre_order(root: Operation) -> list[Operation]:
    """Return `root` and its nested ops in text order, each op before the ops nested in it."""
    ops: list[Operation] = []
    _collect_ops(root, ops, True)
    return ops


def _collect_ops(op: Operation, ops: list[Operation], is_pre_order: bool) -> None:
    if is_pre_order:
        ops.append(op)
    for region in op.regions:
        for block in region.blocks:
            child = block.first
            while child is not None:
                if child.regions:
                    _collect_ops(child, ops, is_pre_order)
                else:
                    ops.append(child)
                child = child.next
    if not is_pre_order:
        ops.append(op)
