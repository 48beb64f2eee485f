"""Limits on the size of a program. Exceeding a limit is a located error."""

from typing import Final, final

from ir.core.diagnostics import UNKNOWN_OFFSET, IRError

MAX_RANK: Final = 256
MAX_ELEMENT_COUNT_BITS: Final = 512  # The bit width of the product of a type's static sizes.
MAX_INTEGER_WIDTH: Final = 4096
MAX_LITERAL_DIGITS: Final = 1300  # Enough for the widest integer.
MAX_AFFINE_DEPTH: Final = 512
MAX_TEXT_LENGTH: Final = 1 << 22  # Characters in one type or attribute, with aliases expanded.


@final
class Limits:
    """The limits that ONESHOT_MAX_OPS and ONESHOT_MAX_NESTING configure."""

    def __init__(self, max_ops: int = 2_000_000, max_nesting: int = 256) -> None:
        self.max_ops = max_ops
        self.max_nesting = max_nesting


DEFAULT_LIMITS: Final[Limits] = Limits()


def create_limit_error(
    quantity: str, limit: int, setting: str = "", source_offset: int = UNKNOWN_OFFSET
) -> IRError:
    """Return the error for `quantity` exceeding `limit`. `setting` names the variable, if any."""
    hint = f"; {setting} sets it" if setting else ""
    return IRError(f"{quantity} is over the limit of {limit}{hint}", source_offset)
