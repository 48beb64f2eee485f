"""The scanners find the terminals that the grammars declare."""

import pytest

from ir.core.diagnostics import IRError
from ir.syntax.terminals import AssemblyFormatScanner, TypeAttributeScanner


def scan_token(scanner, text, end=None):
    terminal, offset = scanner.scan_token(text, 0, len(text) if end is None else end)
    return terminal, text[:offset]


@pytest.mark.parametrize(
    ("terminal", "token", "rest"),
    [
        ("SHAPE", "tensor<4x?x", "f32>"),
        ("SHAPE", "vector < [ 8 ] x 0x", "index>"),
        ("SHAPE", "memref<*x", "i8>"),
        ("SHAPE", "tensor<", "4>"),
        ("NAME", "tensors", "<4xf32>"),
        ("NAME", "dense", " : i32"),
        ("NUMBER", "0x1F", "g"),
        ("NUMBER", "0", "xg"),
        ("NUMBER", "1.5e-3", ":"),
        ("NUMBER", "1.", "e+"),
        ("NUMBER", "1", "e3"),
        ("ELEMENTS_BODY", "dense_resource <a<b>>", " : i8"),
        ("HASH_BODY", "#my.map<(d) -> (d)>", ">"),
        ("BANG_BODY", "!my-type", " <"),
        ("STRING", r'"a\\"', '"'),
        ("SYMBOL_REF", "@f.0", "::@g"),
        ("SYMBOL_REF", '@"a b"', "c"),
        ("VALUE", "%0#1", "a"),
        ("VALUE", "%a-b", "#c"),
        ("", "->", ">"),
        ("", "@", "0"),
        ("", "é", "a"),
    ],
)
def test_a_terminal_of_types_and_attributes(terminal, token, rest):
    assert scan_token(TypeAttributeScanner(), token + rest) == (terminal, token)


@pytest.mark.parametrize(
    ("terminal", "token", "rest"),
    [
        ("LITERAL", "`(`", "`"),
        ("VARIABLE", "$static_sizes", "-"),
        ("CALL", "functional-type(", "$a"),
        ("NAME", "attr-dict", " ("),
        ("", "`", "a"),
        ("", "$", " "),
    ],
)
def test_a_terminal_of_assembly_formats(terminal, token, rest):
    assert scan_token(AssemblyFormatScanner(), token + rest) == (terminal, token)


def test_a_token_stops_at_the_end_offset():
    scanner = TypeAttributeScanner()
    assert scan_token(scanner, "tensor<4xf32>", 8) == ("SHAPE", "tensor<")
    with pytest.raises(IRError, match="unbalanced"):
        scan_token(scanner, "#a<b>", 4)
