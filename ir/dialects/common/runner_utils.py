"""The printing functions of MLIR's runner libraries, which programs declare as external."""

from typing import Final

from ir.core.operation import Operation

_SUFFIXES: Final[dict[str, str]] = {
    **{f"print{kind}": "" for kind in ("I64", "U64", "F16", "BF16", "F32", "F64")},
    **{"printNewline": "\n", "printComma": ", ", "printOpen": "( ", "printClose": " )"},
}


def get_print_suffix(function: Operation) -> str | None:
    """Return what the external `function` prints after any argument; None if it is no printer."""
    name = function.get_str_attr("sym_name")
    return "\n" if name.startswith("printMemref") else _SUFFIXES.get(name)
