"""The codes of the data movement that is not a copy."""

from enum import StrEnum


class LayoutCode(StrEnum):
    """The public code of a rearrangement, as the report and `oneshot explain` spell it."""

    TRANSPOSE = "materialized-transpose"
    BROADCAST = "materialized-broadcast"
    PACK = "materialized-pack"
    SHUFFLE = "materialized-shuffle"
