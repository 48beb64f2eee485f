"""Verifies IR against the op declarations. Later stages assume that the IR is valid."""

from collections.abc import Callable
from typing import Final, final

from ir.core import interfaces, traits
from ir.core.attributes import StringAttr, SymbolRefAttr, TypedAttr
from ir.core.constraints import OPTIONAL, SINGLE, VARIADIC, Property
from ir.core.dense_elements import DenseElementsAttr
from ir.core.diagnostics import IRError, truncate_text
from ir.core.dominance import DominanceInfo, number_in_text_order
from ir.core.interning import Attribute
from ir.core.op_definition import ValueGroup, distribute_group_sizes
from ir.core.operation import Block, Operation, OpOperand, Region, Value, walk_pre_order
from ir.core.registry import DIALECTS
from ir.core.signatures import SignatureCache
from ir.core.symbols import SymbolTableCollection
from ir.core.types import ShapedType, Type, are_compatible_shapes

_VISIBILITIES: Final = ("public", "private", "nested")


def verify(root: Operation) -> SymbolTableCollection:
    """Verify and renumber the ops in `root`, and return the symbol tables that this has built.

    Raise IRError for the first violation.
    """
    verifier = Verifier(DominanceInfo(number_in_text_order(root, "the verifier")))
    verifier.verify_operation(root)
    for op in verifier.symbol_users:  # Last, so that the symbols themselves are valid.
        check = op.definition.verify_symbols
        assert check is not None
        check(op, verifier.symbols)
    for verify_batch, ops in verifier.batches.items():
        verify_batch(ops)
    return verifier.symbols


def verify_transformed(root: Operation) -> None:
    """Run `verify` on `root`, and also check the invariants that only a pass can violate."""
    ops = walk_pre_order(root)
    scopes: dict[Operation, Operation] = {root: root}  # The nearest isolated ancestor of each op.
    for op in ops[1:]:
        parent = op.parent_block.owner
        scopes[op] = parent if parent.definition.has_any_trait(traits.ISOLATED) else scopes[parent]
    for op in ops:
        _verify_group_sizes(op)
        for use in op.op_operands:
            value = use.value
            block = value.block if value.defining_op is None else value.defining_op.block
            owner = None if block is None or block.region is None else block.region.parent_op
            if owner is None or owner not in scopes:
                raise op.create_error(f"operand #{use.index} has been erased")
            if (
                owner if owner.definition.has_any_trait(traits.ISOLATED) else scopes[owner]
            ) is not scopes[op]:
                raise op.create_error(
                    f"operand #{use.index} is defined outside the isolated region"
                )
    verify(root)


def _verify_group_sizes(op: Operation) -> None:
    definition = op.definition
    if op.op_operands and op.op_operands[-1].group_index >= len(definition.operands):
        raise op.create_error("has too many operands")
    for index, size in enumerate(op.get_group_sizes()):
        group = definition.operands[index]
        arity = group.constraint.arity
        if (arity == SINGLE and size != 1) or (arity == OPTIONAL and size > 1):
            raise op.create_error(f"has {size} operands in `{group.name}`")
    if not definition.variadic_results and len(op.results) != len(definition.results):
        raise op.create_error(
            f"expects {len(definition.results)} results, but has {len(op.results)}"
        )


def accepts_operands(op: Operation, replacements: dict[OpOperand, Value]) -> bool:
    """Call `Verifier.accepts_operands` once. For repeated queries, reuse a caching `Verifier`."""
    return Verifier().accepts_operands(op, replacements)


def get_group_values(op: Operation, group: ValueGroup) -> list[Value]:
    """Return the operands or results of `op` that belong to `group`."""
    if not group.is_result:
        return [use.value for use in op.op_operands if use.group_index == group.index]
    definition = op.definition
    if len(definition.results) == 1:
        return op.results
    sizes = distribute_group_sizes(
        len(definition.results), definition.variadic_results, len(op.results)
    )
    start = sum(sizes[: group.index])
    return op.results[start : start + sizes[group.index]]


