"""The base class of types and attributes, and the table that interns them."""

import sys
from typing import Final, override

from librt.strings import StringWriter

from ir.core.limits import MAX_TEXT_LENGTH, create_limit_error


class Attribute:
    """An immutable, interned constant, compared with `is`. Types are attributes too.

    `text` is the canonical text without aliases, and the key in `INTERN_TABLE`. For a large
    constant, or a container of one, `text` is an abbreviation.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        # The components of `text`, kept only if one of them is printed as an alias.
        self.parts: list[str | Attribute] | None = None
        # The complete text, if `text` is an abbreviation.
        self.full_chunks: list[str] | None = None

    def get_chunks(self) -> list[str]:
        """Return the complete text as a list of strings, without copying a large constant."""
        return self.full_chunks or [self.text]

    def get_full_text(self) -> str:
        return self.text if self.full_chunks is None else "".join(self.full_chunks)

    def get_full_length(self) -> int:
        if self.full_chunks is None:
            return len(self.text)
        return sum([len(chunk) for chunk in self.full_chunks])

    @override
    def __str__(self) -> str:
        return self.text

    @override
    def __repr__(self) -> str:
        return self.text


type Part = str | Attribute

INTERN_TABLE: Final[dict[str, Attribute]] = {}
LARGE_TEXT_LENGTH: Final = 1 << 16  # Longer text is neither copied nor used as a cache key.


def format_parts(parts: list[Part]) -> str:
    """Concatenate the complete text of `parts`. Raise `IRError` above `MAX_TEXT_LENGTH`."""
    writer = StringWriter()
    for part in parts:
        length = len(part) if isinstance(part, str) else part.get_full_length()
        if len(writer) + length > MAX_TEXT_LENGTH:
            raise create_limit_error(
                "the length of a type or attribute, aliases expanded,", MAX_TEXT_LENGTH
            )
        writer.write(part if isinstance(part, str) else part.get_full_text())
    return writer.getvalue()


def abbreviate_parts(parts: list[Part]) -> tuple[str, list[str] | None]:
    """Return `text` and `full_chunks` for a container whose `parts` may be of any size."""
    if not any(_is_large(part) for part in parts):
        return format_parts(parts), None
    abbreviated_parts: list[Part] = []
    chunks: list[str] = []
    for part in parts:
        chunks += [part] if isinstance(part, str) else part.get_chunks()
        # The container keeps its items alive, so their ids stay unique for its lifetime.
        abbreviated_parts.append(f"{str(part)[:40]}...{id(part)}" if _is_large(part) else part)
    return format_parts(abbreviated_parts), chunks


def _is_large(part: Part) -> bool:
    return not isinstance(part, str) and (
        part.full_chunks is not None or len(part.text) > LARGE_TEXT_LENGTH
    )


def intern_attribute[A: Attribute](attribute: A, parts: list[Part] | None = None) -> A:
    """Add `attribute`, whose components are `parts`, to the table. It must not be there yet."""
    if parts is not None:
        for part in parts:
            if not isinstance(part, str) and part.parts is not None:
                attribute.parts = parts
    INTERN_TABLE[attribute.text] = attribute
    return attribute


def join_parts(items: list[Part], opening: str, closing: str) -> list[Part]:
    parts: list[Part] = [opening]
    for item in items:
        if len(parts) > 1:
            parts.append(", ")
        parts.append(item)
    parts.append(closing)
    return parts


def release_unused() -> None:
    """Remove the attributes that only the table references. Call after a garbage collection.

    A weak-value table would slow every lookup. Entries are visited newest first, because a
    container is always newer than its items.
    """
    INTERN_TABLE["\0probe"] = Attribute("")
    baseline_refcount = sys.getrefcount(INTERN_TABLE["\0probe"])
    for key in reversed(list(INTERN_TABLE)):
        if sys.getrefcount(INTERN_TABLE[key]) <= baseline_refcount:
            del INTERN_TABLE[key]
