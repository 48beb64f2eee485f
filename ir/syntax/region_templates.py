"""Parses a short region by copying an earlier one with the same text.

MLIR's printer reuses SSA names in sibling regions, so the payloads of linalg ops repeat verbatim.
"""

from typing import TYPE_CHECKING, Final, final

from ir.core.cloning import clone_flat_block
from ir.core.operation import Block, Operation, Region, Value
from ir.syntax.lexer import skip_whitespace
from ir.syntax.op_templates import MAX_TEMPLATE_COUNT

if TYPE_CHECKING:
    from ir.syntax.parser import Parser

_MAX_REGION_LENGTH: Final = 4096


@final
class _RegionTemplate:
    """A parsed region of one `block` and `op_count` ops, whose `{` is at `source_offset`."""

    def __init__(self, block: Block, source_offset: int, op_count: int) -> None:
        self.block = block
        self.source_offset = source_offset
        self.op_count = op_count


@final
class RegionTemplates:
    """The templates of one parser, by text."""

    def __init__(self) -> None:
        self._templates: dict[str, _RegionTemplate] = {}

    def parse_region(self, parser: Parser, op: Operation) -> None:
        """Parse the next region of `op`, which declares no block arguments itself."""
        start = parser.offset
        key = _get_key(parser) if parser.has_only_resolved_values() else ""
        template = self._templates.get(key)
        if template is not None and template.block.owner.definition is op.definition:
            mapping: dict[Value, Value] = {}
            if parser.can_add_region(template.op_count) and _map_names(parser, template, mapping):
                block = clone_flat_block(template.block, mapping, start - template.source_offset)
                op.add_region(Region()).add_block(block)
                parser.op_count += template.op_count
                parser.count_ops_against_limit(template.op_count, start)
                parser.advance(start + len(key))
                return
        op_count, remaining_expansion = parser.op_count, parser.builder.remaining_expansion
        counted_ops = parser.counted_ops
        upgrade_count = len(parser.version_inference.pending_upgrades)
        blocks = parser.parse_region(op).blocks
        if (
            key
            and parser.token_end == start + len(key)
            and len(blocks) == 1
            and parser.counted_ops - counted_ops == parser.op_count - op_count
            and parser.has_only_resolved_values()
            and len(parser.version_inference.pending_upgrades) == upgrade_count
            # Each use of a large alias must count against the limit on expansion.
            and remaining_expansion - parser.builder.remaining_expansion <= _MAX_REGION_LENGTH
            and _is_flat(blocks[0])
        ):
            if len(self._templates) == MAX_TEMPLATE_COUNT:
                self._templates.clear()
            self._templates[key] = _RegionTemplate(blocks[0], start, parser.op_count - op_count)


def _get_key(parser: Parser) -> str:
    """Return the text up to the first `}` if the next region starts with a label, else ""."""
    text, start = parser.text, parser.offset
    if parser.peek_char(skip_whitespace(text, start + 1, parser.length)) != ord("^"):
        return ""
    end = text.find("}", start, min(start + _MAX_REGION_LENGTH, parser.length))
    return text[start : end + 1] if end > start else ""


def _is_flat(block: Block) -> bool:
    """Return whether each op of `block` is in the text, is a leaf, and follows its operands."""
    for op in block.ops:
        if op.regions or op.successors or op.source_end_offset < 0:
            return False
        for use in op.op_operands:
            producer = use.value.defining_op
            is_forward = producer is not None and producer.source_offset >= op.source_offset
            if is_forward or use.source_offset < 0:
                return False
    return True


def _map_names(parser: Parser, template: _RegionTemplate, mapping: dict[Value, Value]) -> bool:
    """Add the outer values of `template` to `mapping`. Return False if its names do not fit."""
    block = template.block
    for argument in block.arguments:
        if parser.lookup_value(argument.name) is not None:
            return False
    op = block.first
    while op is not None:
        for result in op.results:
            if result.name and parser.lookup_value(result.name) is not None:
                return False
        for use in op.op_operands:
            original = use.value
            if original.source_offset < template.source_offset:
                value = parser.lookup_value(original.name)
                if value is None or value.type is not original.type:
                    return False
                mapping[original] = value
        op = op.next
    return True
