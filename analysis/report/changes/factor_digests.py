"""Digests the code that determines each unknown factor: its backward slice in the input.

Two factors with the same digest are the same function of the program's inputs. A digest is
independent of value names, of lines, and of the code outside the slice. Baselines store digests, so
a change to the labels or to the dependencies here requires every user to update theirs.
"""

from collections import Counter
from enum import Enum
from hashlib import sha256
from typing import TYPE_CHECKING, Final, final

from ir.analysis.buffer_edges import get_control_flow_edges, get_defined_values
from ir.analysis.call_graph import is_direct_call
from ir.analysis.dynamic_sizes import get_explicit_size, get_same_shape_operand
from ir.core import interfaces, traits
from ir.core.dense_elements import DenseElementsAttr, DenseResourceAttr
from ir.core.graphs import find_strongly_connected_components
from ir.core.opaque import get_opaque_syntax, get_symbol_references
from ir.core.operation import Operation, OpOperand, Region, Value, walk_pre_order
from ir.core.program import Program
from ir.core.symbols import SymbolTableCollection, get_symbol_name, is_public
from ir.core.types import DYNAMIC, ShapedType, Type, is_dialect_type
from ir.dialects import scf
from ir.dialects.common.functions import is_external
from ir.dialects.loader import load_dialect_ops

if TYPE_CHECKING:
    from analysis.report.schema import UnknownFactor

_DIGEST_LENGTH: Final = 16


class _Kind(Enum):
    VALUE = 0  # A result or a block argument, with its contents if it is a buffer.
    OP = 1  # All that an op does, including its regions.
    CONTROL = 2  # Which blocks of a region run, and how often, each time its owner does.
    CONTEXT = 3  # The same for one call of the enclosing function.
    CONTENTS = 4  # The contents of a global.
    SHAPE = 5  # The sizes of a shaped value, without its elements.
    SHAPES = 6  # Those of an op's operands, results and entry block arguments.


@final
class _Node:
    def __init__(self, kind: _Kind, op: Operation, value: Value | None) -> None:
        """`op` is the subject, the owner of the region, or the owner of `value`."""
        self.kind = kind
        self.op = op
        self.value = value
        self.digest = ""


def compute_factor_digests(program: Program, entries: list[UnknownFactor]) -> list[str]:
    """Return a digest for each of `entries`, from the report on the unmodified `program`."""
    graph = _DependenceGraph(program)
    roots = [graph.get_root(entry) for entry in entries]
    graph.compute_digests()
    return [root.digest[:_DIGEST_LENGTH] for root in roots]


