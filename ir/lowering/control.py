"""Lowering rules for cf and scf. Ops of the llvm dialect are cloned."""

from ir.core.cloning import clone_op
from ir.core.diagnostics import IRError
from ir.core.llvm_types import POINTER
from ir.core.operation import Block, Operation, Value
from ir.core.types import I32, Type
from ir.dialects import cf, llvm, scf
from ir.lowering.function_builder import create_block
from ir.lowering.printing import print_text
from ir.lowering.translation import FunctionLowering, Rule
from ir.lowering.types import convert_type


def convert_result_types(op: Operation) -> list[Type]:
    return [convert_type(result.type) for result in op.results]


def _lower_branch(lowering: FunctionLowering, op: Operation) -> None:
    """Lower a branch, splitting duplicate edges: a phi takes only one value per predecessor."""
    condition = lowering.lookup_all(op.operands[:1]) if op.definition.short_name != "br" else []
    edges: list[tuple[Block, list[Value]]] = []
    split_edges: list[tuple[Block, Block, list[Value]]] = []
    seen: set[Block] = set()
    for index, successor in enumerate(op.successors):
        target = lowering.blocks[successor]
        values = lowering.lookup_all([use.value for use in cf.get_successor_operands(op, index)])
        if values and target in seen:
            split_edges.append((Block(), target, values))
            target, values = split_edges[-1][0], []
        seen.add(target)
        edges.append((target, values))
    counts = [len(values) for _, values in edges]
    definition, sizes, attrs = llvm.BR, counts, {}
    if op.definition.short_name == "cond_br":
        definition, sizes = llvm.COND_BR, [1, *counts]
    elif condition:
        definition, sizes = llvm.SWITCH, [1, counts[0], sum(counts[1:])]
        attrs = cf.build_switch_attrs(cf.get_case_values(op), condition[0].type, counts[1:])
    operands = condition + [value for _, values in edges for value in values]
    lowering.create(definition, operands, [], attrs, sizes).successors = tuple(
        block for block, _ in edges
    )
    for block, target, values in split_edges:
        lowering.start_block(block)
        lowering.emit_br(target, values)


def _lower_assert(lowering: FunctionLowering, op: Operation) -> None:
    def emit_failure() -> None:
        print_text(lowering, op.get_str_attr("msg") + "\n")
        lowering.call_library("fflush", lowering.emit_value("mlir.zero", [], POINTER), result=I32)
        lowering.call_library("abort")

    lowering.emit_if(lowering.lookup(op.get_operand("arg")), list, emit_failure)


def lower_if_regions(lowering: FunctionLowering, op: Operation, condition: Value) -> list[Value]:
    """Lower the `then` region and the optional `else` region of `op`, under `condition`."""
    otherwise = op.regions[1].blocks
    return lowering.emit_if(
        condition,
        lambda: lowering.lower_body(op.body),
        lambda: lowering.lower_body(otherwise[0]) if otherwise else [],
        convert_result_types(op),
    )


def _lower_for(lowering: FunctionLowering, op: Operation) -> list[Value]:
    lower, upper, step, *inits = lowering.lookup_all(op.operands)
    return lowering.emit_loop_nest(
        [(lower, upper, step)],
        lambda induction_vars, carried: lowering.lower_body(op.body, induction_vars + carried),
        inits,
        "ult" if "unsignedCmp" in op.attrs else "slt",
    )


def _lower_while(lowering: FunctionLowering, op: Operation) -> list[Value]:
    forwarded: list[Value] = []

    def emit_condition(carried: list[Value]) -> Value:
        condition, *values = lowering.lower_body(op.body, carried)
        forwarded.extend(values)
        return condition

    lowering.emit_while(
        lowering.lookup_all(op.operands),
        emit_condition,
        lambda _: lowering.lower_body(op.regions[1].blocks[0], forwarded),
    )
    return forwarded


