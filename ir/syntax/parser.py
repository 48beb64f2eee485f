"""Parses ops, regions and blocks. The public methods are the API for custom directives."""

from typing import TYPE_CHECKING, Final, final

from ir.core import traits
from ir.core.attributes import Attributes, DenseIntArrayAttr
from ir.core.constraints import VARIADIC
from ir.core.diagnostics import IRError, RedefinitionError, truncate_text
from ir.core.interning import Attribute
from ir.core.limits import Limits, create_limit_error
from ir.core.op_definition import OpDefinition, ValueGroup
from ir.core.operation import NO_ATTRS, Block, Operation, OpOperand, Region, Value
from ir.core.registry import DIALECTS, Registry
from ir.core.types import UNRESOLVED, Type
from ir.core.verifier import infer_declared_type
from ir.syntax import generic_form, legacy_syntax, unknown_ops
from ir.syntax.assembly_format import get_directives
from ir.syntax.lexer import END_OF_INPUT, has_text_at
from ir.syntax.op_templates import ParseTemplates
from ir.syntax.region_templates import RegionTemplates
from ir.syntax.type_attribute_parser import TypeAttributeParser

if TYPE_CHECKING:
    from ir.syntax.opaque_types import OpaqueTypeInference

_NO_ARGUMENTS: Final[list[Value]] = []  # Shared, so it must never be modified.


@final
class _ResultName:
    """`%name` or `%name:count`, in a linked list of the result names of one op."""

    def __init__(self, name: str, source_offset: int, count: int) -> None:
        self.name = name
        self.source_offset = source_offset
        self.count = max(count, 1)
        self.next: _ResultName | None = None


@final
class _OpName:
    """The spelling `text` of an op that has a custom syntax."""

    def __init__(self, text: str, definition: OpDefinition, default_dialect: str) -> None:
        self.text = text
        self.definition = definition
        # None if `text` denotes `definition` under every default dialect.
        self.default_dialect = None if "." in text else default_dialect
        self.successor: _OpName | None = None  # The name that last followed this one.


