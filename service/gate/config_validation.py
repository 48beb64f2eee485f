"""Checks the types of the gate's settings in `[tool.oneshot]`, with pydantic."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from analysis.interface.options import OptionError
from service.gate.settings import GateSettings
from service.server.schemas.check import CostLimits


class BudgetTable(CostLimits):
    """One of `[[tool.oneshot.budgets]]`."""

    files: Annotated[str | list[str] | None, Field(default=None)]
    function: Annotated[str | None, Field(default=None)]


_BUDGET_TABLE = TypeAdapter(BudgetTable)


def validate_setting(name: str, value: object) -> None:
    """Raise `OptionError` unless `value` has the type of the setting `name`."""
    try:
        TypeAdapter(GateSettings.__annotations__[name]).validate_python(value, strict=True)
    except ValidationError as error:
        raise OptionError(f"`{name.replace('_', '-')}`: {error.errors()[0]['msg']}") from None


def validate_budget_table(table: dict[str, Any]) -> BudgetTable:
    """Return `table` with the default of each omitted key, or raise `OptionError`."""
    try:
        return _BUDGET_TABLE.validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0]).replace("_", "-")
        raise OptionError(f"`{key}` in `[[tool.oneshot.budgets]]`: {first['msg']}") from None
