"""Turns buffer results into trailing arguments that the caller allocates."""

from typing import final

from analysis.interface.context import PassContext
from analysis.interface.copy_causes import CopyCode, create_operand_cause
from analysis.passes.drop_equivalent_buffer_results import drop_results
from analysis.passes.function_signatures import (
    can_change_signature,
    keep_call_results,
    must_preserve_result_aliases,
    set_signature,
)
from analysis.passes.returned_aliases import (
    ensure_private_functions,
    find_alias_dependencies,
    is_layout_observed,
)
from ir.analysis.call_graph import CallGraph
from ir.analysis.region_branch import get_region_terminators, is_region_branch
from ir.analysis.side_effects import is_allocation
from ir.analysis.value_numbering import BufferOriginAnalysis
from ir.core import interfaces, traits
from ir.core.attributes import UNIT, Attributes, get_int_array_attr, get_integer_attr
from ir.core.builder import Builder, create_builder_before
from ir.core.diagnostics import IRError
from ir.core.layouts import (
    get_fully_dynamic_type,
    has_identity_layout,
    is_guaranteed_cast_compatible,
)
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.symbols import is_public
from ir.core.types import I64, MemRefType
from ir.dialects import func, memref
from ir.dialects.common.functions import get_arg_or_result_attrs, get_function_type
from ir.transforms.casts import create_memref_cast
from ir.transforms.cleanup import forward_returned_arguments


@final
class _OutParam:
    """A function result that becomes an argument of `type`."""

    def __init__(
        self,
        result_index: int,
        type: MemRefType,
        sizes: list[int] | None,
        allocations: list[_HoistableAllocation],
    ) -> None:
        self.result_index = result_index
        self.type = type
        # The indices of the arguments that give its dynamic sizes, or None if a size is not an
        # argument.
        self.sizes = sizes
        self.allocations = allocations


@final
class _HoistableAllocation:
    """An allocation that an out-param replaces, and the reshapes from the result back to it."""

    def __init__(self, alloc: Operation, reshapes: list[Operation]) -> None:
        self.alloc = alloc
        self.reshapes = reshapes


def promote_buffer_results_to_out_params(
    context: PassContext,
    add_result_attr: bool = False,
    hoist_static_allocs: bool = False,
    hoist_dynamic_allocs: bool = False,
    modify_public_functions: bool = False,
) -> bool:
    """Run `--buffer-results-to-out-params`, with the same options and errors as in MLIR.

    Return whether a result became an argument.
    """
    call_graph = CallGraph(context.program.module)
    candidates = {
        f
        for f in call_graph.functions
        if can_change_signature(f, call_graph, modify_public_functions)
    }
    dependencies = set(
        ensure_private_functions(
            context, find_alias_dependencies(call_graph, candidates), call_graph
        )
    )
    if dependencies:
        call_graph = CallGraph(context.program.module)
    params_by_function: dict[Operation, list[_OutParam]] = {}
    for function in call_graph.functions:
        if function not in candidates or function in dependencies:
            continue
        finder = _HoistableAllocationFinder(function, None)
        params = params_by_function[function] = []
        for index, type in enumerate(get_function_type(function).results):
            if not isinstance(type, MemRefType) or not type.has_rank:
                continue
            if not has_identity_layout(type) and type is not get_fully_dynamic_type(type):
                message = "cannot create out param for result with unsupported layout"
                raise IRError(message, function.source_offset)
            hoists = hoist_static_allocs if type.is_static else hoist_dynamic_allocs
            params.append(
                finder.create_param(index, type) if hoists else _create_copied_param(index, type)
            )
        _rewrite_function(context, function, params, add_result_attr)
    alignment_attrs = _get_alignment_attrs(context.program.module)
    for call, callee in call_graph.callees.items():
        _rewrite_call(call, params_by_function.get(callee, []), alignment_attrs)
    return any(params_by_function.values())


