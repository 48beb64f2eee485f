"""`BufferizationState`: the caches that last for the bufferization of one module."""

from typing import Final, final

from analysis.bufferize.buffer_types import BufferTypeDerivation, BufferTypeSolver
from analysis.interface.copy_causes import MiscompileWarning, create_op_label
from analysis.interface.options import IDENTITY_LAYOUT
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.region_branch import collect_predecessor_edges
from ir.core import types
from ir.core.attributes import (
    UNIT,
    Attributes,
    TypedAttr,
    get_integer_attr,
    get_string_attr,
    get_symbol_ref_attr,
)
from ir.core.builder import create_builder_at_start
from ir.core.diagnostics import IRError
from ir.core.interning import Attribute
from ir.core.layouts import get_dynamic_layout
from ir.core.operation import Block, Operation, Value
from ir.core.symbols import SymbolTable, SymbolTableCollection
from ir.core.types import FunctionType, MemRefType, TensorType, Type
from ir.dialects import cf, memref

_PRIVATE: Final[Attribute] = get_string_attr("private")
# Bounds the recomputation of buffer types, which keeps the rewrite linear.
_QUERIES_PER_OPERAND: Final = 8


@final
class BufferSignature:
    """The types that replace the inputs and results of a function type."""

    def __init__(self, inputs: list[Type], results: list[Type], tensor_results: list[int]) -> None:
        self.inputs = inputs
        self.results = results
        self.tensor_results = tensor_results  # The indices of the results that were tensors.
        self._type: FunctionType | None = None

    def get_function_type(self) -> FunctionType:
        if self._type is None:
            self._type = types.intern_function_type(self.inputs, self.results)
        return self._type


