"""Builds and deallocates programs in which an op may access a buffer after its last use."""

import pytest

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest
from analysis.interface.options import parse_options
from ir.core.diagnostics import IRError, Source

ALLOC = "%a = memref.alloc() : !b\n"
START = '"my.start"(%a) : (!b) -> ()\n'
WAIT = '"my.wait"() : () -> ()\n'
FREE = "memref.dealloc %a : !b\n"


def create_module(body, functions="", results=""):
    """Return a module whose `@f` runs `body`. With `results`, `body` has the `return`."""
    return f"""!b = memref<4xf32>
    func.func private @print(!b)
    {functions}
    func.func @f(%c: i1, %n: index, %out: memref<2xindex>) -> ({results}) {{
      {body}
      {"" if results else "return"}
    }}"""


def deallocate(text, models=None, **options):
    options = parse_options({"deallocate": True, "allow_unknown_ops": True} | options)
    return run_bufferization(CompileRequest(Source(text, "a.mlir"), options, models)).text


def assert_freed_after(result, access):
    assert result.count("memref.alloc(") == result.count("memref.dealloc")
    assert result.index("memref.dealloc %alloc ") > result.rindex(access)
    assert "keep_alive" not in result


def assert_rejected_at(text, op, message):
    with pytest.raises(IRError, match=message) as error:
        deallocate(text)
    assert text[error.value.source_offset :].startswith(op)


def create_loop(body):
    return f"affine.for %i = 0 to 4 {{\n{body}}}\n"