def _lower_index_switch(lowering: FunctionLowering, op: Operation) -> list[Value]:
    cases, index = op.get_int_array("cases"), lowering.lookup(op.get_operand("index"))
    blocks, end = tuple(Block() for _ in op.regions), create_block(convert_result_types(op))
    attrs = cf.build_switch_attrs(list(cases), index.type, [0] * len(cases))
    lowering.create(llvm.SWITCH, [index], [], attrs, [1, 0, 0]).successors = blocks
    for block, region in zip(blocks, op.regions, strict=True):
        lowering.start_block(block)
        lowering.emit_br(end, lowering.lower_body(region.blocks[0]))
    return lowering.start_block(end)


def _lower_execute_region(lowering: FunctionLowering, op: Operation) -> list[Value]:
    end = create_block(convert_result_types(op))

    def lower_terminator(terminator: Operation) -> None:
        if terminator.definition is scf.YIELD:
            lowering.emit_br(end, lowering.lookup_all(terminator.operands))
        else:
            lowering.lower_op(terminator)

    lowering.lower_cfg(op.regions[0], [], lower_terminator)
    return lowering.start_block(end)


def _lower_const_witness(lowering: FunctionLowering, op: Operation) -> list[Value]:
    """Lower a passing witness to a placeholder: no lowered op reads it."""
    if not op.get_int_attr("passing"):
        raise op.create_error("is a failing witness, which has no lowering")
    return [lowering.emit_value("mlir.zero", [], POINTER)]


def _lower_forall(lowering: FunctionLowering, op: Operation) -> None:
    convert_result_types(op)  # Raises an error for shared outputs, which are tensors.

    def emit_body(induction_vars: list[Value], carried: list[Value]) -> None:
        lowering.inline_block(op.body, induction_vars)

    bounds = [lowering.lookup_mixed(bounds) for bounds in scf.get_forall_bounds(op)]
    lowering.emit_loop_nest([(lower, upper, step) for lower, upper, step in bounds], emit_body)


def _lower_parallel(lowering: FunctionLowering, op: Operation) -> list[Value]:
    if "unsignedCmp" in op.attrs:
        raise IRError("unsigned bounds are not supported")

    def emit_body(induction_vars: list[Value], carried: list[Value]) -> list[Value]:
        reduce = lowering.inline_block(op.body, induction_vars)
        pairs = zip(reduce.regions, carried, lowering.lookup_all(reduce.operands), strict=True)
        return [lowering.lower_body(region.blocks[0], [old, new])[0] for region, old, new in pairs]

    bounds = zip(
        lowering.lookup_operands(op, "lower"),
        lowering.lookup_operands(op, "upper"),
        lowering.lookup_operands(op, "step"),
        strict=True,
    )
    return lowering.emit_loop_nest(list(bounds), emit_body, lowering.lookup_operands(op, "inits"))


def _clone_llvm_op(lowering: FunctionLowering, op: Operation) -> list[Value]:
    cloned_op = lowering.builder.block.insert(
        clone_op(op, dict(zip(op.operands, lowering.lookup_all(op.operands), strict=True)))
    )
    cloned_op.successors = tuple(lowering.blocks[block] for block in op.successors)
    return cloned_op.results


def _lower_unreachable(lowering: FunctionLowering, op: Operation) -> None:
    lowering.emit_void_op("unreachable", [])


RULES: dict[str, Rule] = {
    **{
        f"{dialect}.{name}": _lower_branch
        for dialect in ("cf", "llvm")
        for name in ("br", "cond_br", "switch")
    },
    "cf.assert": _lower_assert,
    "ub.unreachable": _lower_unreachable,
    "scf.if": lambda lowering, op: lower_if_regions(
        lowering, op, lowering.lookup(op.get_operand("condition"))
    ),
    "scf.for": _lower_for,
    "scf.while": _lower_while,
    "scf.index_switch": _lower_index_switch,
    "scf.execute_region": _lower_execute_region,
    "shape.assuming": lambda lowering, op: lowering.lower_body(op.body),
    "shape.const_witness": _lower_const_witness,
    "scf.forall": _lower_forall,
    "scf.parallel": _lower_parallel,
    "llvm": _clone_llvm_op,
}