def convert_results_to_out_params(context: PassContext) -> None:
    """Apply the option `out_params` to the results whose sizes the caller can compute."""
    _convert_results(context, CallGraph(context.program.module), is_abi_preserved=False)


def convert_private_results_to_out_params(context: PassContext) -> None:
    """Make callers allocate the results of private functions, wherever that needs no copy."""
    call_graph = CallGraph(context.program.module)
    if call_graph.callees:
        _convert_results(context, call_graph, is_abi_preserved=True)


def _convert_results(context: PassContext, call_graph: CallGraph, is_abi_preserved: bool) -> None:
    """With `is_abi_preserved`, change only the private functions that the module calls."""
    origins = BufferOriginAnalysis(context.program.module, call_graph)
    forward_returned_arguments(call_graph, origins)
    candidates = context.ownership.buffer_functions - call_graph.address_taken
    if ensure_private_functions(
        context, find_alias_dependencies(call_graph, candidates), call_graph
    ):
        call_graph = CallGraph(context.program.module)
        origins = BufferOriginAnalysis(context.program.module, call_graph)
    alignment_attrs = _get_alignment_attrs(context.program.module) if call_graph.callees else {}
    for function in call_graph.compute_post_order():
        if not can_change_signature(function, call_graph, public=not is_abi_preserved):
            continue
        if is_abi_preserved and not call_graph.get_calls_to(function):
            continue
        if not is_public(function):
            _drop_returned_buffers(function, origins, call_graph)
        params = _choose_params(function, call_graph.get_calls_to(function))
        if is_abi_preserved or must_preserve_result_aliases(function, context):
            params = _filter_copy_free_params(function, params)
        _rewrite_function(context, function, params, False)
        for call in call_graph.get_calls_to(function):
            _rewrite_call(call, params, alignment_attrs)


def _drop_returned_buffers(
    function: Operation, origins: BufferOriginAnalysis, call_graph: CallGraph
) -> None:
    """Remove the buffer results of `function` that are always one of its arguments."""
    results = get_function_type(function).results
    returned = enumerate(origins.get_returned_arguments(function))
    drop_results(
        function,
        [argument_index if results[n].is_buffer else -1 for n, argument_index in returned],
        call_graph,
    )


def _choose_params(function: Operation, calls: list[Operation]) -> list[_OutParam]:
    finder = _HoistableAllocationFinder(function, BufferOriginAnalysis(function))
    params: list[_OutParam] = []
    for index, type in enumerate(get_function_type(function).results):
        if isinstance(type, MemRefType) and type.has_rank:
            identity_type = type.with_layout(None)
            if any(is_layout_observed(call.results[index]) for call in calls):
                continue
            if not calls or is_guaranteed_cast_compatible(identity_type, type):
                params.append(finder.create_param(index, identity_type))
    return [param for param in params if param.sizes is not None]


def _filter_copy_free_params(function: Operation, params: list[_OutParam]) -> list[_OutParam]:
    """Return `params` if none needs a copy, or else none: one result may be a view of another."""
    origins, returns = BufferOriginAnalysis(function), func.get_return_ops(function)
    built = [
        _is_built_in_place(terminator.op_operands[param.result_index].value, param, origins)
        for param in params
        for terminator in returns
    ]
    return params if all(built) else []


def _create_copied_param(index: int, type: MemRefType) -> _OutParam:
    return _OutParam(index, type, [] if type.is_static else None, [])


