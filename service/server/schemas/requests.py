"""The request schema shared by all endpoints."""

from typing import Annotated, Any, Literal, is_typeddict

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, create_model, with_config
from pydantic_core import PydanticCustomError

from analysis.interface.options import OPTION_SPECS, OptionSpec
from analysis.interface.soundness_fixes import WarningCode
from analysis.models.declared import schema
from analysis.models.declared.schema import ModelDeclarations
from ir.core.versions import NEWEST_VERSION, OLDEST_VERSION

EXAMPLE = """\
func.func @update(%x: f32, %y: f32, %i: index, %j: index) -> (tensor<1024xf32>, f32) {
  %old = tensor.splat %x : tensor<1024xf32>
  %new = tensor.insert %y into %old[%i] : tensor<1024xf32>
  %e = tensor.extract %old[%j] : tensor<1024xf32>
  return %new, %e : tensor<1024xf32>, f32
}
"""


def _create_option_field(spec: OptionSpec) -> Any:
    kind: Any = bool
    if spec.choices:
        kind = Literal[spec.choices]
    elif spec.name == "mlir_version":
        kind = Literal[(spec.default, *range(OLDEST_VERSION, NEWEST_VERSION + 1))]
    elif isinstance(spec.default, tuple):
        kind = tuple[str, ...]
    elif not isinstance(spec.default, bool):
        kind = Annotated[int, Field(ge=0, le=(1 << 32) - 1)]
    return kind, Field(spec.default, description=spec.help)


# For documentation only: `parse_options` validates the options for every interface.
OptionsSchema: type[BaseModel] = create_model(
    "Options",
    __config__=ConfigDict(extra="forbid", defer_build=True),
    **{name: _create_option_field(spec) for name, spec in OPTION_SPECS.items()},
)


# For documentation only: `validate_declarations` validates the declarations for every interface.
for _declaration_type in filter(is_typeddict, vars(schema).values()):
    with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))(_declaration_type)


def _validate_object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise PydanticCustomError("dict_type", "Input should be an object")
    return value


def _validate_optional_object(value: object) -> dict[str, Any] | None:
    return None if value is None else _validate_object(value)


class JobRequest(BaseModel):
    """The settings that every job has."""

    model_config = ConfigDict(extra="forbid", cache_strings=False)

    options: Annotated[
        dict[str, Any], PlainValidator(_validate_object, json_schema_input_type=OptionsSchema)
    ] = Field(default_factory=dict, description="These override those of the query string.")
    models: Annotated[
        dict[str, Any] | None,
        PlainValidator(_validate_optional_object, json_schema_input_type=ModelDeclarations | None),
    ] = Field(
        default=None, description="Declarations of your own ops and types, for this request only."
    )


class ProgramRequest(JobRequest):
    """A program and its bufferization options."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ir": EXAMPLE, "options": {}}]})

    ir: str = Field(description="The program, as MLIR text.")


class DiffRequest(JobRequest):
    """Two programs, and the bufferization options for both."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"old": EXAMPLE.replace("%old[%j]", "%new[%j]"), "new": EXAMPLE}]
        }
    )

    old: str = Field(description="The earlier program, as MLIR text.")
    new: str = Field(description="The later program, as MLIR text.")
    ignore_warning: list[WarningCode] = Field(
        default_factory=list, description="The codes of the warnings that are no regression."
    )
