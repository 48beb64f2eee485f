"""Converts the tensor types in function signatures to buffer types."""

from typing import Final

from analysis.bufferize.state import BufferizationState, BufferSignature
from analysis.interface.options import IDENTITY_LAYOUT, INFER_LAYOUT
from ir.analysis.casts import get_cast_source, get_ranked_cast_source
from ir.core.affine import AffineMap
from ir.core.diagnostics import IRError
from ir.core.operation import Operation, Value
from ir.core.types import MemRefType, StridedLayout, Type, intern_function_type
from ir.dialects import func
from ir.dialects.common.functions import (
    get_arg_or_result_attrs,
    get_function_type,
    is_external,
    set_arg_or_result_attrs,
)

WRITABLE_ATTR_NAME: Final = "bufferization.writable"
BUFFER_LAYOUT_ATTR_NAME: Final = "bufferization.buffer_layout"


def convert_boundary_type(function: Operation, type: Type, state: BufferizationState) -> Type:
    """Return the type that replaces `type` in the signature of `function`."""
    if not type.is_tensor:
        return type
    identity = state.options.function_boundary_type_conversion == IDENTITY_LAYOUT
    return state.convert_tensor_type(type, function, identity)


def get_bufferized_argument_type(
    function: Operation, index: int, state: BufferizationState
) -> Type:
    """Return the buffer type of argument `index`, honoring `bufferization.buffer_layout`."""
    declared = get_function_type(function).inputs[index]
    type = convert_boundary_type(function, declared, state)
    layout = get_arg_or_result_attrs(function, "arg_attrs", index).get(BUFFER_LAYOUT_ATTR_NAME)
    if layout is None or type is declared:
        return type
    if not isinstance(type, MemRefType) or not isinstance(layout, (AffineMap, StridedLayout)):
        raise function.create_error(
            f"'{BUFFER_LAYOUT_ATTR_NAME}' must be an affine map or a strided layout"
        )
    try:
        return type.with_layout(layout)
    except IRError as error:
        raise error.set_default_offset(function.source_offset) from None


def get_buffer_signature(function: Operation, state: BufferizationState) -> BufferSignature:
    """Return the bufferized signature of `function`. Callers must not modify its lists."""
    type, is_shared = get_function_type(function), "arg_attrs" not in function.attrs
    signature = state.signatures.get(type) if is_shared else None
    if signature is None:
        signature = BufferSignature(
            [get_bufferized_argument_type(function, n, state) for n in range(len(type.inputs))],
            [convert_boundary_type(function, result, state) for result in type.results],
            [index for index, result in enumerate(type.results) if result.is_tensor],
        )
        if is_shared:
            state.signatures[type] = signature
    return signature


def finalize_function(function: Operation, state: BufferizationState) -> None:
    """Remove the bufferization attributes of the rewritten `function` and infer result layouts."""
    if is_external(function):
        return
    if "arg_attrs" in function.attrs:
        attrs = [
            get_arg_or_result_attrs(function, "arg_attrs", n)
            for n in range(len(function.body.arguments))
        ]
        kept = [
            {
                k: v
                for k, v in argument_attrs.items()
                if k not in (WRITABLE_ATTR_NAME, BUFFER_LAYOUT_ATTR_NAME)
            }
            for argument_attrs in attrs
        ]
        set_arg_or_result_attrs(function, "arg_attrs", kept)
    infers_layout = state.options.function_boundary_type_conversion == INFER_LAYOUT
    if infers_layout:
        _fold_result_casts(function, state)


def _fold_result_casts(function: Operation, state: BufferizationState) -> None:
    """Return the source of each `memref.cast` directly if all return ops agree on its type."""
    returns = func.get_return_ops(function)
    if not any(_has_cast_operand(op) for op in returns) or function in state.rewritten_callees:
        return
    type = get_function_type(function)
    results, analysis = list(type.results), state.analysis
    is_called = analysis.is_called(function) or function in analysis.call_graph.address_taken
    # Calls are retyped only for the results that were tensors.
    was_tensor = state.tensor_results.get(function, [])
    for index in range(len(results)):
        if is_called and index not in was_tensor:
            continue
        keep_rank = is_called or state.context.program.mlir_version >= 23
        sources = [_skip_result_cast(op.op_operands[index].value, keep_rank) for op in returns]
        if all(source.type is sources[0].type for source in sources):
            results[index] = sources[0].type
            for return_index, op in enumerate(returns):
                op.op_operands[index].set(sources[return_index])
    if tuple(results) != type.results:
        function.set_attr("function_type", intern_function_type(type.inputs, results))


def _has_cast_operand(op: Operation) -> bool:
    return any(get_cast_source(use.value) is not None for use in op.op_operands)


def _skip_result_cast(value: Value, keep_rank: bool) -> Value:
    source = get_ranked_cast_source(value) if keep_rank else get_cast_source(value)
    return source or value