@final
class _HoistableAllocationFinder:
    """Finds the allocations that an out-param can replace, no two of which are live at once.

    If `origins` is None, only an allocation that is returned directly qualifies.
    """

    def __init__(self, function: Operation, origins: BufferOriginAnalysis | None) -> None:
        self._function = function
        self._origins = origins
        self._returns = func.get_return_ops(function)
        self._assigned: set[Operation] = set()

    def create_param(self, index: int, type: MemRefType) -> _OutParam:
        allocations = self._find_allocations(index, type)
        self._assigned.update([allocation.alloc for allocation in allocations])
        return _OutParam(
            index,
            type,
            [] if type.is_static else self._find_size_arguments(index, allocations),
            allocations,
        )

    def _get_origin(self, value: Value) -> Value:
        return value if self._origins is None else self._origins.get_origin(value)

    def _find_allocations(self, index: int, type: MemRefType) -> list[_HoistableAllocation]:
        """Return the allocations that execute at most once and then become result `index`."""
        values = {
            self._get_origin(terminator.op_operands[index].value) for terminator in self._returns
        }
        worklist = [
            (terminator, terminator.op_operands[index].value, list[Operation]())
            for terminator in self._returns
        ]
        allocations: dict[Operation, _HoistableAllocation] = {}
        for terminator, value, reshapes in worklist:
            value = self._get_origin(value)
            op = value.defining_op
            if op is None or op in self._assigned:
                continue
            is_always_returned = len(values) == 1 and terminator.definition.has_any_trait(
                traits.FUNCTION_RETURN
            )
            if not (
                op.block is terminator.block
                or (is_always_returned and op.block is self._function.body)
            ):
                continue
            if op.definition is memref.ALLOC:
                shape = (
                    reshapes[0].result.memref_type.shape if reshapes else value.memref_type.shape
                )
                if (
                    shape == type.shape
                    and value.memref_type.layout is None
                    and not _is_freed(value)
                ):
                    allocations[op] = _HoistableAllocation(op, reshapes)
            elif self._origins is None or not type.is_static:
                continue
            elif op.definition in (memref.COLLAPSE_SHAPE, memref.EXPAND_SHAPE):
                if value.memref_type.is_static and op.op_operands[0].value.memref_type.is_static:
                    worklist.append((terminator, op.op_operands[0].value, [*reshapes, op]))
            elif is_region_branch(op):
                worklist += [
                    (yield_op, yield_op.op_operands[value.index].value, reshapes)
                    for yield_op in get_region_terminators(op)
                ]
        return list(allocations.values())

    def _find_size_arguments(
        self, index: int, allocations: list[_HoistableAllocation]
    ) -> list[int] | None:
        allocs = {
            self._get_origin(terminator.op_operands[index].value).defining_op
            for terminator in self._returns
        }
        if not allocations or len(allocs) != len(allocations):
            return None
        sizes = allocations[0].alloc.operands
        have_same_sizes = all(allocation.alloc.operands == sizes for allocation in allocations)
        if not have_same_sizes or any(size.block is not self._function.body for size in sizes):
            return None
        return [size.index for size in sizes]


def _is_freed(value: Value) -> bool:
    return any(
        use.owner.definition.get_operand_effects(use) & interfaces.FREE for use in value.uses
    )


def _rewrite_function(
    context: PassContext, function: Operation, params: list[_OutParam], add_result_attr: bool
) -> None:
    if not params:
        return
    returns = func.get_return_ops(function)
    out_arguments = [function.body.add_argument(param.type) for param in params]
    origins = BufferOriginAnalysis(function)
    copies = [
        (terminator.op_operands[param.result_index], out_argument)
        for terminator in returns
        for param, out_argument in zip(params, out_arguments, strict=True)
        if not _is_built_in_place(terminator.op_operands[param.result_index].value, param, origins)
    ]
    for use, out_argument in copies:
        context.copy_causes[
            create_builder_before(use.owner).create_op(memref.COPY, use.value, out_argument)
        ] = create_operand_cause(CopyCode.OUT_PARAM, use)
    param_indices = {param.result_index for param in params}
    kept_indices = [
        index
        for index in range(len(get_function_type(function).results))
        if index not in param_indices
    ]
    for terminator in returns:
        terminator.set_operands([terminator.op_operands[index].value for index in kept_indices])
    for param, out_argument in zip(params, out_arguments, strict=True):
        for allocation in param.allocations:
            view = _undo_reshapes(
                create_builder_before(allocation.alloc), out_argument, allocation.reshapes
            )
            allocation.alloc.replace_with(
                [
                    create_memref_cast(
                        create_builder_before(allocation.alloc), view, allocation.alloc.result.type
                    )
                ]
            )
    result_attrs: Attributes = {"bufferize.result": UNIT} if add_result_attr else {}
    added_arg_attrs = [
        {**get_arg_or_result_attrs(function, "res_attrs", param.result_index), **result_attrs}
        for param in params
    ]
    set_signature(function, kept_indices, added_arg_attrs)


