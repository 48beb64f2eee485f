"""Prints a program as mlir-opt does. The public methods are the API for custom directives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, final

from librt.strings import StringWriter

from ir.core.affine import AffineMap, IntegerSet
from ir.core.attributes import UNIT, Attributes, format_name, quote_string
from ir.core.dominance import compute_predecessors
from ir.core.interning import LARGE_TEXT_LENGTH, Attribute
from ir.core.locations import FILE, UNKNOWN, Location
from ir.core.opaque import get_opaque_syntax
from ir.core.operation import Block, Operation, OpOperand, Region, Value
from ir.core.program import Program, Resources
from ir.core.signatures import SignatureCache
from ir.core.traits import RESTRICTED_BODY
from ir.core.types import FUNCTION_KIND, Type
from ir.syntax import generic_form as generic
from ir.syntax.assembly_format import get_directives
from ir.syntax.directives import Directive
from ir.syntax.location_aliases import LocationAlias, LocationAliases
from ir.syntax.op_templates import MAX_TEMPLATE_LENGTH, PrintTemplate
from ir.syntax.opaque_printer import print_opaque_op
from ir.syntax.output_chunks import get_total_length
from ir.syntax.ssa_names import SSANameState
from ir.syntax.version_conversion import convert_module

if TYPE_CHECKING:
    from mypy_extensions import i32

_NO_ELIDED_ATTRS: Final[frozenset[str]] = frozenset()
_GENERATED_ALIAS_PREFIXES: Final = ("#extern", "#loc", "#map", "#set")


@final
class PrintingFlags:
    def __init__(
        self,
        generic: bool = False,
        local_scope: bool = False,
        debug_info: bool = False,
        explicit_payloads: bool = False,
    ) -> None:
        self.generic = generic
        self.local_scope = local_scope  # Print attributes and locations inline, without aliases.
        self.debug_info = debug_info
        # Keep a payload that the source spells out in its long form.
        self.explicit_payloads = explicit_payloads


DEFAULT_PRINTING_FLAGS: Final[PrintingFlags] = PrintingFlags()


def print_program(program: Program, flags: PrintingFlags = DEFAULT_PRINTING_FLAGS) -> str:
    return "".join(Printer(program, flags).print_to_chunks())


def _get_alias_prefix(attribute: Attribute) -> str:
    if isinstance(attribute, AffineMap):
        return "map"
    return "set" if isinstance(attribute, IntegerSet) else "extern"


def _has_long_attribute(op: Operation) -> bool:
    """Return whether a template of `op` would copy a large constant."""
    for attribute in op.attrs.values():
        if attribute.get_full_length() > MAX_TEMPLATE_LENGTH:
            return True
    return False


def _must_print_terminator(terminator: Operation) -> bool:
    if terminator.op_operands or terminator.attrs:
        return True
    return len(terminator.regions) > 0 and (
        terminator.body.first is not None or len(terminator.parent_block.owner.results) > 0
    )


@final
class Printer:
    def __init__(self, program: Program, flags: PrintingFlags = DEFAULT_PRINTING_FLAGS) -> None:
        self.program = program
        self.mlir_version: int = program.mlir_version
        self.names = SSANameState(flags.generic)
        # With `tracks_lines`: for each output line, the source offset of its op, or -1 for none.
        self.line_source_offsets: list[int] = []
        self.tracks_lines = False
        self._flags = flags
        self.explicit_payloads: bool = flags.explicit_payloads
        self._debug_info: bool = flags.debug_info
        self._generic: bool = flags.generic
        # Lets custom directives cache the text of an attribute.
        self.directive_cache: dict[Attribute, str] = {}
        self._chunks: list[str] = []
        self._writer = StringWriter()  # The text that follows `_chunks`.
        self._line_break = "\n"
        self._default_dialect = "builtin"
        self._attribute_texts: dict[Attribute, str] = {}
        self._aliases: dict[str, list[str]] = {"extern": [], "map": [], "set": []}
        self._creates_aliases = True
        # The aliases that opaque ops use: the printed name by source name and value, and each
        # definition by printed name.
        self._source_alias_names: dict[tuple[str, Attribute], str] = {}
        self._source_aliases: dict[str, str] = {}
        self._locations = LocationAliases()
        # Placeholders that can be filled only after all aliases are known.
        self._deferred_locations: list[tuple[int, LocationAlias, bool]] = []
        self._deferred_attr_dicts: list[tuple[int, Attributes]] = []
        self._large_placeholders: dict[int, list[str]] = {}
        self._templates: SignatureCache[PrintTemplate] = SignatureCache()
        self._recorded_template: PrintTemplate | None = None  # Its last node, while recording.

    def print_to_chunks(self) -> list[str]:
        """Return the complete text as a list of fragments. Call at most once per printer."""
        module = convert_module(self.program, self._generic)
        self.names.assign_names(module)
        self.line_source_offsets.append(module.source_offset)
        self.print_operation(module)
        self.write("\n")
        self._flush_writer()
        self._creates_aliases = False
        for placeholder, attrs in self._deferred_attr_dicts:
            self.fill_placeholder(placeholder, [" ", self.format_attr_dict(attrs)])
        locations = self._locations.assign_names()
        for placeholder, alias, is_inline in self._deferred_locations:
            self.fill_placeholder(
                placeholder, [" loc(", alias.format() if is_inline else alias.name, ")"]
            )
        if self._large_placeholders:
            self._splice_large_placeholders()
        flat: list[str] = []
        nested: list[str] = []
        for alias in locations:
            lines = (
                self._chunks if not alias.is_non_deferrable else nested if alias.children else flat
            )
            lines.append(f"{alias.name} = loc({alias.format()})\n")
        aliases = self._aliases
        header = aliases["extern"] + flat + aliases["map"] + aliases["set"] + nested
        header += self._source_aliases.values()
        self.line_source_offsets[:0] = [-1] * len(header)
        self._chunks[:0] = header
        self._print_resources(self.program.resources)
        self._flush_writer()
        return self._chunks

    def write(self, text: str) -> None:
        """Append `text` to the output. A large constant becomes a chunk, and is not copied."""
        if len(text) > LARGE_TEXT_LENGTH and self._recorded_template is None:
            self._flush_writer()
            self._chunks.append(text)
        else:
            self._writer.write(text)

    def write_character(self, code: i32) -> None:
        self._writer.append(code)

    def _take_written_text(self) -> str:
        text = self._writer.getvalue()
        self._writer = StringWriter()
        return text

    def _flush_writer(self) -> None:
        if len(self._writer):
            self._chunks.append(self._take_written_text())

    def reserve_placeholder(self) -> int:
        """Reserve an output fragment for `fill_placeholder`, and return its index.

        Aliases are numbered in formatting order, which can differ from text order.
        """
        self._flush_writer()
        self._chunks.append("")
        return len(self._chunks) - 1

    def fill_placeholder(self, placeholder: int, chunks: list[str]) -> None:
        if get_total_length(chunks) > LARGE_TEXT_LENGTH:
            self._large_placeholders[placeholder] = chunks
        else:
            self._chunks[placeholder] = "".join(chunks)

    def _splice_large_placeholders(self) -> None:
        chunks: list[str] = []
        for placeholder, chunk in enumerate(self._chunks):
            chunks += self._large_placeholders.get(placeholder) or [chunk]
        self._chunks = chunks

    def print_newline(self, op: Operation) -> None:
        """Start an indented line, and attribute it to `op` in `line_source_offsets`."""
        if len(self._writer) > LARGE_TEXT_LENGTH:
            self._flush_writer()
        self._writer.write(self._line_break)
        if self.tracks_lines:
            self.line_source_offsets.append(op.source_offset)

    def indent(self, level_count: int) -> None:
        self._line_break = "\n" + " " * (len(self._line_break) - 1 + 2 * level_count)

    # Operations.

    def print_operation(self, op: Operation) -> None:
        if op.results:
            self._print_result_names(op)
        if self._debug_info:
            self._print_op_with_location(op)
        else:
            self.print_custom_or_generic_op(op)

    def _requires_generic_form(self, branch: Operation) -> bool:
        """Return whether `branch` is a `cf.switch` with a successor operand such as `%0#1`.

        MLIR's parser rejects such names in the custom form.
        """
        names = [use.value.printed_name for use in branch.op_operands[1:]]
        return branch.name == "cf.switch" and any("#" in name for name in names)

    def print_custom_or_generic_op(self, op: Operation) -> None:
        """Print `op` without its result names and its location."""
        definition = op.definition
        if (
            self._generic
            or not definition.format
            or (op.successors and self._requires_generic_form(op))
        ):
            syntax = get_opaque_syntax(op)
            if syntax is None:
                generic.print_generic_op(self, op)
            else:
                print_opaque_op(self, op, syntax)
        else:
            omits_dialect = (
                definition.dialect == self._default_dialect and "." not in definition.short_name
            )
            self._writer.write(definition.short_name if omits_dialect else definition.name)
            for directive in get_directives(definition):
                directive.print(self, op)

    def print_with_template(self, op: Operation, directives: list[Directive]) -> None:
        """Print the context-free `directives` of `op`, from a template if its signature repeats."""
        entry = self._templates.get_entry(op)
        template = entry.value
        if template is None and entry.op is not op and not _has_long_attribute(op):
            template = entry.value = self._record_template(op, directives)
        if template is None:
            for directive in directives:
                directive.print(self, op)
            return
        while (following := template.next) is not None:
            self._writer.write(template.text)
            self.print_value(op.op_operands[template.operand_index].value)
            template = following
        self._writer.write(template.text)

    def _record_template(self, op: Operation, directives: list[Directive]) -> PrintTemplate:
        writer, self._writer = self._writer, StringWriter()
        template = self._recorded_template = PrintTemplate()
        for directive in directives:
            directive.print(self, op)
        self._recorded_template.text = self._writer.getvalue()
        self._writer, self._recorded_template = writer, None
        return template

    def _print_result_names(self, op: Operation) -> None:
        if len(op.results) == 1:
            self.print_value(op.results[0])
        else:
            counts: dict[str, int] = {}
            for result in op.results:
                group = result.printed_name.partition("#")[0]
                counts[group] = counts.get(group, 0) + 1
            self.write(", ".join([name if n == 1 else f"{name}:{n}" for name, n in counts.items()]))
        self._writer.write(" = ")

    def get_regions(self, op: Operation) -> tuple[Region, ...]:
        """Return the regions of `op`, including implicit regions in the generic form."""
        return self.names.expanded_ops.get(op, op).regions

    def print_region(
        self, region: Region, arguments: bool = True, terminator: bool = False
    ) -> None:
        """Print `region` in braces.

        If `arguments` is false, omit the entry block's header, because the op has printed the
        arguments. If `terminator` is true, print implicit terminators too.
        """
        owner = region.owner
        definition = owner.definition
        dialect, outer_break = self._default_dialect, self._line_break
        self._default_dialect = definition.default_dialect
        inner_break = outer_break + "  "
        self.write_character(ord("{"))
        incoming = compute_predecessors(region) if len(region.blocks) > 1 else None
        for index, block in enumerate(region.blocks):
            if index or (arguments and block.arguments) or (terminator and block.first is None):
                self._print_block_header(block)
                if index and incoming is not None:
                    self._print_predecessors(incoming[block])
            self._line_break = inner_break
            op = block.first
            while op is not None:
                if (
                    terminator
                    or op.definition is not definition.terminator
                    or _must_print_terminator(op)
                ):
                    self.print_newline(op)
                    self.print_operation(op)
                op = op.next
            self._line_break = outer_break
        self.print_newline(owner)
        self.write_character(ord("}"))
        self._default_dialect = dialect

    def _print_block_header(self, block: Block) -> None:
        self.print_newline(block.owner)
        self.write(self.get_block_name(block))
        if block.arguments:
            self.print_typed_arguments(block.arguments)
        self.write(":")

    def _print_predecessors(self, blocks: list[Block]) -> None:
        block_names = ", ".join([self.get_block_name(block) for block in blocks])
        if len(blocks) > 1:
            self.write(f"  // {len(blocks)} preds: {block_names}")
        else:
            self.write(f"  // pred: {block_names}" if blocks else "  // no predecessors")

    def get_block_name(self, block: Block) -> str:
        index = self.names.block_ids.get(block, 0)
        return f"^bb{index}" if index else "^bb0"

    # Values.

    def print_value(self, value: Value) -> None:
        assert value.printed_name, "the value is not defined in the printed module"
        self._writer.write(value.printed_name)

    def print_values(self, values: list[Value]) -> None:
        for index, value in enumerate(values):
            if index:
                self.write(", ")
            self.print_value(value)

    def print_operand(self, use: OpOperand) -> None:
        node = self._recorded_template
        if node is None:
            self.print_value(use.value)
            return
        node.text, node.operand_index = self._take_written_text(), use.index
        node.next = self._recorded_template = PrintTemplate()

    def print_operand_list(self, uses: list[OpOperand]) -> None:
        for index, use in enumerate(uses):
            if index:
                self.write(", ")
            self.print_operand(use)

    def print_operands(self, op: Operation, group_index: int) -> None:
        """Print the comma-separated operands in the group `group_index` of `op`."""
        for use in op.op_operands:
            if use.group_index == group_index:
                if use.index_in_group:
                    self.write(", ")
                self.print_operand(use)

    def print_operand_types(self, op: Operation, group_index: int) -> None:
        """Print the comma-separated types of the operands in the group `group_index` of `op`."""
        for use in op.op_operands:
            if use.group_index == group_index:
                if use.index_in_group:
                    self.write(", ")
                self.write(self.format_attribute(use.value.type))

    def print_typed_values(self, values: list[Value]) -> None:
        """Print `%a, %b : t, u`, or nothing if `values` is empty."""
        if values:
            self.print_values(values)
            self.write(" : ")
            self.print_value_types(values)

    def print_typed_argument(self, value: Value, attrs: Attributes | None = None) -> None:
        self.print_value(value)
        self.write(": ")
        self.print_attribute(value.type)
        if attrs:
            self._deferred_attr_dicts.append((self.reserve_placeholder(), attrs))
        self.print_argument_location(value)

    def print_typed_arguments(self, values: list[Value]) -> None:
        self.write("(")
        for index, value in enumerate(values):
            if index:
                self.write(", ")
            self.print_typed_argument(value)
        self.write(")")

    # Types and attributes.

    def print_attribute(self, attribute: Attribute) -> None:
        """Print an attribute or a type."""
        if attribute.full_chunks is None:
            self.write(self.format_attribute(attribute))
        else:
            for chunk in self.get_attribute_chunks(attribute):
                self.write(chunk)

    def get_attribute_chunks(self, attribute: Attribute) -> list[str]:
        """Return the text of `attribute` as fragments, without copying a large constant."""
        return (
            attribute.get_chunks()
            if attribute.parts is None
            else [self.format_attribute(attribute)]
        )

    def format_attribute(self, attribute: Attribute) -> str:
        """Return the text of `attribute`, with affine maps and sets replaced by aliases."""
        parts = attribute.parts
        if parts is None or self._flags.local_scope:
            return attribute.get_full_text()
        text = self._attribute_texts.get(attribute)
        if text is None:
            if not parts and not self._creates_aliases:
                text = attribute.text
            elif not parts:
                prefix = _get_alias_prefix(attribute)
                definitions = self._aliases[prefix]
                text = f"#{prefix}{len(definitions) or ''}"
                definitions.append(f"{text} = {attribute.text}\n")
            else:
                text = "".join(
                    [
                        part if isinstance(part, str) else self.format_attribute(part)
                        for part in parts
                    ]
                )
            self._attribute_texts[attribute] = text
        return text

    def format_source_alias(self, name: str, attribute: Attribute) -> str:
        """Return the text for the source's alias `name` of `attribute`, and define that alias."""
        if self._flags.local_scope or isinstance(attribute, (AffineMap, IntegerSet)):
            return self.format_attribute(attribute)
        printed_name = self._source_alias_names.get((name, attribute))
        if printed_name is None:
            printed_name = name
            while (
                printed_name in self._source_aliases
                or printed_name.rstrip("0123456789") in _GENERATED_ALIAS_PREFIXES
            ):
                printed_name += f"_{len(self._source_aliases)}"
            self._source_alias_names[name, attribute] = printed_name
            self._source_aliases[printed_name] = f"{printed_name} = {attribute.get_full_text()}\n"
        return printed_name

    def print_line_comment(self, op: Operation, comment: str) -> None:
        """Print `comment` after `op`, and end the line if other text would follow."""
        self.write(f"  // {comment}")
        parent = op.parent
        if self._debug_info or (parent and parent.definition.has_any_trait(RESTRICTED_BODY)):
            self.print_newline(op)

    def print_types(self, types: Sequence[Type]) -> None:
        for index, type in enumerate(types):
            if index:
                self.write(", ")
            self.write(self.format_attribute(type))

    def print_value_types(self, values: list[Value]) -> None:
        for index, value in enumerate(values):
            if index:
                self.write(", ")
            self.write(self.format_attribute(value.type))

    def print_result_types(self, types: Sequence[Type], parenthesized: bool = False) -> None:
        """Print `types` as they appear after `->`. `parenthesized` forces the parentheses."""
        parenthesized = parenthesized or len(types) != 1 or types[0].kind == FUNCTION_KIND
        if parenthesized:
            self.write_character(ord("("))
        self.print_types(types)
        if parenthesized:
            self.write_character(ord(")"))

    def print_function_type(self, inputs: Sequence[Type], results: Sequence[Type]) -> None:
        self.print_result_types(inputs, True)
        self.write(" -> ")
        self.print_result_types(results)

    def print_symbol_name(self, name: str) -> None:
        self.write_character(ord("@"))
        self.write(format_name(name))

    def format_attr_dict(self, attrs: Attributes, elided: frozenset[str] = _NO_ELIDED_ATTRS) -> str:
        """Return `{...}` for the `attrs` not in `elided`, or an empty string if none remain."""
        names = [name for name in attrs if name not in elided]
        return "".join(self._get_entry_chunks(attrs, names)) if names else ""

    def get_attr_dict_chunks(self, attrs: Attributes) -> list[str]:
        """Return the text `{...}` of `attrs` as fragments."""
        return self._get_entry_chunks(attrs, list(attrs))

    def _get_entry_chunks(self, attrs: Attributes, names: list[str]) -> list[str]:
        if len(names) > 1:
            names.sort()
        chunks = ["{"]
        for name in names:
            if len(chunks) > 1:
                chunks.append(", ")
            chunks.append(format_name(name))
            attribute = attrs[name]
            if attribute is not UNIT:
                chunks.append(" = ")
                if attribute.full_chunks is None:
                    chunks.append(self.format_attribute(attribute))
                else:
                    chunks += self.get_attribute_chunks(attribute)
        chunks.append("}")
        return chunks

    def print_optional_attr_dict(
        self, op: Operation, elided: frozenset[str], keyword: str = ""
    ) -> None:
        text = self.format_attr_dict(op.attrs, elided)
        if text:
            self.write(f" {keyword} " if keyword else " ")
            self.write(text)

    # Locations and resources.

    def _resolve_location(self, location: Location | None, source_offset: int) -> Location:
        if location is not None:
            return location
        source = self.program.source
        if source_offset < 0:
            return Location(UNKNOWN, "unknown", [])
        line, column = source.get_line_and_column(source_offset)
        return Location(FILE, f"{quote_string(source.name)}:{line}:{column}", [])

    def _print_op_with_location(self, op: Operation) -> None:
        location = self._resolve_location(op.location, op.source_offset)
        alias = None if self._flags.local_scope else self._locations.get_alias(location)
        self.print_custom_or_generic_op(op)
        if alias is None:
            self.write(f" loc({location.format_expanded()})")
        else:
            self._deferred_locations.append((self.reserve_placeholder(), alias, False))

    def print_argument_location(self, value: Value) -> None:
        if not self._debug_info:
            return
        location = self._resolve_location(value.location, value.source_offset)
        if self._flags.local_scope:
            self.write(f" loc({location.format_expanded()})")
        else:
            alias = self._locations.get_alias(location)
            alias.mark_non_deferrable()
            self._deferred_locations.append((self.reserve_placeholder(), alias, True))

    def _print_resources(self, resources: Resources) -> None:
        if not resources:
            return
        self.write("\n{-#")
        for section_index, (section, owners) in enumerate(resources.items()):
            self.write(f"{',' if section_index else ''}\n  {section}: {{")
            for owner_index, (owner, entries) in enumerate(owners.items()):
                self.write(f"{',' if owner_index else ''}\n    {owner}: {{")
                for index, (key, value) in enumerate(entries.items()):
                    self.write(f"{',' if index else ''}\n      {key}: ")
                    self.write(value)
                self.write("\n    }")
            self.write("\n  }")
        self.write("\n#-}\n")
