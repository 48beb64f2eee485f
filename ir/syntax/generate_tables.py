"""Compiles each grammar in this directory with lark into the tables that `lalr.Grammar` loads.

The tables are checked in, so that lark is not needed at run time. A test checks that they are up to
date. They are Python modules, which load in less time than it takes to import `json`.
"""

import re
from pathlib import Path
from typing import Any

from lark import Lark
from lark.lexer import PatternStr
from lark.parsers.lalr_analysis import Shift

GRAMMARS = sorted(Path(__file__).parent.glob("*.lark"))
_MODULE_TEMPLATE = """\
# Generated from {name} by `make grammar`.
# ruff: noqa: E501
TABLES: dict[str, object] = {tables!r}  # fmt: skip
"""


def get_tables_path(grammar: Path) -> Path:
    return grammar.parent / "tables" / f"{grammar.stem}.py"


def generate_tables(grammar: Path) -> str:
    text = grammar.read_text()
    starts = re.findall(r"// starts: (.*)", text)[0].split()
    lark = Lark(text, parser="lalr", lexer="basic", start=starts)
    table = lark.parser.parser.parser.parse_table
    # A keyword or punctuation is keyed by its text, with a quote prefix that no rule name has.
    literals = {
        terminal.name: f"'{terminal.pattern.value}"
        for terminal in lark.terminals
        if type(terminal.pattern) is PatternStr
    }
    # lark names a keyword's terminal by its upper case, even if `%declare` has taken that name.
    assert literals.keys().isdisjoint(re.findall(r"%declare (\w+)", text))
    rules = sorted(lark.rules, key=str)

    # lark numbers states in hash order. Renumber them breadth-first, for a deterministic file.
    order = [table.start_states[start] for start in starts]
    states: list[dict[str, int]] = []
    for state in order:
        actions: dict[str, int] = {}
        for name, (action, target) in sorted(table.states[state].items()):
            if action is Shift and target not in order:
                order.append(target)
            code = order.index(target) if action is Shift else ~rules.index(target)
            actions[literals.get(name, str(name))] = code
        states.append(actions)

    def serialize_rule(rule: Any) -> list[Any]:
        child_indices = [
            n for n, symbol in enumerate(rule.expansion) if symbol.name not in literals
        ]
        return [str(rule.origin.name), len(rule.expansion), child_indices, str(rule.alias or "")]

    document = {
        "starts": {
            start: [starts.index(start), order.index(table.end_states[start])] for start in starts
        },
        "rules": [serialize_rule(rule) for rule in rules],
        "states": states,
    }
    return _MODULE_TEMPLATE.format(name=grammar.name, tables=document)


if __name__ == "__main__":
    for path in GRAMMARS:
        get_tables_path(path).write_text(generate_tables(path))