def _is_built_in_place(returned: Value, param: _OutParam, origins: BufferOriginAnalysis) -> bool:
    """Return whether `returned` is, on every path, an allocation that `param` replaces."""
    allocs = {allocation.alloc for allocation in param.allocations}
    reshapes = {op for allocation in param.allocations for op in allocation.reshapes}
    worklist = [returned]
    for candidate in worklist:
        value = origins.get_origin(candidate)
        op = value.defining_op
        if op is not None and op in reshapes:
            worklist.append(op.op_operands[0].value)
        elif op is not None and allocs and is_region_branch(op):
            worklist += [
                terminator.op_operands[value.index].value
                for terminator in get_region_terminators(op)
            ]
        elif op not in allocs:
            return False
    return True


def _undo_reshapes(builder: Builder, view: Value, reshapes: list[Operation]) -> Value:
    for op in reshapes:
        view = undo_reshape(
            builder, view, op, op.op_operands[0].value.memref_type.with_layout(None)
        )
    return view


def undo_reshape(builder: Builder, view: Value, op: Operation, type: MemRefType) -> Value:
    """Apply to `view` the inverse of `op`, a cast or a reshape of static shapes."""
    if op.definition is memref.CAST:
        return builder.create_value(memref.CAST, [view], type)
    attrs: Attributes = {"reassociation": op.attrs["reassociation"]}
    if op.definition is memref.EXPAND_SHAPE:
        return builder.create_value(memref.COLLAPSE_SHAPE, [view], type, attrs)
    attrs["static_output_shape"] = get_int_array_attr(type.shape)
    return builder.create_value(memref.EXPAND_SHAPE, [view], type, attrs)


def _get_alignment_attrs(module: Operation) -> Attributes:
    """Return the attributes of an allocation that satisfies every access and assumption."""
    alignments = [
        op.get_int_attr("alignment")
        for op in walk_pre_order(module)
        if "alignment" in op.definition.attrs and "alignment" in op.attrs
        if any(value.type.is_buffer for value in op.operands) and not is_allocation(op)
    ]
    return {"alignment": get_integer_attr(max(alignments), I64)} if alignments else {}


def _rewrite_call(call: Operation, params: list[_OutParam], alignment_attrs: Attributes) -> None:
    """Allocate a buffer for each of `params` before `call`, and pass it in place of the result."""
    if not params:
        return
    builder = create_builder_before(call)
    for param in params:
        if param.sizes is None:
            raise IRError(
                "cannot create out param for dynamically shaped result", call.source_offset
            )
        result = call.results[param.result_index]
        sizes = [call.op_operands[argument].value for argument in param.sizes]
        buffer = builder.create_value(
            memref.ALLOC,
            sizes,
            param.type.with_layout(None),
            alignment_attrs,
            group_sizes=[len(sizes), 0],
        )
        buffer.name, buffer.source_offset = result.name, result.source_offset
        passed = create_memref_cast(builder, buffer, param.type)
        call.add_operand(passed, 0)
        result.replace_all_uses_with(create_memref_cast(builder, passed, result.type))
    param_indices = {param.result_index for param in params}
    keep_call_results(
        call, [index for index in range(len(call.results)) if index not in param_indices]
    )
