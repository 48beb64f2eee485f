"""The request and response schemas of `POST /v1/verify`."""

from pydantic import Field

from service.server.schemas.requests import ProgramRequest
from service.server.schemas.responses import ResponseModel


class VerifyRequest(ProgramRequest):
    """A program, and either its bufferized form or the options to bufferize it with."""

    bufferized: str | None = Field(
        default=None, description="By default, oneshot's output for `ir`."
    )
    function: str | None = Field(default=None, description="By default, every public function.")
    seed: int = Field(default=0, ge=0, le=(1 << 32) - 1, strict=True)
    trials: int = Field(
        default=3, ge=1, le=1000, strict=True, description="The minimum number of trials."
    )
    tolerance: float | None = Field(
        default=None, ge=0, le=1, strict=True, description="For floats; 0 compares exactly."
    )


class OpLocation(ResponseModel):
    """The source location of an op in the bufferized program."""

    op: str
    line: int
    column: int
    text: str


class Input(ResponseModel):
    type: str
    shape: list[int]
    values: str | None = Field(description="Null for a large input; the seed reproduces it.")


class Counterexample(ResponseModel):
    function: str
    seed: int
    inputs: list[Input]
    output: str | None = Field(description="What differs, such as `result 0`; null for a fault.")
    index: list[int] | None = Field(description="Of the first element that differs.")
    expected: str | None
    actual: str | None = Field(description="`?` is an uninitialized element.")
    seen_at: OpLocation = Field(description="The op that faults or prints, or else the symbol.")
    write: OpLocation | None = Field(description="The op that last wrote the element, if one did.")


class VerifyResponse(ResponseModel):
    equivalent: bool | None = Field(description="On the inputs tried; null if inconclusive.")
    reason: str
    counterexample: Counterexample | None
