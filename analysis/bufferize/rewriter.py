"""The builder that the `bufferize` method of each model uses.

A bufferized tensor records its buffer as its `replacement`. Where its users may stay on tensors, it
becomes a `to_tensor` of that buffer instead. A tensor that is not yet bufferized is accessed
through `to_buffer`, which is folded when a unit is complete.
"""

from typing import Final, final

from analysis.bufferize.buffer_types import BufferTypeDerivation, find_buffer
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.view_types import (
    get_slice_attrs,
    infer_subview_type,
    is_contiguous,
    with_tensor_shape,
)
from analysis.interface import copy_causes
from analysis.interface.copy_causes import CopyCause, CopyCode, MiscompileWarning
from analysis.interface.soundness_fixes import WarningCode, is_fixed_in_version
from ir.core import layouts
from ir.core.attributes import Attributes
from ir.core.builder import Builder, create_builder_after_value
from ir.core.diagnostics import UNKNOWN_OFFSET, IRError
from ir.core.op_definition import OpDefinition
from ir.core.operation import NO_ATTRS, Block, Operation, OpOperand, Value
from ir.core.side_tables import SideTable
from ir.core.slices import Slice
from ir.core.types import DYNAMIC, INDEX, MemRefType, ShapedType, Type
from ir.dialects import arith, bufferization, cf, memref
from ir.dialects.common.functions import is_function_argument

# Shared empty lists, which must never be modified.
_NO_TYPES: Final[list[Type]] = []
_NO_VALUES: Final[list[Value]] = []


