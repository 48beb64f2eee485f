"""Parses a whole file: alias definitions, operations and resources."""

from typing import Final

from ir.core.attributes import quote_string
from ir.core.dense_elements import check_hex_digits
from ir.core.diagnostics import IRError, RedefinitionError, Source, truncate_text
from ir.core.error_locations import attach_locations
from ir.core.limits import DEFAULT_LIMITS, Limits
from ir.core.locations import FILE, Location
from ir.core.operation import Block, Operation, Region
from ir.core.program import Program, Resources
from ir.core.registry import Registry
from ir.core.symbols import update_symbols
from ir.core.verifier import verify
from ir.dialects import builtin
from ir.dialects.loader import load_dialect_ops
from ir.syntax.generic_form import verify_explicit_body
from ir.syntax.lexer import END_OF_INPUT, find_string_end
from ir.syntax.parser import Parser

_CHUNK_MARKER: Final = "// -----"


def parse_program(
    source: Source,
    registry: Registry | None = None,
    limits: Limits = DEFAULT_LIMITS,
    allow_chunks: bool = False,
    mlir_version: int = 0,
    dump_ranges: list[tuple[int, int]] | None = None,
) -> Program:
    """Parse and verify `source`.

    With `allow_chunks`, if the file redefines a name, as concatenated programs do, each chunk
    between `// -----` lines is parsed into its own nested module. If `mlir_version` is 0, the
    program's version is inferred from its syntax.

    With `dump_ranges`, only the pass dumps between those offsets are read. Each updates the
    symbols of the dumps before it.
    """
    registry = registry or Registry(load_dialect_ops)
    if dump_ranges is not None:
        parser = Parser(source.text, registry, limits)
        resources: Resources = {}
        module = _parse_dumps(source, parser, resources, dump_ranges)
        return _create_program(source, parser, module, resources, mlir_version)
    try:
        return _parse_and_verify(source, Parser(source.text, registry, limits), False, mlir_version)
    except RedefinitionError as error:
        if _CHUNK_MARKER not in source.text:
            raise
        if not allow_chunks:
            hint = "`--split-input-file` reads each part between `// -----` lines on its own"
            raise error.attach_note(hint, source.text.index(_CHUNK_MARKER)) from None
    return _parse_and_verify(source, Parser(source.text, registry, limits), True, mlir_version)


def _parse_and_verify(
    source: Source, parser: Parser, in_chunks: bool, mlir_version: int
) -> Program:
    resources: Resources = {}
    parser.version_inference.requested_version = mlir_version
    block = Block() if in_chunks else _parse_top_level(parser, resources, False)
    while parser.char != END_OF_INPUT:
        chunk = block.insert(_wrap_in_module(_parse_top_level(parser, resources, True), source))
        chunk.set_attr("sym_name", None)  # Dumps of one module all have the same name.
        parser.reset_scope()
    return _create_program(source, parser, _wrap_in_module(block, source), resources, mlir_version)


def _parse_dumps(
    source: Source, parser: Parser, resources: Resources, ranges: list[tuple[int, int]]
) -> Operation:
    blocks: list[Block] = []
    for start, end in ranges:
        parser.reset_scope()
        parser.length = end
        parser.advance(start)
        blocks.append(_parse_top_level(parser, resources, False))
    module = _wrap_in_module(blocks[0], source)
    update_symbols(module, [op for block in blocks[1:] for op in block.ops])
    return module


def _create_program(
    source: Source, parser: Parser, module: Operation, resources: Resources, mlir_version: int
) -> Program:
    """Verify `module`, which `parser` has read, and return its program."""
    try:
        mlir_version = parser.version_inference.resolve_version()
        for op, change in parser.version_inference.pending_upgrades:
            if op.block is not None:  # The explicit body of a named op has been erased.
                change.upgrade_op(op, mlir_version)
        symbol_tables = verify(module)
    except IRError as error:
        attach_locations(error, module)
        raise
    for op, fingerprint in parser.explicit_bodies:
        if op.block is not None:  # A later pass dump may have replaced it.
            verify_explicit_body(op, fingerprint)
    program = Program(source, module, resources, parser.op_count, mlir_version)
    program.symbol_tables = symbol_tables
    program.is_default_compatible = parser.version_inference.is_default_compatible()
    return program


