"""The budget and violation schemas, shared by `POST /v1/check` and `oneshot check`.

Budgets and violations are plain dicts at run time. The gate imports this module only under
`TYPE_CHECKING`, since importing pydantic takes longer than checking a model.
"""

from typing import Annotated, TypedDict

from pydantic import ConfigDict, Field, Strict, StrictBool, with_config

from analysis.interface.soundness_fixes import WarningCode
from analysis.report.schema import Origin, Report
from service.server.schemas.requests import ProgramRequest
from service.server.schemas.responses import ResponseModel

Amount = Annotated[int, Field(ge=0)]


@with_config(ConfigDict(extra="forbid", strict=True))
class CostLimits(TypedDict):
    """Cost limits for a module or a function. An omitted limit is not checked."""

    max_copies: Annotated[
        Amount | None, Field(default=None, description="Self-copies do not count.")
    ]
    max_copy_bytes: Annotated[
        Amount | None, Field(default=None, description="Times trip counts and calls.")
    ]
    max_moved_bytes: Annotated[
        Amount | None,
        Field(default=None, description="Of copies, transpositions and other layout changes."),
    ]
    max_peak_bytes: Annotated[
        Amount | None, Field(default=None, description="On the heap and the stack.")
    ]
    read_only: Annotated[
        list[str],
        Field(
            default_factory=list,
            description="Tensor arguments that must not be written: `%weights`, `%w*` or `0`.",
        ),
    ]


class FunctionBudget(CostLimits):
    function: Annotated[
        str,
        Field(
            description="A name such as `update` or `a::update`, or a pattern. Each match has "
            "the whole budget, which covers one call with its callees."
        ),
    ]


class Budget(CostLimits):
    functions: Annotated[list[FunctionBudget], Field(default_factory=list)]
    fail_on_warning: Annotated[
        bool, Field(default=True, description="Fail where MLIR can miscompile.")
    ]
    ignore_warning: Annotated[
        list[Annotated[WarningCode, Strict(False)]],
        Field(
            default_factory=list,
            description="The codes of the warnings that do not fail the check.",
        ),
    ]
    allow_left_on_tensors: Annotated[
        bool,
        Field(
            default=False,
            description="Accept ops that stay on tensors and unknown ops on buffers, whose costs "
            "are not counted.",
        ),
    ]


class CheckRequest(ProgramRequest):
    """A program and the budget to check it against."""

    budget: Annotated[Budget, Field(default_factory=dict, validate_default=True)]
    verify: StrictBool = Field(default=False, description="Also run both programs and compare.")
    has_baseline: StrictBool = Field(
        default=False,
        description="The client compares the report with a baseline, so every entry of "
        "`unmeasured_ops` is a violation.",
    )


class BlamedCopy(TypedDict):
    code: str
    message: str
    line: int
    column: int
    origin: Annotated[Origin | None, Field(default=None)]


class Violation(TypedDict):
    code: Annotated[str, Field(description="Stable, such as `max-copies` or `left-on-tensors`.")]
    message: str
    checked: Annotated[bool, Field(default=True, description="False if the gate could not tell.")]
    warning: Annotated[
        str | None, Field(default=None, description="For `miscompile`: the warning's code.")
    ]
    function: Annotated[str | None, Field(default=None)]
    line: Annotated[int, Field(default=1)]
    column: Annotated[int, Field(default=1)]
    origin: Annotated[Origin | None, Field(default=None, description="The user's own source line.")]
    limit: Annotated[int | None, Field(default=None)]
    actual: Annotated[int | None, Field(default=None)]
    copies: Annotated[
        list[BlamedCopy],
        Field(default_factory=list, description="The costliest copies that cause the violation."),
    ]
    notes: Annotated[
        list[BlamedCopy],
        Field(
            default_factory=list,
            description="For `max-peak-bytes`, the largest live buffers; "
            "for `invalid-ir`, its notes.",
        ),
    ]


class CheckResponse(ResponseModel):
    passed: bool = Field(description="True only if everything was checked and nothing is over.")
    violations: list[Violation]
    report: Report
    version: str = Field(description="The version of oneshot that checked the program.")
