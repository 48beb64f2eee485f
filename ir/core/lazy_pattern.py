"""Regular expressions that cost nothing at start-up.

Importing `re` takes as long as bufferizing a few hundred ops, and so does compiling a few patterns.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, final

if TYPE_CHECKING:
    from re import Match, Pattern


@final
class LazyPattern:
    """An `re.Pattern` that is compiled on first use. Flags are inline, as in `(?a)` for ASCII."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._pattern: Pattern[str] | None = None

    def _get_pattern(self) -> Pattern[str]:
        if self._pattern is None:
            import re  # noqa: PLC0415

            self._pattern = re.compile(self._source)
        return self._pattern

    def match(self, text: str) -> Match[str] | None:
        return self._get_pattern().match(text)

    def fullmatch(self, text: str) -> Match[str] | None:
        return self._get_pattern().fullmatch(text)

    def search(self, text: str, start: int, end: int) -> Match[str] | None:
        return self._get_pattern().search(text, start, end)

    def findall(self, text: str) -> list[Any]:
        return self._get_pattern().findall(text)

    def finditer(self, text: str) -> Iterator[Match[str]]:
        return self._get_pattern().finditer(text)

    def sub(self, replacement: str | Callable[[Match[str]], str], text: str) -> str:
        return self._get_pattern().sub(replacement, text)
