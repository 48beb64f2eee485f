"""A driver for the LALR tables that `generate_tables` compiles from the `.lark` grammars.

It replaces lark's own parser for speed. Measured on `type_attribute.lark` (CPU time, CPython 3.14,
without mypyc): start-up takes 5 ms, against 52 ms to import lark and load a saved parser, or 104 ms
to build one. Parsing a strided memref type, without the actions, takes 32 us against 102 us.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Final, final

from ir.core.diagnostics import IRError, truncate_text
from ir.syntax.lexer import skip_whitespace
from ir.syntax.terminals import Scanner

_END: Final = "$END"
_MAX_DEPTH: Final = 1024
# The table key of each character that is always a token of its own, by character code.
_PUNCTUATION_KEYS: Final[list[str]] = [
    f"'{chr(code)}" if chr(code) in "()[]{}<>,=+*?" else "" for code in range(128)
]

type Children = list[Any]


class Actions:
    """The semantic actions of a grammar. A rule's alias names the method that builds its value."""

    def __init__(self) -> None:
        self.methods: dict[str, Callable[[Children], Any]] = {}
        self.rule_offset = 0  # The source offset of the rule being reduced.

    def begin_list(self, children: Children) -> Children:
        return children

    def append_to_list(self, children: Children) -> Children:
        items: Children = children[0]
        items.append(children[1])
        return items

    def build_empty_list(self, children: Children) -> Children:
        return []

    def build_none(self, children: Children) -> None:
        return None


@final
class _Rule:
    def __init__(self, origin: str, length: int, child_indices: list[int], alias: str) -> None:
        self.origin = origin
        self.length = length
        # The distance from the last symbol of each one that is not a keyword or punctuation.
        self.child_distances: list[int] = [length - 1 - index for index in child_indices]
        self.alias = alias  # If empty, the value of the rule is that of its only child.


@final
class _StackEntry:
    """A parser state, with the value and the source offset of the symbol that led to it."""

    def __init__(
        self, below: _StackEntry | None, state: dict[str, int], value: Any, start: int
    ) -> None:
        self.below = below
        self.depth: int = 1 if below is None else below.depth + 1
        self.state = state
        self.value = value
        self.start = start

    def get_entry_below(self, distance: int) -> _StackEntry:
        entry = self
        while distance > 0:
            below = entry.below
            assert below is not None
            entry, distance = below, distance - 1
        return entry


@final
class Grammar:
    """The parse tables in the module `ir.syntax.tables.NAME`, and their `scanner`."""

    def __init__(self, name: str, scanner: Scanner) -> None:
        document = import_module(f"ir.syntax.tables.{name}").TABLES
        self._starts: dict[str, list[int]] = document["starts"]
        self._states: list[dict[str, int]] = document["states"]
        self._rules = [_Rule(*fields) for fields in document["rules"]]
        self._scanner = scanner

    def parse(self, start_symbol: str, text: str, offset: int, end: int, actions: Actions) -> Any:
        """Parse all of `text[offset:end]` as `start_symbol`, and return what `actions` builds."""
        states = self._starts[start_symbol]
        accept_state = self._states[states[1]]
        top = _StackEntry(None, self._states[states[0]], None, offset)
        while True:
            start: int = skip_whitespace(text, offset, end)
            if start == end:
                terminal, key, token, offset = _END, _END, "", end
            elif ord(text[start]) < 128 and (key := _PUNCTUATION_KEYS[ord(text[start])]):
                terminal, token, offset = "", text[start], start + 1
            else:
                terminal, offset = self._scanner.scan_token(text, start, end)
                token = text[start:offset]
                key = "'" + token if terminal == "NAME" or not terminal else terminal
            while True:
                action = top.state.get(key)
                if action is None:
                    action = top.state.get(terminal)
                if action is None:
                    raise IRError(_format_unexpected_token(token, top.state), start)
                if action >= 0:
                    break
                top = self._reduce(self._rules[~action], top, start, actions)
                if start == end and top.state is accept_state:
                    return top.value
            if top.depth > _MAX_DEPTH:
                raise IRError("this type or attribute is nested too deeply", start)
            top = _StackEntry(top, self._states[action], token, start)

    def _reduce(
        self, rule: _Rule, top: _StackEntry, lookahead: int, actions: Actions
    ) -> _StackEntry:
        """Replace the symbols of `rule`, which end at `top`, by its origin. Return the new top."""
        first = top.get_entry_below(rule.length - 1) if rule.length else None
        start = lookahead if first is None else first.start
        if rule.alias:
            method = actions.methods.get(rule.alias)
            if method is None:
                method = actions.methods[rule.alias] = getattr(actions, rule.alias)
            actions.rule_offset = start
            children = [top.get_entry_below(distance).value for distance in rule.child_distances]
            try:
                value = method(children)
            except IRError as error:
                raise error.set_default_offset(start) from None
        else:
            value = top.get_entry_below(rule.child_distances[0]).value
        if first is None:
            return _StackEntry(top, self._states[top.state[rule.origin]], value, start)
        # The entry is reused, to save an allocation.
        first.state, first.value = self._states[first.get_entry_below(1).state[rule.origin]], value
        return first


def _format_unexpected_token(token: str, state: dict[str, int]) -> str:
    actual = f"`{truncate_text(token, 40)}`" if token else "end"
    for rule, description in (("attribute", "an attribute"), ("simple_type", "a type")):
        if rule in state:
            return f"expected {description}, found {actual}"
    expected = [f"`{key[1:]}`" for key in state if key.startswith("'")]
    return f"unexpected {actual}" + (
        f", expected {' or '.join(expected)}" if 0 < len(expected) < 5 else ""
    )