def infer_declared_type(op: Operation, group: ValueGroup, offset: int) -> Type | None:
    """Return the type that the declaration implies for value `offset` of `group`, if any."""
    constraint = group.constraint
    if not constraint.source:
        return constraint.fixed_type
    type = _get_source_type(op, group, offset)
    derive = constraint.derive_type
    if type is None or derive is None:
        return type
    try:
        return derive(type)
    except IRError as error:
        raise op.create_error(error.message) from None


def _get_source_type(op: Operation, group: ValueGroup, offset: int) -> Type | None:
    source = group.source
    if source is None:
        attribute = op.attrs.get(group.constraint.source)
        return attribute.type if isinstance(attribute, TypedAttr) else None
    if source.constraint.arity != VARIADIC:
        offset = 0
    if source.is_result:
        results = get_group_values(op, source)
        return results[offset].type if offset < len(results) else None
    first = op.find_first_operand(source.index)
    if first is None or first.index + offset >= len(op.op_operands):
        return None
    return op.op_operands[first.index + offset].value.type


def has_foreign_parent(op: Operation) -> bool:
    """Return whether the parent of `op` is of a dialect that is not built in."""
    return op.parent is not None and op.parent.definition.dialect not in DIALECTS


def require(condition: bool, op: Operation, message: str) -> None:
    if not condition:
        raise op.create_error(message)


def require_types(op: Operation, actual: list[Value], expected: list[Type], role: str) -> None:
    """Verify that `actual` has the types `expected`. `role` names a value in the error message."""
    if len(actual) != len(expected):
        raise op.create_error(f"expects {len(expected)} {role}s, but has {len(actual)}")
    for index, value in enumerate(actual):
        if value.type is not expected[index]:
            raise op.create_error(
                f"expects {role} #{index} to have type '{expected[index]}', not '{value.type}'"
            )