def _parse_top_level(parser: Parser, resources: Resources, one_chunk: bool) -> Block:
    """Parse ops into a new block until the input ends or, with `one_chunk`, the chunk ends."""
    block = Block()
    while parser.char != END_OF_INPUT:
        if parser.char == ord("#") or parser.char == ord("!"):
            _parse_alias_definition(parser)
        elif parser.accept("{-#"):
            _parse_resources(parser, resources)
        else:
            block.insert(parser.parse_operation())
        if one_chunk and parser.text.find(_CHUNK_MARKER, parser.token_end, parser.offset) >= 0:
            break
    parser.check_values_defined()
    parser.check_blocks_defined()
    parser.assign_opaque_types()
    _check_location_aliases(parser)
    return block


def _wrap_in_module(block: Block, source: Source) -> Operation:
    module = block.first
    if module is not None and module is block.last and module.definition is builtin.MODULE:
        module.unlink()
        return module
    module = Operation(builtin.MODULE, 0)
    module.location = Location(FILE, f"{quote_string(source.name)}:0:0", [])
    module.add_region(Region()).add_block(block)
    return module


def _parse_alias_definition(parser: Parser) -> None:
    start, builder = parser.offset, parser.builder
    name = parser.consume_until(parser.find_name_end(start + 1))
    if len(name) == 1 or "." in name:
        raise parser.create_error("an alias needs a name without a '.'", start)
    existing = builder.location_aliases.get(name)
    if name in builder.aliases or (existing is not None and existing.children):
        raise RedefinitionError(f"redefinition of alias id '{truncate_text(name[1:])}'", start)
    parser.expect("=")
    location = parser.parse_optional_location() if name.startswith("#") else None
    if location is None:
        builder.aliases[name] = (
            parser.parse_attribute() if name.startswith("#") else parser.parse_type()
        )
        return
    _check_defined_before(parser, location, start)
    builder.get_location_alias([name]).children.append(location)


def _check_defined_before(parser: Parser, location: Location, source_offset: int) -> None:
    """Check that `location` references only aliases that are already defined, to exclude cycles."""
    stack = [location]
    while stack:
        current = stack.pop()
        if current.prefix not in parser.builder.location_aliases:
            stack.extend(current.children)
        elif not current.children:
            raise IRError(
                f"undefined symbol alias id '{truncate_text(current.prefix[1:])}'", source_offset
            )


def _check_location_aliases(parser: Parser) -> None:
    for name, alias in parser.builder.location_aliases.items():
        if not alias.children:
            message = f"location alias `{truncate_text(name)}` was never defined"
            raise IRError(message, parser.builder.first_use_offsets[name])


def _parse_resource_key(parser: Parser) -> str:
    key = (
        parser.consume_until(find_string_end(parser.text, parser.offset))
        if parser.is_at('"')
        else parser.parse_keyword()
    )
    parser.expect(":")
    return key


def _advance_to_next_entry(parser: Parser, closing: str, is_first: bool) -> bool:
    if parser.accept(closing):
        return False
    if not is_first:
        parser.expect(",")
    return True


def _parse_resources(parser: Parser, resources: Resources) -> None:
    section_count = 0
    while _advance_to_next_entry(parser, "#-}", section_count == 0):
        section_count += 1
        owners: dict[str, dict[str, str]] = {}
        existing = resources.setdefault(_parse_resource_key(parser), {})
        parser.expect("{")
        while _advance_to_next_entry(parser, "}", not owners):
            owner = _parse_resource_key(parser)
            entries = owners[owner] = {}
            parser.expect("{")
            while _advance_to_next_entry(parser, "}", not entries):
                start, key = parser.offset, _parse_resource_key(parser)
                value = entries[key] = _parse_resource_value(parser, owner == "builtin")
                if existing.get(owner, {}).get(key, value) != value:
                    raise parser.create_error(
                        f"resource `{truncate_text(key)}` has two different values", start
                    )
            existing.setdefault(owner, {}).update(entries)


def _parse_resource_value(parser: Parser, is_blob: bool) -> str:
    start = parser.offset
    value = (
        parser.consume_until(find_string_end(parser.text, start))
        if parser.is_at('"')
        else parser.parse_keyword()
    )
    if is_blob:
        if not value.startswith('"0x') or len(value) < 12 or len(value) % 2:
            raise parser.create_error(
                "expected a hex string, with four bytes of alignment first", start
            )
        try:
            check_hex_digits(value, 3, len(value) - 1)
        except IRError as error:
            raise error.set_default_offset(start) from None
    return value
