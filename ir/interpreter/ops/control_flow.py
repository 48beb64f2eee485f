"""Calls, assertions and the scf dialect. A parallel loop executes its threads sequentially."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ir.core.diagnostics import truncate_text
from ir.core.operation import Operation, Value
from ir.dialects import bufferization, scf
from ir.dialects.common.functions import is_external
from ir.dialects.common.runner_utils import get_print_suffix
from ir.interpreter.elements import to_signed, to_unsigned, wrap_integers
from ir.interpreter.errors import CannotExecuteError, ProgramFault
from ir.interpreter.lockstep.executor import IterationRunner, try_run_in_lockstep
from ir.interpreter.machine import Handler, Interpreter, PrintRecord
from ir.interpreter.nontermination import InfiniteLoopDetector, iterate_within_step_limit
from ir.interpreter.ops.access import get_mixed_values, get_operand_values, read_contents
from ir.interpreter.ops.tensor import get_inserted_slice
from ir.interpreter.races import monitor_threads
from ir.interpreter.values import Array, RuntimeValue, create_index


def _invoke_function(
    interpreter: Interpreter, op: Operation, callee: Operation, *values: RuntimeValue
) -> list[RuntimeValue]:
    if not is_external(callee):
        return interpreter.call_function(callee, values)
    suffix = get_print_suffix(callee)
    if suffix is None or op.results or len(values) > 1:
        name = callee.get_str_attr("sym_name")
        raise CannotExecuteError(f"calls @{truncate_text(name)}, which has no body")
    interpreter.printed.append(
        PrintRecord(op, read_contents(values[0]) if values else None, suffix)
    )
    return []


def _resolve_callee(interpreter: Interpreter, op: Operation, key: str) -> Operation:
    callee = interpreter.symbols.lookup(op, op.attrs.get(key))
    if callee is None:
        raise CannotExecuteError("calls something other than a named function")
    return callee


def _run_call(interpreter: Interpreter, op: Operation, *values: RuntimeValue) -> list[RuntimeValue]:
    return _invoke_function(interpreter, op, _resolve_callee(interpreter, op, "callee"), *values)


def _run_assert(interpreter: Interpreter, op: Operation, condition: Array) -> None:
    if not condition.require_defined().all():
        raise ProgramFault(f"failed: {truncate_text(op.get_str_attr('msg'))}")


def _run_unrealized_cast(
    interpreter: Interpreter, op: Operation, *values: RuntimeValue
) -> list[RuntimeValue]:
    if [use.value.type for use in op.op_operands] != [result.type for result in op.results]:
        raise CannotExecuteError("has no semantics between different types")
    return list(values)


def create_loop_range(lower: int, upper: int, step: int) -> range:
    if step <= 0:
        raise ProgramFault(f"has a step of {step}")
    return range(lower, upper, step)


def iterate_threads(
    interpreter: Interpreter, loop: Operation, ranges: Sequence[range]
) -> Iterator[list[Array]]:
    """Yield the induction variables of each thread of the parallel `loop` over `ranges`."""
    thread_ids = range(math.prod(map(len, ranges)))
    if interpreter.reverses_threads and (loop.definition is scf.FORALL or not loop.results):
        thread_ids = thread_ids[::-1]
    threads = iterate_within_step_limit(interpreter, loop, thread_ids)
    if thread_ids[1:] and interpreter.batch is None:
        interpreter.has_ordered_threads = True
        threads = (
            monitor_threads(interpreter, loop, threads) if interpreter.detects_races else threads
        )
    for number in threads:
        interpreter.consume_steps(1)
        point = []
        for iv_values in reversed(ranges):
            number, position = divmod(number, len(iv_values))
            point.append(create_index(iv_values[position]))
        yield point[::-1]


def create_iteration_runner(interpreter: Interpreter, loop: Operation) -> IterationRunner:
    return lambda iv_values, carried: interpreter.run_block(loop.body, [*iv_values, *carried])


def _run_for(interpreter: Interpreter, op: Operation, *values: RuntimeValue) -> list[RuntimeValue]:
    type, carried = op.op_operands[0].value.type, list(values[3:])
    bounds = [value.require_uniform() for value in values[:3]]
    if "unsignedCmp" in op.attrs:
        bounds = [to_unsigned(bound, type) for bound in bounds]
    else:
        bounds = [to_signed(bound) for bound in bounds]
    iv_values = create_loop_range(*map(int, bounds))
    results = try_run_in_lockstep(
        interpreter, op, [iv_values], carried, create_iteration_runner(interpreter, op)
    )
    if results is not None:
        return results
    for iv_value in iterate_within_step_limit(interpreter, op, iv_values):
        data = bounds[0].dtype.type(iv_value)
        carried = interpreter.run_block(op.body, [Array(wrap_integers(data, type)), *carried])
    return carried


def _run_while(interpreter: Interpreter, op: Operation, *inits: RuntimeValue) -> list[RuntimeValue]:
    carried, detector = list(inits), InfiniteLoopDetector(interpreter)
    while True:
        detector.record_block_entry(op.body, carried)
        should_continue, *forwarded = interpreter.run_region(op.regions[0], carried)
        if not should_continue:
            return forwarded
        detector.record_block_entry(op.regions[1].blocks[0], forwarded)
        carried = interpreter.run_region(op.regions[1], forwarded)


def run_if(interpreter: Interpreter, op: Operation, condition: Array | bool) -> list[RuntimeValue]:
    region = op.regions[0 if condition else 1]
    return interpreter.run_region(region) if region.blocks else []


def _run_index_switch(
    interpreter: Interpreter, op: Operation, selector: Array
) -> list[RuntimeValue]:
    cases, flag = op.get_int_array("cases"), int(selector)
    return interpreter.run_region(op.regions[cases.index(flag) + 1 if flag in cases else 0])


def _run_forall(
    interpreter: Interpreter, op: Operation, *values: RuntimeValue
) -> list[RuntimeValue]:
    """Execute an `scf.forall`. Every thread reads the initial values of the shared outputs."""
    lower = get_mixed_values(op, values, "lower", "staticLowerBound")
    upper = get_mixed_values(op, values, "upper", "staticUpperBound")
    ranges = list(
        map(
            create_loop_range,
            lower,
            upper,
            get_mixed_values(op, values, "step", "staticStep"),
            strict=False,
        )
    )
    inits, body = get_operand_values(op, values, "inits"), op.body
    shared = body.arguments[len(ranges) :]
    inserted = [np.zeros(init.shape, bool) for init in inits]

    def run_thread(point: list[Array], outputs: list[RuntimeValue]) -> list[RuntimeValue]:
        interpreter.run_block(body, [*point, *inits])
        for insertion in body.terminator.body.ops:
            if insertion.name != "tensor.parallel_insert_slice":
                raise CannotExecuteError("has no semantics in the interpreter", insertion)
            operands = [interpreter.values[operand] for operand in insertion.operands]
            number = shared.index(insertion.get_operand("dest"))
            slice_access, part = get_inserted_slice(insertion, operands, outputs[number])
            if interpreter.batch is None:
                subscripts = slice_access.get_subscripts()
                if inserted[number][subscripts].any():
                    interpreter.racing_write = interpreter.racing_write or insertion
                inserted[number][subscripts] = True
                outputs[number].assign(subscripts, part)
            else:
                outputs[number] = slice_access.write_slice(interpreter, outputs[number], part)
        return outputs

    outputs = try_run_in_lockstep(interpreter, op, ranges, inits, run_thread)
    if outputs is not None:
        return outputs
    outputs = [init.copy_mutable() for init in inits]
    for point in iterate_threads(interpreter, op, ranges):
        run_thread(point, outputs)
    return [
        _read_shared_output(interpreter, argument, init, output)
        for argument, init, output in zip(shared, inits, outputs, strict=True)
    ]


def _read_shared_output(
    interpreter: Interpreter, argument: Value, init: Array, output: Array
) -> Array:
    """Return the final value of the shared output `argument`.

    In a partly bufferized program, threads write to its `to_buffer` rather than to `output`.
    """
    if interpreter.tensor_buffers is None or any(
        use.owner.parent_block.owner.definition is scf.IN_PARALLEL for use in argument.uses
    ):
        return output.drop_empty_mask()
    for use in argument.uses:
        if use.owner.definition is bufferization.TO_BUFFER:
            buffer = interpreter.tensor_buffers.get((init, use.owner.result.type))
            if buffer is not None:
                return read_contents(buffer)
    return output.drop_empty_mask()


def _run_parallel(
    interpreter: Interpreter, op: Operation, *values: RuntimeValue
) -> list[RuntimeValue]:
    bounds = [
        [int(bound) for bound in get_operand_values(op, values, name)]
        for name in ("lower", "upper", "step")
    ]
    if "unsignedCmp" in op.attrs and min(min(group) for group in bounds) < 0:
        raise CannotExecuteError("has an unsigned bound of 2^63 or more")
    ranges, totals = (
        list(map(create_loop_range, *bounds, strict=False)),
        get_operand_values(op, values, "inits"),
    )
    if (
        not totals
        and try_run_in_lockstep(
            interpreter, op, ranges, [], create_iteration_runner(interpreter, op)
        )
        is not None
    ):
        return []
    for point in iterate_threads(interpreter, op, ranges):
        parts = interpreter.run_block(op.body, point)
        for number, region in enumerate(op.body.terminator.regions):
            (totals[number],) = interpreter.run_region(region, [totals[number], parts[number]])
    return totals


def _run_assuming(interpreter: Interpreter, op: Operation, witness: Array) -> list[RuntimeValue]:
    if not witness.require_defined().all():
        raise ProgramFault("has a failing witness", op)
    return interpreter.run_region(op.regions[0])


HANDLERS: dict[str, Handler] = {
    "func.call": _run_call,
    "llvm.call": _run_call,
    "func.call_indirect": _invoke_function,
    "func.constant": lambda interpreter, op: _resolve_callee(interpreter, op, "value"),
    "cf.assert": _run_assert,
    "builtin.unrealized_conversion_cast": _run_unrealized_cast,
    "scf.for": _run_for,
    "scf.while": _run_while,
    "scf.if": run_if,
    "scf.index_switch": _run_index_switch,
    "scf.execute_region": lambda interpreter, op: interpreter.run_region(op.regions[0]),
    "shape.assuming": _run_assuming,
    "shape.const_witness": lambda interpreter, op: Array(np.bool_(op.get_int_attr("passing"))),
    "scf.forall": _run_forall,
    "scf.parallel": _run_parallel,
}
