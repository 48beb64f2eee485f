"""Converts a program to the ops, attributes and constants of the LLVM release that is printed."""

from typing import Final

from ir.core.cloning import clone_op
from ir.core.dense_elements import DenseElementsAttr, convert_boolean_encoding
from ir.core.lazy_pattern import LazyPattern
from ir.core.op_changes import raise_unavailable_error
from ir.core.operation import Operation, walk_pre_order
from ir.core.program import Program
from ir.core.types import SCALAR_TYPE_VERSIONS, Type
from ir.core.versions import DEFAULT_VERSION, since

_WORD: Final[LazyPattern] = LazyPattern(r"(?<![\w.!#])[a-z]\w*|(?<=[\d?\]*]x)[a-z]\w*")


def convert_module(program: Program, is_generic: bool) -> Operation:
    """Return the module of `program` in a form that LLVM `program.mlir_version` reads.

    The result is a clone if any op has to change. Raise `IRError` at an op without an equivalent.
    """
    module, version = program.module, program.mlir_version
    if version == DEFAULT_VERSION and program.is_default_compatible:
        return module
    ops = walk_pre_order(module)
    _check_types(ops, version)
    if not any(_needs_conversion(op, version, is_generic) for op in ops):
        return module
    module = clone_op(module, {})
    worklist = [module]
    while worklist:
        op = worklist.pop()
        _convert_op(op, version, is_generic)
        for region in reversed(op.regions):  # Including regions that the conversion has added.
            for block in reversed(region.blocks):
                worklist += reversed(block.ops)
    return module


def _needs_conversion(op: Operation, version: int, is_generic: bool) -> bool:
    for change in op.definition.changes:
        if change.needs_conversion(op, version, is_generic):
            return True
    for attribute in op.attrs.values():
        if isinstance(attribute, DenseElementsAttr) and attribute.needs_reencoding(version):
            return True
    return False


def _convert_op(op: Operation, version: int, is_generic: bool) -> None:
    definition = op.definition
    for change in definition.changes:
        if change.needs_conversion(op, version, is_generic):
            change.convert_op(op, version)
            if op.definition is not definition:
                _convert_op(op, version, is_generic)
                return
    for name, attribute in op.attrs.items():
        if isinstance(attribute, DenseElementsAttr) and attribute.needs_reencoding(version):
            op.set_attr(name, convert_boolean_encoding(attribute))


def _check_types(ops: list[Operation], version: int) -> None:
    """Raise `IRError` at the first of `ops` that introduces a type which LLVM `version` lacks."""
    missing = {name: first for name, first in SCALAR_TYPE_VERSIONS.items() if version < first}
    if not missing:
        return
    checked: set[Type] = set()
    for op in ops:
        types = [result.type for result in op.results]
        types += [attribute for attribute in op.attrs.values() if isinstance(attribute, Type)]
        for type in types:
            if type in checked:
                continue
            checked.add(type)
            if not any(name in type.text for name in missing):
                continue
            for name in _WORD.findall(type.text):
                if name in missing:
                    raise_unavailable_error(op, f"type '{name}'", version, since(missing[name]))
