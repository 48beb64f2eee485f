"""The response schemas, apart from the report."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from analysis.report.schema import Origin, Report


class ResponseModel(BaseModel):
    # Only the server builds these schemas, for OpenAPI. They would slow a worker's start.
    model_config = ConfigDict(defer_build=True)


class ProgramResponse(ResponseModel):
    ir: str = Field(description="The resulting module, as MLIR text.")
    report: Report
    line_map: list[int] = Field(
        default_factory=list,
        description="With `detail=full`: the source line of each line of `ir`, or 0.",
    )


class Diagnostic(ResponseModel):
    severity: Literal["error", "warning", "note"]
    message: str
    line: int = Field(description="From 1.")
    column: int = Field(description="From 1, in characters.")
    origin: Origin | None = Field(default=None, description="Absent without a `loc(...)`.")


class Problem(ResponseModel):
    """A failure, as in RFC 9457."""

    type: str = Field(description="`urn:oneshot:problem:` and a stable code.")
    title: str
    status: int
    detail: str
    request_id: str = Field(description="Also in `X-Request-ID`, and in the service's log.")
    diagnostics: list[Diagnostic] = Field(description="Empty unless the fault is in the program.")


class SupportedOp(ResponseModel):
    name: str
    dialect: str
    bufferizable: bool = Field(description="Whether it has a bufferization model.")


class SupportedOps(ResponseModel):
    ops: list[SupportedOp]


class Health(ResponseModel):
    status: Literal["ok"]
    version: str
    build: Literal["compiled", "plain"] = Field(description="The plain build is slower.")
    workers: int = Field(description="The number of live workers.")
    busy_workers: int
    queue_depth: int