@final
class Verifier:
    """Verifies ops, and caches the attributes and signatures that are known to be valid.

    Without `dominance`, the verifier does not check that definitions dominate their uses.
    """

    def __init__(self, dominance: DominanceInfo | None = None) -> None:
        self.dominance = dominance
        self.symbols = SymbolTableCollection()
        self.symbol_users: list[Operation] = []
        self.batches: dict[Callable[[list[Operation]], None], list[Operation]] = {}
        self._verified_properties: dict[Attribute, Property] = {}
        self._signatures: SignatureCache[bool] = SignatureCache()
        # Also finds the signatures whose attribute dictionaries are equal but not identical.
        self._verified_signatures: set[tuple[object, ...]] = set()

    def verify_operation(self, op: Operation) -> None:
        """Verify `op` and its nested ops, which must not change while this verifier is in use."""
        definition, entry = op.definition, self._signatures.get_entry(op)
        is_new_signature = entry.value is None
        if is_new_signature:
            self._verify_properties(op)
            self._verify_types(op)
        self._verify_dominance(op)
        if definition.parents or definition.has_any_trait(traits.TERMINATOR | traits.SYMBOL):
            self._verify_placement(op)
        if op.regions:
            for region in op.regions:
                self._verify_region(op, region)
            if definition.has_any_trait(traits.SYMBOL_TABLE):
                self.symbols.get_symbol_table(op)
        if is_new_signature:
            self._verify_signature(op)
            entry.value = True
        if definition.verify is not None:
            definition.verify(op)
        if definition.verify_batch is not None:
            self.batches.setdefault(definition.verify_batch, []).append(op)
        if definition.verify_symbols is not None:
            self.symbol_users.append(op)

    def accepts_operands(self, op: Operation, replacements: dict[OpOperand, Value]) -> bool:
        """Return whether the valid `op` stays valid with the operands in `replacements`.

        This query leaves `op` unchanged, and does not check dominance.
        """
        definition = op.definition
        if (
            definition.has_any_trait(traits.TERMINATOR | traits.UNREGISTERED)
            or definition.verify_symbols
        ):
            # Another op, or the unknown verifier of an unregistered op, constrains the types.
            return all(use.value.type is value.type for use, value in replacements.items())
        originals = [(use, use.value) for use in replacements]
        for use, value in replacements.items():
            use.value = value
        try:
            return self.is_valid(op)
        finally:
            for use, value in originals:
                use.value = value

    def is_valid(self, op: Operation) -> bool:
        """Return whether the types and attributes of `op`, which may be detached, are valid."""
        definition = op.definition
        try:
            self._verify_properties(op)
            self._verify_types(op)
            self._verify_signature(op)
            if definition.verify is not None:
                definition.verify(op)
        except IRError:
            return False
        return True

    def _verify_properties(self, op: Operation) -> None:
        definition = op.definition
        for name in definition.required_attrs:
            if name not in op.attrs:
                raise op.create_error(f"requires attribute '{name}'")
        for name, attribute in op.attrs.items():
            spec = definition.attrs.get(name)
            if spec is None and name.startswith("bufferization."):
                _verify_bufferization_attr(op, name)
            # These are checked in constant time, and are often unique.
            is_cached = not isinstance(attribute, (StringAttr, SymbolRefAttr, DenseElementsAttr))
            if spec is None or (is_cached and self._verified_properties.get(attribute) is spec):
                continue
            if not spec.accepts(attribute):
                actual = truncate_text(attribute.text)
                raise op.create_error(
                    f"attribute '{name}' must be {spec.description}, not `{actual}`"
                )
            if is_cached:
                self._verified_properties[attribute] = spec

    def _verify_dominance(self, op: Operation) -> None:
        dominance = self.dominance
        if dominance is None:
            return
        for use in op.op_operands:
            if not dominance.value_dominates(use.value, op):
                error = IRError(
                    f"operand #{use.index} does not dominate this use", op.source_offset
                )
                raise error.attach_note("operand defined here", use.value.source_offset)

    def _verify_types(self, op: Operation) -> None:
        definition = op.definition
        has_derived_types = False
        # Verify the type kinds first, because `derive_type` may assume the kind of its source.
        for use in op.op_operands:
            value = use.value
            constraint = definition.operands[use.group_index].constraint
            if not constraint.accepts(value.type):
                raise _create_mismatch_error(
                    op, "operand", use.index, constraint.description, value
                )
            if constraint.source:
                has_derived_types = True
        for group in definition.results:
            constraint = group.constraint
            for value in get_group_values(op, group):
                if not constraint.accepts(value.type):
                    raise _create_mismatch_error(
                        op, "result", value.index, constraint.description, value
                    )
            if constraint.source:
                has_derived_types = True
        if has_derived_types:
            self._verify_derived_types(op)
        if definition.has_any_trait(traits.ELEMENTWISE) and op.results:
            _check_elementwise(op)

    def _verify_derived_types(self, op: Operation) -> None:
        definition = op.definition
        for use in op.op_operands:
            group = definition.operands[use.group_index]
            if group.constraint.source:
                _check_derived(op, group, use.index_in_group, use.value, "operand", use.index)
        for group in definition.results:
            if not group.constraint.source:
                continue
            results, source = get_group_values(op, group), group.source
            if source is not None and source.constraint.arity == group.constraint.arity == VARIADIC:
                count = len(get_group_values(op, source))
                if count != len(results):
                    raise op.create_error(
                        f"expects {count} results, one for each of `{source.name}`"
                    )
            for offset, value in enumerate(results):
                _check_derived(op, group, offset, value, "result", value.index)

    def _verify_placement(self, op: Operation) -> None:
        definition, parent = op.definition, op.parent
        if (
            definition.parents
            and (parent is None or parent.name not in definition.parents)
            and not (definition.has_any_trait(traits.EXTENSIBLE_PARENTS) and has_foreign_parent(op))
        ):
            raise op.create_error(
                "expects parent op " + " or ".join(f"'{name}'" for name in definition.parents)
            )
        if definition.has_any_trait(traits.TERMINATOR) and op.next is not None:
            raise op.create_error("must be the last operation in the parent block")
        if definition.has_any_trait(traits.SYMBOL) and "sym_name" in op.attrs:
            visibility = op.attrs.get("sym_visibility")
            if isinstance(visibility, StringAttr) and visibility.value not in _VISIBILITIES:
                raise op.create_error("visibility must be public, private or nested")
            symbol_table_traits = traits.SYMBOL_TABLE | traits.UNREGISTERED
            if parent is not None and not parent.definition.has_any_trait(symbol_table_traits):
                raise op.create_error("symbol's parent must have the SymbolTable trait")

    def _verify_region(self, op: Operation, region: Region) -> None:
        definition, blocks = op.definition, region.blocks
        if not blocks and not definition.has_any_trait(traits.OPTIONAL_REGIONS):
            raise op.create_error(f"region #{region.index} must have a block")
        if len(blocks) > 1 and not definition.has_any_trait(traits.MULTI_BLOCK):
            raise op.create_error(f"expects region #{region.index} to have 0 or 1 blocks")
        for block in blocks:
            self._verify_terminator(op, block)
        for block in blocks:
            child = block.first
            while child is not None:
                if child.successors and child.next is not None:
                    raise child.create_error("has successors, so it must end its block")
                self.verify_operation(child)
                child = child.next

    def _verify_terminator(self, op: Operation, block: Block) -> None:
        definition, last = op.definition, block.last
        blocks = block.parent_region.blocks
        if last is not None and blocks[0] in last.successors:
            raise IRError("entry block of region may not have predecessors", op.source_offset)
        if definition.has_any_trait(traits.NO_TERMINATOR) and len(blocks) == 1:
            return
        if last is None:
            raise IRError("empty block: expect at least a terminator", op.source_offset)
        expected = definition.terminator
        if expected is not None and last.definition is not expected:
            raise op.create_error(
                f"expects regions to end with '{expected.name}', found '{last.name}'"
            )
        if not last.definition.has_any_trait(traits.TERMINATOR | traits.UNREGISTERED):
            raise IRError(f"block with no terminator, has '{last.name}' last", last.source_offset)

    def _verify_signature(self, op: Operation) -> None:
        check = op.definition.verify_signature
        if check is None:
            return
        key: list[object] = [op.definition]
        for name, attribute in op.attrs.items():
            key.append(name)
            key.append(attribute)
        for use in op.op_operands:
            key.append(use.group_index)
            key.append(use.value.type)
        for result in op.results:
            key.append(result.type)
        signature = tuple(key)
        if signature not in self._verified_signatures:
            check(op)
            self._verified_signatures.add(signature)