@final
class BufferizationState:
    """Caches symbol tables, the globals created for constants, and buffer types.

    `symbol_tables` is shared with the analysis, so each symbol table is built once and updated as
    globals are inserted.
    """

    def __init__(self, analysis: OneShotAnalysisState) -> None:
        self.analysis = analysis
        self.context = analysis.context
        self.options = analysis.options
        self.symbol_tables: SymbolTableCollection = analysis.symbols
        self.alignment_attrs: Attributes = {}
        if analysis.options.buffer_alignment:
            self.alignment_attrs = {
                "alignment": get_integer_attr(analysis.options.buffer_alignment)
            }
        self._global_attrs: Attributes = {  # `get_or_create_global` replaces the placeholders.
            "sym_name": UNIT,
            "sym_visibility": _PRIVATE,
            "type": UNIT,
            "initial_value": UNIT,
            "constant": UNIT,
            **self.alignment_attrs,
        }
        # Functions that have a rewritten call, so that their signatures must not change again.
        self.rewritten_callees: set[Operation] = set()
        # For each rewritten function, the indices of the results that were tensors.
        self.tensor_results: dict[Operation, list[int]] = {}
        self.signatures: dict[Type, BufferSignature] = {}  # By function type.
        # The declared ops that keep their tensors, and allocate or copy them.
        self.uncounted_ops: list[Operation] = []
        # For each region branch op, its result types as computed at its first yield.
        self.first_yield_types: dict[Operation, list[Type]] = {}
        self.derivations: dict[Value, BufferTypeDerivation] | None = None  # For the report.
        self._identity_types: dict[Type, Type] = {}
        self._dynamic_types: dict[Type, Type] = {}
        self._solver = BufferTypeSolver()
        self._query_budget: int = _QUERIES_PER_OPERAND * len(analysis.operands_by_id) + 1000
        self._edges: dict[Block, list[tuple[Operation, int]]] = {}
        self._constants: dict[SymbolTable, dict[Attribute, Operation]] = {}
        self._global_name_hints: dict[Type, str] = {}

    # Buffer types that depend only on a tensor type.

    def get_default_memory_space(self, type: Type, op: Operation) -> Attribute | None:
        if self.options.must_infer_memory_space:
            raise IRError("could not infer memory space", op.source_offset)
        if self.options.use_encoding_for_memory_space and isinstance(type, TensorType):
            return type.encoding
        return None

    def convert_tensor_type(self, type: Type, op: Operation, identity: bool) -> Type:
        """Return the buffer type for `type` in the default memory space.

        Its layout is the identity if `identity` is true, and fully dynamic otherwise.
        """
        cache = self._identity_types if identity else self._dynamic_types
        buffer_type = cache.get(type)
        if buffer_type is None:
            if isinstance(type, TensorType):
                layout = None if identity or not type.has_rank else get_dynamic_layout(type.rank)
                space = self.get_default_memory_space(type, op)
                buffer_type = types.get_memref_type(
                    type.get_shape_or_none(), type.element_type, layout, space
                )
            else:
                name, bracket, body = type.text.partition("<")
                text = self.context.buffer_type_names[name] + bracket + body
                buffer_type = types.get_opaque_type(text, types.BUFFER_LIKE_KIND)
            cache[type] = buffer_type
        return buffer_type

    def get_unknown_buffer_type(self, value: Value) -> Type:
        """Return the type that the option `unknown_type_conversion` selects for `value`."""
        identity = self.options.unknown_type_conversion == IDENTITY_LAYOUT
        return self.convert_tensor_type(value.type, value.owner, identity)

    def get_identity_layout_type(self, value: Value, space: Attribute | None) -> MemRefType:
        shaped = value.shaped_type
        cache = self._identity_types.get(shaped)
        if isinstance(cache, MemRefType) and cache.memory_space is space:
            return cache
        buffer_type = types.get_memref_type(
            shaped.get_shape_or_none(), shaped.element_type, None, space
        )
        if not self.options.must_infer_memory_space:
            self.convert_tensor_type(shaped, value.owner, True)
        return buffer_type

    # Buffer types that depend on other values.

    def get_buffer_type(self, value: Value) -> Type:
        """Return the buffer type of `value`. As in MLIR, it depends on the ops rewritten so far."""
        return self._solver.get_buffer_type(value, self)

    def invalidate_buffer_type(self, value: Value) -> None:
        self._solver.invalidate_type(value)

    def invalidate_buffer_types(self) -> None:
        self._solver.invalidate_all_types()

    def notify_value_bufferized(self, value: Value, type: Type) -> None:
        """Clear the cache if it holds a type other than `type` for `value`.

        Once the query budget is exhausted, stale entries remain. They are correct, but cause casts.
        """
        cached_type = self._solver.get_cached_type(value)
        is_stale = cached_type is not None and cached_type is not type
        if is_stale and self._solver.computed_type_count < self._query_budget:
            self._solver.invalidate_all_types()

    def get_incoming_values(self, argument: Value) -> list[Value]:
        """Return the values that branches forward to `argument`, which is of a non-entry block."""
        block = argument.parent_block
        return [
            branch.op_operands[cf.get_successor_operand_start(branch, index) + argument.index].value
            for branch, index in self.get_incoming_edges(block)
        ]

    def get_incoming_edges(self, block: Block) -> list[tuple[Operation, int]]:
        """Return the branch op and the successor index of each edge into `block`."""
        if block not in self._edges:
            self._edges.update(collect_predecessor_edges(block.parent_region))
        for branch, _ in self._edges[block]:
            if not cf.is_branch(branch):
                raise branch.create_error(
                    "passes a tensor to a block, but has no model as a branch"
                )
        return self._edges[block]

    # Constants.

    def get_or_create_global(
        self, constant: Operation, value: TypedAttr, type: MemRefType
    ) -> Attribute:
        """Return a reference to a constant global that holds `value`, creating it if necessary."""
        table = self.symbol_tables.get_nearest_symbol_table(constant)
        cache = self._constants.get(table)
        if cache is None:
            cache = self._constants[table] = self._collect_existing_globals(table)
        global_op = cache.get(value)
        if global_op is not None and "constant" not in global_op.attrs:
            label = create_op_label("constant", constant)
            self.context.warnings.append(MiscompileWarning(WarningCode.MUTABLE_CONSTANT, label))
        if (
            global_op is None
            or "constant" not in global_op.attrs
            or memref.get_global_type(global_op) is not type
        ):
            attrs = self._global_attrs.copy()
            attrs["sym_name"] = get_string_attr(
                table.generate_name(self._get_global_name_hint(type))
            )
            attrs["type"], attrs["initial_value"] = type, value
            builder = create_builder_at_start(table.owner.body)
            builder.source_offset, builder.location = constant.source_offset, constant.location
            global_op = cache[value] = builder.create(memref.GLOBAL, [], [], attrs)
            return get_symbol_ref_attr(table.insert(global_op))
        return get_symbol_ref_attr(global_op.get_str_attr("sym_name"))

    def _get_global_name_hint(self, type: MemRefType) -> str:
        hint = self._global_name_hints.get(type)
        if hint is None:
            sizes = "x".join([str(size) for size in type.shape])
            hint = self._global_name_hints[type] = f"__constant_{sizes}x{type.element_type.text}"
        return hint

    def _collect_existing_globals(self, table: SymbolTable) -> dict[Attribute, Operation]:
        globals_by_value: dict[Attribute, Operation] = {}
        for op in table.symbols.values():
            value = op.attrs.get("initial_value") if op.definition is memref.GLOBAL else None
            if value is not None and op.attrs.get("alignment") is self.alignment_attrs.get(
                "alignment"
            ):
                globals_by_value.setdefault(value, op)
        return globals_by_value