def _hash_text(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()


def _may_be_mutable(value: Value) -> bool:
    """Return whether `value` is a buffer, or has a dialect's type and so may be a pointer."""
    return value.type.is_buffer or is_dialect_type(value.type)


@final
class _DependenceGraph:
    """The data, memory and control dependences of the roots. Each node is visited once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._symbols = SymbolTableCollection()
        self._nodes: dict[tuple[_Kind, object], _Node] = {}
        self._worklist: list[_Node] = []
        # The innermost symbol's name and the index in pre-order, so that functions may move.
        self._positions: dict[Operation, tuple[str, int]] = {}
        self._by_location: dict[tuple[int, int], Operation] = {}
        self._incoming: dict[Value, list[Value]] = {}
        self._argument_indices: dict[Value, int] = {}
        self._shape_origins: dict[Value, Value] = {}
        self._forwarded: set[OpOperand] = set()
        self._symbol_users: dict[Operation, list[Operation]] = {}
        # For a mutable global whose name is irrelevant, its index among equal definitions.
        self._global_indices: dict[Operation, int] = {}
        global_counts: Counter[str] = Counter()
        for op in walk_pre_order(program.module):
            outer_name = "" if op.block is None else self._positions[op.parent_block.owner][0]
            is_anonymous = _is_name_irrelevant(op)
            name = None if is_anonymous else get_symbol_name(op)
            self._positions[op] = name or outer_name, len(self._positions)
            if is_anonymous and _is_mutable_global(op):
                key = self._hash_op(op)
                self._global_indices[op] = global_counts[key]
                global_counts[key] += 1
            location = program.source.get_line_and_column(max(op.source_offset, 0))
            self._by_location.setdefault(location, op)
            for use, value in get_control_flow_edges(op):
                self._incoming.setdefault(value, []).append(use.value)
                self._forwarded.add(use)
            for result in op.results:
                if (source := _get_shape_source(result)) is not None:
                    self._shape_origins[result] = self._shape_origins.get(source, source)
            for symbol in self._resolve_symbols(op):
                self._symbol_users.setdefault(symbol, []).append(op)
        for users in self._symbol_users.values():
            users.sort(key=self._positions.__getitem__)

    def get_root(self, entry: UnknownFactor) -> _Node:
        op = self._by_location.get((entry["line"], entry["column"]))
        if op is None or op.block is None:
            return self._get_node(_Kind.OP, self._program.module)
        if entry["kind"] == "size" and _select_dynamic(op.operands + get_defined_values(op)):
            return self._get_node(_Kind.SHAPES, op)
        if entry["kind"] == "recursion":
            return self._get_node(_Kind.CONTEXT, op.parent_block.owner)
        if entry["kind"] == "loop" and op.successors:
            return self._get_node(_Kind.CONTROL, op.parent_block.owner)
        is_loop = entry["kind"] == "loop" and len(op.regions) > 0
        return self._get_node(_Kind.CONTROL if is_loop else _Kind.OP, op)

    def compute_digests(self) -> None:
        """Set the `digest` of each node. The nodes of a cycle are numbered in program order."""
        dependencies: dict[_Node, list[_Node]] = {}
        for node in self._worklist:
            dependencies[node] = self._get_dependencies(node)
        for component in reversed(find_strongly_connected_components(dependencies)):
            component.sort(key=self._get_sort_key)
            for index, node in enumerate(component):
                node.digest = str(index)
            lines = [
                " ".join([self._get_label(node), *[item.digest for item in dependencies[node]]])
                for node in component
            ]
            digest = _hash_text("\n".join(lines))
            for node in component:
                node.digest = _hash_text(digest + node.digest)

    def _get_sort_key(self, node: _Node) -> tuple[str, int, int, int, int]:
        value = node.value
        name, position = self._positions[node.op]
        if value is None:
            return name, position, node.kind.value, 0, 0
        first = None if value.block is None else value.block.first
        block_position = -1 if first is None else self._positions[first][1]
        return name, position, node.kind.value, block_position, value.index

    def _get_node(self, kind: _Kind, op: Operation, value: Value | None = None) -> _Node:
        key = (kind, op if value is None else value)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = _Node(kind, op, value)
            self._worklist.append(node)
        return node

    def _get_value_nodes(self, values: list[Value]) -> list[_Node]:
        return [self._get_node(_Kind.VALUE, value.owner, value) for value in values]

    def _get_shape_nodes(self, values: list[Value]) -> list[_Node]:
        origins = [self._shape_origins.get(value, value) for value in values]
        return [self._get_node(_Kind.SHAPE, origin.owner, origin) for origin in origins]

    def _resolve_symbols(self, op: Operation) -> list[Operation]:
        symbols = [self._symbols.lookup(op, name) for name in get_symbol_references(op)]
        return [symbol for symbol in symbols if symbol is not None]

    def _get_dependencies(self, node: _Node) -> list[_Node]:
        op, value = node.op, node.value
        if node.kind is _Kind.SHAPES:
            return self._get_shape_nodes(_select_dynamic(op.operands + get_defined_values(op)))
        if value is not None:
            if node.kind is _Kind.SHAPE:
                return self._get_shape_sources(value) if _select_dynamic([value]) else []
            nodes = self._get_value_sources(value)
            if _may_be_mutable(value):
                users = [use.owner for use in value.uses]
                nodes += self._get_writers(sorted(users, key=self._positions.__getitem__))
            return nodes
        if node.kind is _Kind.CONTROL:
            return self._get_conditions(op)
        if node.kind is _Kind.CONTEXT:
            nodes = [self._get_node(_Kind.CONTROL, op)]
            if op.block is not None and op.definition.function is None:
                nodes.append(self._get_node(_Kind.CONTEXT, op.parent_block.owner))
            return nodes
        if node.kind is _Kind.CONTENTS:
            is_constant = op.definition.global_variable is not None and not _is_mutable_global(op)
            users = [] if is_constant else self._symbol_users.get(op, [])
            return [self._get_node(_Kind.OP, op), *self._get_writers(users)]
        if op.definition.has_any_trait(traits.DIM_LIKE):
            return self._get_value_nodes(op.operands[1:]) + self._get_shape_nodes(op.operands[:1])
        nodes = self._get_value_nodes(op.operands)
        nodes += self._get_value_nodes([item for item in op.results if _may_be_mutable(item)])
        for region in op.regions:
            for block in region.blocks:
                nodes += [self._get_node(_Kind.OP, child) for child in block.ops]
        for symbol in self._resolve_symbols(op):
            is_function = symbol.definition.function is not None
            nodes.append(self._get_node(_Kind.OP if is_function else _Kind.CONTENTS, symbol))
        return nodes

    def _get_value_sources(self, value: Value) -> list[_Node]:
        owner, block = value.owner, value.block
        if value in self._incoming:
            return [
                *self._get_value_nodes(self._incoming[value]),
                self._get_node(_Kind.CONTROL, owner),
            ]
        if block is None:
            return [self._get_node(_Kind.OP, owner)]
        if owner.definition.function is not None and block is owner.body:
            return self._get_value_nodes(self._get_passed_values(value))
        is_induction_variable = owner.definition.loop is not None and not value.type.is_tensor
        return [self._get_node(_Kind.CONTROL if is_induction_variable else _Kind.OP, owner)]

    def _get_passed_values(self, argument: Value) -> list[Value]:
        users = self._symbol_users.get(argument.owner, [])
        calls = [op for op in users if op.definition.call is not None]
        return [call.op_operands[argument.index].value for call in calls]

    def _get_shape_sources(self, value: Value) -> list[_Node]:
        """Return the nodes that determine the dynamic sizes of `value`."""
        owner, type = value.owner, value.shaped_type
        if value in self._incoming:
            control = self._get_node(_Kind.CONTROL, owner)
            return [*self._get_shape_nodes(self._incoming[value]), control]
        if owner.definition.function is not None and value.block is owner.body:
            return self._get_shape_nodes(self._get_passed_values(value))
        dims = [dim for dim, size in enumerate(type.shape) if size == DYNAMIC]
        sizes = [size for dim in dims if isinstance(size := get_explicit_size(value, dim), Value)]
        if type.has_rank and len(sizes) == len(dims):
            return self._get_value_nodes(sizes)
        shaped = [item for item in owner.operands if isinstance(item.type, ShapedType)]
        has_shape_operand = "shape" in owner.definition.groups
        if has_shape_operand or not owner.definition.has_any_trait(
            traits.PURE | traits.NESTED_EFFECTS
        ):
            return [self._get_node(_Kind.OP, owner)]
        scalars = [item for item in owner.operands if not isinstance(item.type, ShapedType)]
        return self._get_value_nodes(scalars) + self._get_shape_nodes(shaped)

    def _get_writers(self, users: list[Operation]) -> list[_Node]:
        """Return the nodes of the `users` of some memory that may write it or create an alias."""
        nodes: list[_Node] = []
        for op in users:
            definition, parent = op.definition, op.parent_block.owner
            if definition.has_any_trait(traits.TERMINATOR):
                if not definition.has_any_trait(traits.FUNCTION_RETURN):
                    nodes.append(self._get_node(_Kind.OP, parent))
            elif (
                definition.effects & ~(interfaces.READ | interfaces.FREE)
                or op.regions
                or any(_may_be_mutable(result) for result in op.results)
            ):
                nodes += [self._get_node(_Kind.OP, op), self._get_node(_Kind.CONTEXT, parent)]
        return nodes

    def _get_conditions(self, op: Operation) -> list[_Node]:
        """Return the nodes that decide which blocks of the regions of `op` run, and how often."""
        definition = op.definition
        if op.definition is scf.WHILE:
            return self._get_value_nodes(op.body.terminator.operands[:1])
        if not (
            definition.loop is not None
            or definition.function is not None
            or definition.has_any_trait(traits.REGION_BRANCH | traits.EXECUTES_ONCE)
        ):
            return [self._get_node(_Kind.OP, op)]
        uses = [use for use in op.op_operands if not use.is_init]
        for region in op.regions:
            uses += _get_branch_operands(region)
        return self._get_value_nodes([use.value for use in uses if use not in self._forwarded])

    def _get_label(self, node: _Node) -> str:
        op, value = node.op, node.value
        if value is not None:
            index = -1 if value in self._incoming else self._get_index(value)
            is_computed = node.kind is _Kind.SHAPE and value.block is None
            return f"{index} {value.type.text}{self._hash_op(op) if is_computed else ''}"
        if node.kind is _Kind.CONTEXT or node.kind is _Kind.SHAPES:
            return node.kind.name
        parts = [node.kind.name, self._hash_op(op)]
        if op in self._global_indices:
            parts.append(str(self._global_indices[op]))
        for region in op.regions:
            indices = {block: index for index, block in enumerate(region.blocks)}
            for block in region.blocks:
                parts.append(str([indices[successor] for successor in block.successors]))
                if node.kind is _Kind.CONTROL and block.successors:
                    parts.append(self._hash_op(block.terminator))
                elif node.kind is _Kind.OP:
                    parts.append(str(len(block.ops)))
        if node.kind is _Kind.OP:
            parts += [value.type.text for value in op.operands + op.results]
        return " ".join(parts)

    def _get_index(self, value: Value) -> int:
        """Return the index of `value`; for a function's argument, among those of its type."""
        block = value.block
        if block is None or block.owner.definition.function is None:
            return value.index
        if not _may_be_mutable(value) and self._has_only_known_calls(block.owner):
            return -1  # The operands of the calls are dependencies, which identify the argument.
        if value not in self._argument_indices:
            counts: dict[Type, int] = {}
            for argument in block.arguments:
                self._argument_indices[argument] = counts.get(argument.type, 0)
                counts[argument.type] = self._argument_indices[argument] + 1
        return self._argument_indices[value]

    def _has_only_known_calls(self, function: Operation) -> bool:
        users = self._symbol_users.get(function, [])
        return bool(users) and not is_public(function) and all(is_direct_call(op) for op in users)

    def _get_irrelevant_attr(self, op: Operation) -> str:
        """Return the attribute of `op` that names a symbol whose definition is a dependency."""
        if _is_name_irrelevant(op):
            return "sym_name"
        call, access = op.definition.call, op.definition.global_access
        symbols = self._resolve_symbols(op) if call is not None or access is not None else []
        if call is not None:
            functions = [symbol for symbol in symbols if symbol.definition.function is not None]
            return call.callee if len(functions) == 1 and not is_external(functions[0]) else ""
        if access is not None and len(symbols) == 1 and _is_name_irrelevant(symbols[0]):
            return access.symbol_attr
        return ""

    def _hash_op(self, op: Operation) -> str:
        """Return the digest of the name and attributes of `op`; of a function, its name alone."""
        parts, irrelevant_attr = [op.name], self._get_irrelevant_attr(op)
        for name in sorted(op.attrs) if op.definition.function is None else []:
            attribute = op.attrs[name]
            if name == irrelevant_attr or _is_discardable(op, name):
                continue
            parts.append(f"{name}={attribute.text}")
            if isinstance(attribute, DenseResourceAttr):
                parts.append(
                    sha256(self._program.get_resource_data(attribute.key) or b"").hexdigest()
                )
        syntax = get_opaque_syntax(op)
        for fragment in [] if syntax is None else syntax.fragments:
            alias = fragment.attribute
            parts += fragment.text.split() if alias is None else [alias.text]
        return _hash_text(" ".join(parts))


def _is_mutable_global(op: Operation) -> bool:
    variable = op.definition.global_variable
    return variable is not None and variable.is_mutable(op)


def _is_name_irrelevant(op: Operation) -> bool:
    """Return whether `op` is a global whose contents no code outside the module can choose."""
    variable = op.definition.global_variable
    if variable is None or (variable.is_mutable(op) and is_public(op)):
        return False
    return isinstance(op.attrs.get(variable.value_attr), DenseElementsAttr)


def _is_discardable(op: Operation, name: str) -> bool:
    """Return whether the attribute `name` is known not to affect what `op` computes.

    An unknown or declared op may have inherent attributes that its definition does not list.
    """
    definition = op.definition
    return (
        name not in definition.attrs
        and load_dialect_ops(definition.dialect).get(op.name) is definition
    )


def _select_dynamic(values: list[Value]) -> list[Value]:
    return [
        value for value in values if isinstance(value.type, ShapedType) and not value.type.is_static
    ]


def _get_shape_source(result: Value) -> Value | None:
    """Return the operand that `result` has the shape of: its destination, or that of a cast."""
    op, loop = result.owner, result.owner.definition.loop
    if not _select_dynamic([result]) or (loop is not None and not loop.is_parallel):
        return None
    inits = op.inits
    return (
        inits[result.index].value if len(inits) == len(op.results) else get_same_shape_operand(op)
    )


def _get_branch_operands(region: Region) -> list[OpOperand]:
    return [
        use for block in region.blocks if block.successors for use in block.terminator.op_operands
    ]