@final
class Parser(TypeAttributeParser):
    def __init__(self, text: str, registry: Registry, limits: Limits) -> None:
        super().__init__(text, registry)
        self.registry = registry
        self.op_count = 0
        self.templates = ParseTemplates()
        self.region_templates = RegionTemplates()
        # Lets custom directives cache parse results by source text.
        self.directive_cache: dict[object, object] = {}
        # Entry block arguments that one directive has parsed for the region of a later directive.
        self.named_arguments: list[Value] = []
        # Ops with an implicit region that the source spells out, each with that body's fingerprint.
        self.explicit_bodies: list[tuple[Operation, str]] = []
        # Mixed lists without operands by source text, and the others by their entries.
        self.mixed_list_cache: dict[str | tuple[int, ...], DenseIntArrayAttr] = {}
        self._unshared_attrs: Attributes | None = None  # The latest result of `set_attr`.
        self.opaque_types: OpaqueTypeInference | None = None  # Created for the first opaque op.
        self._opaque_op_offset = -1  # The source offset of the innermost enclosing opaque op.
        # The outer values that regions of opaque ops redefine, each with its name and `_depth`.
        self._shadowed_values: list[tuple[str, Value, int]] = []
        self._max_ops = limits.max_ops
        self._max_nesting = limits.max_nesting
        self.counted_ops = 0  # See `count_ops_against_limit`.
        self._depth = 0
        self._op_names: dict[str, _OpName] = {}
        self._latest_op_name: _OpName | None = None
        self._default_dialect = "builtin"
        self._opaque_dialect = ""  # The dialect of the parent op, if that op is opaque.
        self._values: dict[str, Value] = {}
        self._defined_names: list[str] = []  # A stack of names, popped at the end of a region.
        self._forward_references: dict[str, Value] = {}
        # The blocks of the current region by name, each with the offset of its first reference.
        self._blocks: dict[str, tuple[Block, int]] | None = None

    def reset_scope(self) -> None:
        """Clear all SSA names and aliases, as at the start of a file."""
        self.clear_aliases()
        self.templates = ParseTemplates()
        self.region_templates = RegionTemplates()
        self.directive_cache, self._values, self._defined_names = {}, {}, []

    # Operations.

    def parse_operation(self) -> Operation:
        start = self.offset
        names = self._parse_result_names() if self.char == ord("%") else None
        self.op_count += 1
        self.count_ops_against_limit(1, start)
        source_offset = self.offset
        try:
            op = (
                generic_form.parse_generic_op(self)
                if self.char == ord('"')
                else self._parse_custom_operation(names)
            )
        except IRError as error:
            name_start = source_offset + (1 if self.peek_char(source_offset) == ord('"') else 0)
            error.op_name = error.op_name or self.text[name_start : self.find_word_end(name_start)]
            raise legacy_syntax.attach_legacy_syntax_note(
                error.set_default_offset(source_offset), self.text, source_offset
            ) from None
        op.location = self.parse_optional_location()
        op.source_end_offset = self.token_end
        if names is not None:
            self._bind_results(op, names, start)
        return op

    def _parse_result_names(self) -> _ResultName:
        first = last = self._parse_result_name()
        while self.char != ord("=") and self.accept(","):
            if self.char != ord("%"):
                return first
            last.next = self._parse_result_name()
            last = last.next
        self.expect("=")
        return first

    def _parse_result_name(self) -> _ResultName:
        source_offset = self.offset
        name = self._parse_ssa_name()
        has_count = self.char != ord("=") and self.accept(":")
        return _ResultName(name, source_offset, self.parse_integer() if has_count else 1)

    def count_ops_against_limit(self, op_count: int, source_offset: int) -> None:
        """Add `op_count` to the count that `max_ops` limits.

        Directives also call this for objects that a short text can create in large numbers.
        """
        self.counted_ops += op_count
        if self.counted_ops > self._max_ops:
            raise create_limit_error(
                "the number of ops", self._max_ops, "ONESHOT_MAX_OPS", source_offset
            )

    def _parse_custom_operation(self, result_names: _ResultName | None) -> Operation:
        start = self.offset
        if not self.is_at_keyword():
            raise self.create_error(self.create_expected_error("an operation").message)
        definition = self._parse_op_name()
        if not definition.format:
            from ir.syntax.opaque_parser import parse_opaque_op  # noqa: PLC0415 (start-up time)

            op = parse_opaque_op(self, definition, start, _count_results(result_names))
            if not definition.has_any_trait(traits.UNREGISTERED):
                generic_form.apply_declaration(self, op, has_segment_sizes=False)
            return op
        op = Operation(definition, start)
        for directive in get_directives(definition):
            directive.parse(self, op)
        if definition.results:
            self._finalize_results(op)
        return op

    def _parse_op_name(self) -> OpDefinition:
        """Parse the name of an op in custom syntax, and return its definition."""
        start, previous = self.offset, self._latest_op_name
        # Comparing the text with a predicted name is cheaper than a lookup.
        name = None if previous is None else previous.successor
        end = start if name is None else start + len(name.text)
        if name is None or self.is_in_word(end) or not has_text_at(self.text, start, name.text):
            end = self.find_word_end(start)
            name = self._op_names.get(self.text[start:end])
        self.advance(end)
        dialect = None if name is None else name.default_dialect
        if name is None or (dialect is not None and dialect != self._default_dialect):
            text = self.text[start:end]
            definition = self._find_definition(text, start)
            if not definition.format and "." not in text:  # It may depend on `_opaque_dialect`.
                return definition
            name = self._op_names[text] = _OpName(text, definition, self._default_dialect)
        if previous is not None:
            previous.successor = name
        self._latest_op_name = name
        return name.definition

    def lookup_definition(self, name: str) -> OpDefinition | None:
        """Return the registered op that `name` denotes in the current region, or None."""
        if "." in name:
            return self.registry.lookup(name)
        qualified_name = f"{self._default_dialect}.{name}"
        return self.registry.lookup(qualified_name) or self.registry.lookup(f"builtin.{name}")

    def _find_definition(self, name: str, source_offset: int) -> OpDefinition:
        definition = self.lookup_definition(name)
        if definition is None and ("." in name or self._opaque_dialect):
            qualified_name = name if "." in name else f"{self._opaque_dialect}.{name}"
            definition = unknown_ops.get_unregistered_op(
                qualified_name, self.registry, source_offset
            )
            unknown_ops.check_spelling(qualified_name, self.registry, source_offset)
            return definition
        if definition is None or (not definition.format and definition.dialect in DIALECTS):
            raise IRError(unknown_ops.format_unknown_op_message(name, self.registry), source_offset)
        return definition

    def add_result(self, op: Operation, type: Type, group_index: int = 0) -> None:
        # `Value.index` holds the group index until `_finalize_results` runs.
        op.results.append(Value(type, op, group_index))

    def add_results(self, op: Operation, types: list[Type], group_index: int = 0) -> None:
        for type in types:
            self.add_result(op, type, group_index)

    def _finalize_results(self, op: Operation) -> None:
        """Sort the parsed results of `op` by group, and infer the types of the omitted results."""
        groups, parsed_results = op.definition.results, op.results
        if len(groups) == 1 and parsed_results:
            if len(parsed_results) > 1:
                op.set_results(parsed_results)
            return
        if len(groups) == 1 and not op.definition.variadic_results:
            op.add_result(_require_type(op, groups[0], infer_declared_type(op, groups[0], 0)))
            return
        op.results = []
        for result_group in groups:
            group = [value for value in parsed_results if value.index == result_group.index]
            source = result_group.source
            count = 0 if group or result_group.index in op.definition.variadic_results else 1
            if not group and source is not None and result_group.constraint.arity == VARIADIC:
                count = (
                    len([value for value in parsed_results if value.index == source.index])
                    if source.is_result
                    else len(op.get_group_operands(source.index))
                )
            for offset in range(count):
                if source is not None and source.is_result:
                    types = [value.type for value in parsed_results if value.index == source.index]
                    type: Type | None = types[min(offset, len(types) - 1)] if types else None
                    derive = result_group.constraint.derive_type
                    type = type if derive is None or type is None else derive(type)
                else:
                    type = infer_declared_type(op, result_group, offset)
                group.append(Value(_require_type(op, result_group, type), op, result_group.index))
            op.results += group
        op.set_results(op.results)

    def _bind_results(self, op: Operation, names: _ResultName, start: int) -> None:
        results = op.results
        name_count = _count_results(names)
        if name_count != len(results):
            message = (
                f"operation defines {len(results)} results but was provided {name_count} to bind"
            )
            raise IRError(message, start)
        index = 0
        group: _ResultName | None = names
        while group is not None:
            for number in range(group.count):
                value = results[index]
                value.name = f"{group.name}#{number}" if group.count > 1 else group.name
                value.source_offset = group.source_offset
                self._define_value(value, value.name if number else group.name)
                index += 1
            group = group.next

    # Values.

    def _parse_ssa_name(self) -> str:
        end = self.find_name_end(self.offset + 1)
        if end == self.offset + 1:
            raise self.create_error("invalid SSA name")
        return self.consume_until(end)

    def _define_value(self, value: Value, name: str) -> None:
        previous = self._values.setdefault(name, value)
        if previous is not value and previous.source_offset < self._opaque_op_offset:
            # The opaque op may be isolated from above.
            self._shadowed_values.append((name, previous, self._depth))
            self._values[name] = value
        elif previous is not value:
            error: IRError = RedefinitionError(
                f"redefinition of SSA value '{truncate_text(name)}'", value.source_offset
            )
            raise error.attach_note("previously defined here", previous.source_offset)
        self._defined_names.append(name)
        if self._forward_references and name in self._forward_references:
            placeholder = self._forward_references.pop(name)
            if value.type is UNRESOLVED:
                value.type = placeholder.type
            elif placeholder.type is not UNRESOLVED and placeholder.type is not value.type:
                error = IRError(
                    f"definition of '{name}' has type '{value.type}'", value.source_offset
                )
                raise error.attach_note(
                    f"used here with type '{placeholder.type}'", placeholder.source_offset
                )
            placeholder.replace_all_uses_with(value)

    def lookup_value(self, name: str) -> Value | None:
        """Return the value called `name`, or None if none is in scope."""
        value = self._values.get(name)
        return self._values.get(name[:-2]) if value is None and name.endswith("#0") else value

    def has_values_in_scope(self) -> bool:
        return len(self._values) > 0

    def has_only_resolved_values(self) -> bool:
        """Return whether no forward reference is pending, and no opaque op has untyped results."""
        return not self._forward_references and self.opaque_types is None

    def resolve_value(self, name: str, source_offset: int) -> Value:
        """Return the value called `name`, or a placeholder if this is a forward reference."""
        value = self._values.get(name)
        if value is not None:
            return value
        name = name.removesuffix("#0")
        value = self._values.get(name) or self._forward_references.get(name)
        if value is None:
            value = self._forward_references[name] = Value(UNRESOLVED)
            value.name, value.source_offset = name, source_offset
        return value

    def parse_operand(self, op: Operation, group_index: int) -> OpOperand:
        """Parse `%name`, and append the value to the operand group `group_index` of `op`."""
        start = self.offset
        if self.char != ord("%"):
            raise self.create_expected_error("an SSA operand")
        name = self.consume_until(self.find_operand_end(start))
        return self.add_named_operand(op, group_index, name, start)

    def find_operand_end(self, offset: int) -> int:
        """Return the end of the `%name` or `%name#index` at `offset`."""
        end = self.find_name_end(offset + 1)
        return self.find_name_end(end + 1) if self.peek_char(end) == ord("#") else end

    def add_named_operand(
        self, op: Operation, group_index: int, name: str, source_offset: int
    ) -> OpOperand:
        use = op.add_operand(self.resolve_value(name, source_offset), group_index)
        use.source_offset = source_offset
        return use

    def parse_operand_list(self, op: Operation, group_index: int) -> list[OpOperand]:
        """Parse zero or more comma-separated operands into the group `group_index` of `op`."""
        operands: list[OpOperand] = []
        while self.char == ord("%"):
            operands.append(self.parse_operand(op, group_index))
            end = self.token_end
            if not self.accept(","):
                break
            if self.char != ord("%"):
                self.advance(end)  # Backtrack: the comma belongs to the next directive.
        return operands

    def resolve_operand_type(self, use: OpOperand, type: Type) -> None:
        """Check that the value of `use` has `type`, or assign `type` to a forward reference."""
        value = use.value
        if value.type is type:
            return
        if value.type is UNRESOLVED:
            value.type = type
            return
        message = (
            f"use of value '{value.name}' expects different type than prior uses: "
            f"'{truncate_text(type.text)}' vs '{truncate_text(value.type.text)}'"
        )
        raise IRError(message, use.source_offset).attach_note("prior use here", value.source_offset)

    def resolve_operand_types(self, uses: list[OpOperand], types: list[Type]) -> None:
        if len(uses) != len(types):
            message = f"{len(uses)} operands present, but {len(types)} types"
            raise IRError(message, uses[0].source_offset if uses else self.token_end)
        for index, use in enumerate(uses):
            self.resolve_operand_type(use, types[index])

    def parse_typed_operands(self, op: Operation, group_index: int) -> list[OpOperand]:
        """Parse an optional `%a, %b : t, u` into the operand group `group_index` of `op`."""
        uses = self.parse_operand_list(op, group_index)
        if uses:
            self.expect(":")
            types = [self.parse_expected_type(uses[0].value.type)]
            while self.accept(","):
                types.append(self.parse_expected_type(uses[len(types) % len(uses)].value.type))
            self.resolve_operand_types(uses, types)
        return uses

    # Attributes.

    def set_attr(self, op: Operation, name: str, value: Attribute) -> None:
        """Call `op.set_attr`, but copy the attributes only once for consecutive calls on `op`."""
        if op.attrs is self._unshared_attrs:
            op.attrs[name] = value
        else:
            op.set_attr(name, value)
            self._unshared_attrs = op.attrs

    def mark_attrs_shared(self) -> None:
        """Make the next `set_attr` copy the attributes, which other ops may now reference."""
        self._unshared_attrs = None

    def add_attrs(self, op: Operation, attrs: Attributes) -> None:
        """Add `attrs` to `op`, omitting properties that have their default value."""
        if op.attrs is NO_ATTRS:
            op.attrs = attrs
        elif attrs:
            merged = op.attrs | attrs
            if len(merged) < len(op.attrs) + len(attrs):
                raise op.create_error(
                    f"has attribute '{min(op.attrs.keys() & attrs.keys())}' twice"
                )
            op.attrs = merged
        for name, spec in op.definition.attrs.items():
            if spec.default is not None and attrs.get(name) is spec.default:
                op.set_attr(name, None)

    def parse_optional_attr_dict(self, op: Operation) -> None:
        """Parse an attribute dictionary into `op`, if one is next."""
        if self.char == ord("{") and not self.is_at("{-#"):
            self.add_attrs(op, self.parse_attr_dict())

    # Regions and blocks.

    def parse_argument(self, type: Type) -> Value:
        """Parse the name of an argument of the next region. The caller may replace `type` later."""
        if self.char != ord("%"):
            raise self.create_expected_error("an argument name")
        value = Value(type)
        value.source_offset = self.offset
        value.name = self._parse_ssa_name()
        return value

    def parse_typed_argument(self) -> Value:
        """Parse `%name: type`, but not a trailing location."""
        value = self.parse_argument(UNRESOLVED)
        self.expect(":")
        value.type = self.parse_type()
        return value

    def parse_typed_arguments(self) -> list[Value]:
        """Parse `(%name: type loc(...), ...)`."""
        self.expect("(")
        arguments: list[Value] = []
        while self.char != ord(")") and (not arguments or self.accept(",")):
            arguments.append(self.parse_typed_argument())
            arguments[-1].location = self.parse_optional_location()
        self.expect(")")
        return arguments

    def parse_region(
        self, op: Operation, arguments: list[Value] | None = None, implicit: bool = True
    ) -> Region:
        """Parse `{...}` as the next region of `op`, whose entry block has `arguments`.

        With `implicit`, add the terminator that the custom syntax of `op` allows to be omitted.
        """
        definition = op.definition
        self._depth += 1
        if self._depth > self._max_nesting:
            raise create_limit_error(
                "nesting", self._max_nesting, "ONESHOT_MAX_NESTING", self.offset
            )
        self.expect("{")
        blocks, dialect, scope_start = self._blocks, self._default_dialect, len(self._defined_names)
        values, forward = self._values, self._forward_references
        is_isolated = definition.has_any_trait(traits.ISOLATED)
        if is_isolated:
            self._values, self._forward_references = {}, {}
        opaque_dialect = self._opaque_dialect
        self._blocks, self._default_dialect = None, definition.default_dialect
        self._opaque_dialect = (
            definition.dialect if op.source_offset == self._opaque_op_offset else ""
        )
        region = op.add_region(Region())
        self._parse_region_body(region, arguments or _NO_ARGUMENTS)
        if not region.blocks and implicit and definition.has_any_trait(traits.NO_TERMINATOR):
            region.add_block(Block())
        if implicit and definition.terminator is not None:
            _ensure_terminator(region, definition.terminator)
        self.check_blocks_defined()
        if is_isolated:
            self.check_values_defined()
            self._values, self._forward_references = values, forward
        defined = self._defined_names
        while len(defined) > scope_start:
            name = defined.pop()
            if not is_isolated:
                del values[name]
        while self._shadowed_values and self._shadowed_values[-1][2] == self._depth:
            name, outer_value, _ = self._shadowed_values.pop()
            values[name] = outer_value
        self._blocks, self._default_dialect, self._opaque_dialect = blocks, dialect, opaque_dialect
        self._depth -= 1
        return region

    def can_add_region(self, op_count: int) -> bool:
        """Return whether a region of `op_count` ops, at the current depth, is within the limits."""
        return self._depth < self._max_nesting and self.counted_ops + op_count <= self._max_ops

    def parse_opaque_region(self, op: Operation, arguments: list[Value]) -> Region:
        """Parse like `parse_region`, for an opaque `op`. The region may redefine outer names."""
        outer_offset, self._opaque_op_offset = self._opaque_op_offset, op.source_offset
        region = self.parse_region(op, arguments, implicit=False)
        self._opaque_op_offset = outer_offset
        return region

    def _parse_region_body(self, region: Region, arguments: list[Value]) -> None:
        if arguments and self.char == ord("^"):
            raise self.create_error("invalid block name in region with named arguments")
        if arguments or (self.char != ord("^") and self.char != ord("}")):
            self._parse_block_body(region.add_block(Block()), arguments)
        while self.char == ord("^"):
            start = self.offset
            block = self.parse_successor()
            if block.region is not None:
                raise self.create_error("redefinition of block", start)
            arguments = self.parse_typed_arguments() if self.char == ord("(") else []
            self.expect(":")
            self._parse_block_body(region.add_block(block), arguments)
        self.expect("}")

    def _parse_block_body(self, block: Block, arguments: list[Value]) -> None:
        if arguments:
            block.set_arguments(arguments)
        for argument in arguments:
            self._define_value(argument, argument.name)
        while self.char != ord("}") and self.char != ord("^") and self.char != END_OF_INPUT:
            block.insert(self.parse_operation())

    def parse_successor(self) -> Block:
        start = self.offset
        if self.char != ord("^"):
            raise self.create_expected_error("a block name")
        name = self._parse_ssa_name()
        if self._blocks is None:
            self._blocks = {}
        if name not in self._blocks:
            self._blocks[name] = (Block(), start)
        return self._blocks[name][0]

    def check_blocks_defined(self) -> None:
        if self._blocks is not None:
            for name, (block, source_offset) in self._blocks.items():
                if block.region is None:
                    raise IRError(
                        f"reference to an undefined block `{truncate_text(name)}`", source_offset
                    )

    def check_values_defined(self) -> None:
        for name, value in self._forward_references.items():
            message = f"use of undeclared SSA value name `{truncate_text(name)}`"
            raise unknown_ops.attach_opaque_use_note(IRError(message, value.source_offset), value)

    def assign_opaque_types(self) -> None:
        """Infer the missing types of the values that opaque ops define, after all their uses."""
        if self.opaque_types is not None:
            self.opaque_types.assign_types()
            self.opaque_types = None


def _count_results(names: _ResultName | None) -> int:
    result_count = 0
    while names is not None:
        result_count += names.count
        names = names.next
    return result_count


def _require_type(op: Operation, group: ValueGroup, type: Type | None) -> Type:
    """Return `type`, the inferred type of a result in `group`, or raise if there is none."""
    if type is None or type is UNRESOLVED:
        raise op.create_error(f"cannot infer the type of `{group.name}`")
    return type


def _ensure_terminator(region: Region, terminator: OpDefinition) -> None:
    block = region.blocks[-1] if region.blocks else region.add_block(Block())
    if not block.is_terminated():
        terminator_op = block.insert(Operation(terminator, region.owner.source_offset))
        if terminator.has_any_trait(traits.NO_TERMINATOR):
            terminator_op.add_region(Region()).add_block(Block())