@final
class BufferizationRewriter(Builder):
    """Creates buffer ops, replaces tensor ops, and records the cause of each copy."""

    def __init__(self, state: BufferizationState, block: Block) -> None:
        super().__init__(block, None, None)
        self.state = state
        self.copy_causes = state.context.copy_causes
        self.to_buffer_ops: list[Operation] = []
        self.to_tensor_ops: list[Operation] = []
        self.materializes_tensors = True  # Whether a bufferized tensor gets a `to_tensor` op.
        self._replaced_tensors: list[Value] = []  # The bufferized tensors that got none.
        self._placeholders: SideTable[Value, Value] = SideTable()  # By function argument.
        # The type of each view, by the types and attributes that determine it.
        self.view_types: dict[tuple[object, ...], MemRefType] = {}

    def bufferize_op(self, op: Operation) -> None:
        """Bufferize `op` if it has a model. Models call this on the tensor ops that they create."""
        model = self.state.analysis.get_model(op)
        if model.is_known:
            self.set_insertion_point_before(op)
            model.bufferize(op, self)

    # Conversions between tensors and buffers.

    def get_buffer(self, value: Value) -> Value:
        """Return the buffer of the tensor `value`, creating a `to_buffer` op if necessary."""
        buffer = find_buffer(value)
        if buffer is not None:
            return buffer
        type = self.state.get_buffer_type(value)
        if not self.materializes_tensors and is_function_argument(value):
            return self._get_placeholder(value, type)
        op = create_builder_after_value(value).create(bufferization.TO_BUFFER, [value], _NO_TYPES)
        self.to_buffer_ops.append(op)
        return op.add_result(type)

    def _get_placeholder(self, argument: Value, type: Type) -> Value:
        """Return a value that stands for the buffer of `argument` until its function is rewritten.

        This needs no `to_buffer` op, since the buffer is certain to have `type`.
        """
        placeholder = self._placeholders.get(argument)
        if placeholder is None:
            placeholder = self._placeholders[argument] = Value(type, None, argument.index)
            placeholder.block = argument.block
        return placeholder

    def replace_operand_with_buffer(
        self, use: OpOperand, type: Type, code: CopyCode = CopyCode.BUFFER_LAYOUT
    ) -> None:
        """Replace the tensor in `use` with its buffer, cast or copied to `type`.

        `code` is the cause that the report gives for a copy.
        """
        self.set_insertion_point_before(use.owner)
        buffer = self.get_buffer(use.value)
        use.set(
            buffer
            if buffer.type is type
            else self.cast_or_realloc_memref(
                buffer, type, copy_causes.create_operand_cause(code, use)
            )
        )

    def replace_tensor_with_buffer(self, tensor: Value, buffer: Value) -> None:
        """Make `buffer` the buffer of `tensor`, which the caller removes from its op or block."""
        state = self.state
        state.notify_value_bufferized(tensor, buffer.type)
        if state.derivations is not None:
            self._record_derivation(tensor, buffer, state.derivations)
        buffer.name, buffer.source_offset = (
            buffer.name or tensor.name,
            max(buffer.source_offset, tensor.source_offset),
        )
        if not self.materializes_tensors:
            tensor.replacement = buffer
            self._replaced_tensors.append(tensor)
        elif tensor.has_uses:
            op = self.create(bufferization.TO_TENSOR, [buffer], _NO_TYPES)
            op.set_results([tensor])
            self.to_tensor_ops.append(op)

    def resolve_conversions(self) -> None:
        """Fold the `to_buffer` ops, and give each remaining use of a replaced tensor a value."""
        for op in self.to_buffer_ops:
            if op.block is not None:
                self.fold_to_buffer(op)
        self.to_buffer_ops.clear()
        for tensor in self._replaced_tensors:
            while (use := tensor.first_use) is not None:
                self.set_insertion_point_before(use.owner)
                use.set(self.create_to_tensor(self.get_buffer(tensor), tensor.type))
        self._replaced_tensors.clear()

    def _record_derivation(
        self, tensor: Value, buffer: Value, derivations: dict[Value, BufferTypeDerivation]
    ) -> None:
        previous, info = derivations.get(tensor), self.state.analysis.tensor_infos.get(tensor)
        if previous is not None:
            derivations[tensor] = BufferTypeDerivation(
                tensor, previous.parent, previous.sources, buffer.type
            )
        elif info is not None:
            sources = [
                edge.source_operand.tensor.value
                for edge in info.incoming_edges
                if edge.source_operand.in_place
            ]
            derivations[tensor] = BufferTypeDerivation(tensor, None, sources, buffer.type)

    def replace_op_with_bufferized_values(self, op: Operation, value: Value) -> None:
        """Replace the single result of `op` with `value`, a buffer if the result is a tensor."""
        result = op.results[0]
        if result.type.is_tensor and not value.type.is_tensor:
            self.replace_tensor_with_buffer(result, value)
        else:
            value.name = value.name or result.name
            result.replace_all_uses_with(value)
        self.erase_op(op)

    def convert_op(
        self, op: Operation, definition: OpDefinition, attrs: Attributes = NO_ATTRS
    ) -> None:
        """Turn `op` into an op of `definition`, and move the insertion point after it.

        This is cheaper than a new op. The operands must already be those of `definition`, in the
        same groups. The caller replaces or removes any tensor result.
        """
        op.definition, op.attrs = definition, attrs
        for use in op.op_operands:
            use.source_offset = UNKNOWN_OFFSET
        self.set_insertion_point(op.parent_block, op.next)

    def convert_op_with_result(
        self, op: Operation, definition: OpDefinition, type: Type, attrs: Attributes
    ) -> None:
        """Call `convert_op`, and replace the only result of `op` with a buffer of `type`."""
        self.convert_op(op, definition, attrs)
        tensor, buffer = op.results[0], Value(type, op)
        op.results[0] = buffer
        if definition is memref.SUBVIEW:
            _disambiguate_subview(buffer, op.op_operands[0].value)
        self.replace_tensor_with_buffer(tensor, buffer)

    def remove_result(self, op: Operation, buffer: Value) -> None:
        """Remove the result of `op`, if it has one, and make `buffer` its buffer."""
        if op.results:
            self.replace_tensor_with_buffer(op.results[0], buffer)
            op.results.clear()

    def erase_op(self, op: Operation) -> None:
        if self.insertion_point is op:
            self.insertion_point = op.next
        op.erase()

    def bufferize_op_in_place(self, op: Operation) -> None:
        """Replace the tensor operands of `op` with buffers, and each result with its init."""
        results, first_init = op.results, -1
        for use in op.op_operands:
            if use.value.type.is_tensor:
                use.set(self.get_buffer(use.value))
                if first_init < 0 and use.is_init:
                    first_init = use.index
        if first_init < 0:
            return
        for result in results:
            self.set_insertion_point(op.parent_block, op.next)
            self.replace_tensor_with_buffer(result, op.op_operands[first_init + result.index].value)
        results.clear()

    def retype_results(self, op: Operation, types: list[Type]) -> None:
        """Replace the tensor results of `op` with buffer results of `types`."""
        self.set_insertion_point_before(op)
        self._retype_values(op.results, types)

    def retype_arguments(self, block: Block, types: list[Type]) -> None:
        """Replace the tensor arguments of `block` with buffer arguments of `types`."""
        self.set_insertion_point(block, block.first)
        self._retype_values(block.arguments, types)

    def _retype_values(self, values: list[Value], types: list[Type]) -> None:
        for index, value in enumerate(values):
            if value.type.is_tensor:
                op = value.defining_op
                buffer = values[index] = Value(types[index], op, index)
                buffer.block, buffer.location = value.block, value.location
                if op is not None:
                    self.set_insertion_point(op.parent_block, op.next)
                elif (placeholder := self._placeholders.get(value)) is not None:
                    _replace_buffer(placeholder, buffer)
                self.replace_tensor_with_buffer(
                    value, self.create_cast(buffer, with_tensor_shape(value, buffer.type))
                )

    def create_to_tensor(self, buffer: Value, type: Type) -> Value:
        tensor = self.create_value(bufferization.TO_TENSOR, [buffer], type)
        self.to_tensor_ops.append(tensor.owner)
        return tensor

    def recompute_buffer_types(self, values: list[Value]) -> list[Type]:
        """Return the buffer types of `values`, discarding their cached types first."""
        for value in values:
            self.state.invalidate_buffer_type(value)
        return [self.state.get_buffer_type(value) for value in values]

    def retype_non_entry_blocks(self, op: Operation) -> None:
        """Retype the arguments of the non-entry blocks of `op`, and their branch operands."""
        self.state.invalidate_buffer_types()
        for block in op.regions[0].blocks[1:]:
            if not any(argument.type.is_tensor for argument in block.arguments):
                continue
            types = [self.state.get_buffer_type(argument) for argument in block.arguments]
            self.retype_arguments(block, types)
            for branch, successor in self.state.get_incoming_edges(block):
                self.replace_operands_with_buffers(
                    cf.get_successor_operands(branch, successor), types
                )

    def replace_operands_with_buffers(self, uses: list[OpOperand], types: list[Type]) -> None:
        for index, use in enumerate(uses):
            if use.value.type.is_tensor:
                self.replace_operand_with_buffer(use, types[index])

    def fold_to_buffer(self, to_buffer: Operation) -> None:
        """Fold `to_buffer(to_tensor(m))` to `m`, unless that needs an unranked-to-ranked cast."""
        use, type = to_buffer.op_operands[0], to_buffer.result.type
        buffer = find_buffer(use.value)
        if buffer is None:
            return
        if buffer.type is not type:
            if not isinstance(type, MemRefType) or (
                type.has_rank and not buffer.memref_type.has_rank
            ):
                return
            self.set_insertion_point_before(to_buffer)
            buffer = self.cast_or_realloc_memref(
                buffer, type, copy_causes.create_operand_cause(CopyCode.BUFFER_LAYOUT, use)
            )
        _replace_buffer(to_buffer.result, buffer)
        to_buffer.erase()

    # Buffer ops.

    def create_dim(self, buffer: Value, dim: int) -> Value:
        return self.create_value(
            memref.DIM, [buffer, arith.create_index_constant(self, dim)], INDEX
        )

    def create_dynamic_sizes(self, buffer: Value, type: MemRefType) -> list[Value]:
        """Return the sizes of `buffer` in the dimensions that are dynamic in `type`."""
        if type.is_static:
            return _NO_VALUES
        return [
            self.create_dim(buffer, dim) for dim, size in enumerate(type.shape) if size == DYNAMIC
        ]

    def create_alloc(self, type: MemRefType, sizes: list[Value]) -> Value:
        return self.create_value(memref.ALLOC, sizes, type, self.state.alignment_attrs)

    def take_copy_cause(self, op: Operation) -> CopyCause | None:
        """Remove and return the cause that was recorded for the tensor op `op`, if any."""
        cause = self.copy_causes.get(op)
        if cause is not None:
            del self.copy_causes[op]
        return cause

    def create_memcpy(self, source: Value, target: Value, cause: CopyCause) -> None:
        self.copy_causes[self.create(memref.COPY, [source, target], _NO_TYPES)] = cause

    def clone_buffer(self, source: Value, type: MemRefType, cause: CopyCause) -> Value:
        """Allocate a buffer of `type`, copy `source` into it, and return it."""
        target = self.create_alloc(type, self.create_dynamic_sizes(source, type))
        self.copy_causes[target.owner] = cause
        self.create_memcpy(source, target, cause)
        return target

    def create_cast(self, buffer: Value, type: Type) -> Value:
        return buffer if buffer.type is type else self.create_value(memref.CAST, [buffer], type)

    def create_subview(self, buffer: Value, slice: Slice, shape: tuple[int, ...]) -> Value:
        op = slice.create_op(self, memref.SUBVIEW, [buffer], [])
        return _disambiguate_subview(
            op.add_result(infer_subview_type(op, buffer.memref_type, shape)), buffer
        )

    def create_subview_for_insertion(self, buffer: Value, op: Operation) -> Value:
        """Create the subview of `buffer` into which `op` inserts its first operand."""
        type = self.get_subview_type(op, buffer, op.op_operands[0].value.shaped_type)
        subview = self.create(memref.SUBVIEW, _NO_VALUES, _NO_TYPES, get_slice_attrs(op))
        subview.add_operand(buffer, 0)
        for use in op.op_operands:
            if use.index > 1:
                subview.add_operand(use.value, use.group_index - 1)
        return _disambiguate_subview(subview.add_result(type), buffer)

    def get_subview_type(self, op: Operation, buffer: Value, slice_type: ShapedType) -> MemRefType:
        """Return the type of the view of `buffer` that has the slice of `op`."""
        attrs = op.attrs
        key: tuple[object, ...] = (
            buffer.type,
            attrs["static_offsets"],
            attrs["static_sizes"],
            attrs["static_strides"],
            slice_type,
        )
        type = self.view_types.get(key)
        if type is None:
            type = self.view_types[key] = infer_subview_type(
                op, buffer.memref_type, slice_type.shape
            )
        return type

    def cast_or_realloc_memref(self, buffer: Value, type: Type, cause: CopyCause) -> Value:
        """Cast `buffer` to `type` if the cast cannot fail at run time; otherwise copy it."""
        source_type = buffer.type
        if not isinstance(type, MemRefType) or not isinstance(source_type, MemRefType):
            raise IRError(f"cannot convert '{source_type}' to '{type}'", cause.op_position)
        ranked = type.has_rank and source_type.has_rank
        if layouts.are_cast_compatible(source_type, type) and (
            not ranked or layouts.preserves_dynamic_layout(source_type, type)
        ):
            if type.layout is not None or not ranked or is_contiguous(buffer):
                return self.create_cast(buffer, type)
            context = self.state.context
            if not is_fixed_in_version(WarningCode.STRIDED_CAST, context.program.mlir_version):
                context.warnings.append(
                    MiscompileWarning(WarningCode.STRIDED_CAST, cause.primary_label)
                )
        if not ranked:
            raise IRError(f"cannot convert '{source_type}' to '{type}'", cause.op_position)
        if layouts.count_layout_symbols(type) == 0:
            return self.clone_buffer(buffer, type, cause)
        if not layouts.are_cast_compatible(type.with_layout(None), type):
            raise IRError(f"cannot allocate a buffer of type '{type}'", cause.op_position)
        return self.create_cast(self.clone_buffer(buffer, type.with_layout(None), cause), type)


def _replace_buffer(old: Value, new: Value) -> None:
    """Replace `old` in the IR, and as the buffer of any tensor."""
    if new is not old:  # Unreachable code may define a buffer in terms of itself.
        old.replacement = new
        old.replace_all_uses_with(new)


def _disambiguate_subview(view: Value, source: Value) -> Value:
    """Make the dropped dimensions of `view` unambiguous: MLIR identifies them by their strides."""
    if view.memref_type.rank < source.memref_type.rank:
        memref.disambiguate_dropped_dims(view.owner)
    return view