def _verify_bufferization_attr(op: Operation, name: str) -> None:
    """Verify the discardable attribute `name` of `op`, which starts with `bufferization.`."""
    if name != interfaces.MANUAL_DEALLOCATION:
        raise op.create_error(f"cannot have the attribute '{truncate_text(name)}'")
    definition = op.definition
    manages_memory = (
        definition.counted_effects & (interfaces.ALLOCATE | interfaces.FREE) != 0
        and "conditions" not in definition.groups
        and not any(value.type.is_tensor for value in op.operands + op.results)
    )
    if not manages_memory and not definition.has_any_trait(traits.UNREGISTERED):
        raise op.create_error(f"neither allocates nor frees a buffer, so it cannot have '{name}'")


def _create_mismatch_error(
    op: Operation, role: str, index: int, expected: str, value: Value
) -> IRError:
    return op.create_error(
        f"{role} #{index} must be {expected}, but got '{truncate_text(value.type.text)}'"
    )


def _check_derived(
    op: Operation, group: ValueGroup, offset: int, value: Value, role: str, index: int
) -> None:
    expected = infer_declared_type(op, group, offset)
    if expected is not None and expected is not value.type:
        raise _create_mismatch_error(
            op, role, index, f"{group.constraint.description}, '{expected}'", value
        )


def _check_elementwise(op: Operation) -> None:
    result = op.results[0].type
    for use in op.op_operands:
        type = use.value.type
        if type is result or not isinstance(type, ShapedType):
            continue
        same_container = isinstance(result, ShapedType) and result.is_tensor == type.is_tensor
        if not (same_container and are_compatible_shapes(type, op.results[0].shaped_type)):
            raise op.create_error("requires the same shape for all operands and results")
