"""Maps each op definition to its `BufferizableOpInterface` model."""

from typing import final

from analysis.interface.bufferizable_op_interface import UNKNOWN_OP_MODEL, BufferizableOpInterface
from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions
from ir.core import traits
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.side_tables import SideTable
from ir.dialects import tensor


@final
class ModelRegistry:
    """The declared and built-in models of one request, restricted by its dialect filter."""

    def __init__(self, context: PassContext, options: BufferizationOptions) -> None:
        self._load_models = context.load_models
        self._mlir_version: int = context.program.mlir_version
        self._declared_models = context.declared_models
        self._dialect_filter: tuple[str, ...] = options.dialect_filter
        self._bufferizes_functions: bool = options.bufferize_function_boundaries
        self._model_cache: SideTable[OpDefinition, BufferizableOpInterface] = SideTable()
        self._queried_dialects: set[str] = set()
        self._builtin_models: dict[str, dict[OpDefinition, BufferizableOpInterface]] = {}

    def is_op_allowed(self, definition: OpDefinition) -> bool:
        """Return whether the options permit bufferizing ops of `definition`."""
        if not self._bufferizes_functions and is_function_boundary(definition):
            return False
        return not self._dialect_filter or definition.dialect in self._dialect_filter

    def get_model(self, definition: OpDefinition) -> BufferizableOpInterface:
        """Return the model of `definition`, or `UNKNOWN_OP_MODEL` if it has none or is filtered."""
        model = self._model_cache.get(definition)
        if model is None:
            model = (
                self.get_unfiltered_model(definition)
                if self.is_op_allowed(definition)
                else UNKNOWN_OP_MODEL
            )
            self._model_cache[definition] = model
            self._queried_dialects.add(definition.dialect)
        return model

    def get_unfiltered_model(self, definition: OpDefinition) -> BufferizableOpInterface:
        declared = self._declared_models.get(definition)
        builtin_models = self._builtin_models.get(definition.dialect)
        if builtin_models is None:
            builtin_models = self._load_models(definition.dialect, self._mlir_version)
            self._builtin_models[definition.dialect] = builtin_models
        return declared or builtin_models.get(definition, UNKNOWN_OP_MODEL)

    def has_queried_dialect(self, dialect: str) -> bool:
        """Return whether `get_model` has been called for any op of `dialect`."""
        return dialect in self._queried_dialects


def is_function_boundary(definition: OpDefinition) -> bool:
    return (
        definition.function is not None
        or definition.call is not None
        or definition.has_any_trait(traits.FUNCTION_RETURN | traits.FUNCTION_REFERENCE)
    )


def is_in_filtered_forall(op: Operation, models: ModelRegistry) -> bool:
    """Return whether `op` inserts into the output of an `scf.forall` that the filter excludes."""
    if op.definition is not tensor.PARALLEL_INSERT_SLICE:
        return False
    return models.is_op_allowed(op.definition) and not models.is_op_allowed(
        op.parent_block.owner.definition
    )
