"""Debug locations: the `loc(...)` of ops and block arguments."""

from typing import Final, final

from ir.core.diagnostics import IRError
from ir.core.interning import format_parts
from ir.core.limits import create_limit_error

_MAX_DEPTH: Final = 1024

UNKNOWN: Final = "unknown"
FILE: Final = "file"
NAME: Final = "name"
CALL_SITE: Final = "callsite"
FUSED: Final = "fused"
ALIAS: Final = "alias"


@final
class FilePosition:
    def __init__(self, file: str, line: int, column: int) -> None:
        self.file = file
        self.line = line
        self.column = column


@final
class Location:
    """A node of a location graph. Graphs can be large, so nodes are formatted lazily.

    `prefix` is the text before the children: a complete file location, the quoted name of a name
    location, or `fused<...>`. The only child of an alias is its target, once that is defined.
    """

    def __init__(
        self,
        kind: str,
        prefix: str,
        children: list[Location],
        position: FilePosition | None = None,
    ) -> None:
        self.kind = kind
        self.prefix = prefix
        self.children = children
        self.position = position
        self._text = ""

    def resolve_alias(self) -> Location:
        location = self
        while location.kind == ALIAS:
            if not location.children:
                raise IRError(f"location alias `{location.prefix}` is not defined yet")
            location = location.children[0]
        return location

    def format(self, children: list[str]) -> str:
        """Return the text inside `loc(...)`, given the text of each child in `children`."""
        if self.kind == CALL_SITE:
            return f"callsite({children[0]} at {children[1]})"
        if self.kind == FUSED:
            return f"{self.prefix}[{', '.join(children)}]"
        return f"{self.prefix}({children[0]})" if children else self.prefix

    def format_expanded(self, depth: int = 0) -> str:
        """Return the text inside `loc(...)`, with all aliases expanded."""
        location = self.resolve_alias()
        if depth > _MAX_DEPTH:
            raise create_limit_error("the depth of a location", _MAX_DEPTH)
        if not location._text:
            texts = [child.format_expanded(depth + 1) for child in location.children]
            location._text = format_parts([location.format(texts)])
        return location._text
