"""The scf dialect: structured control flow."""

from typing import Final

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import DialectAttr
from ir.core.constraints import (
    ANY,
    BOOL,
    DROP_HINT,
    INDEX,
    REPORT_ERROR,
    introduced_in,
    optional_attr,
    same_type_as,
    variadic,
)
from ir.core.interfaces import LoopLike
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, get_types
from ir.core.slices import OpFoldResult, get_mixed_operands, verify_mixed_list
from ir.core.traits import (
    CONDITIONAL_TRAITS,
    EXECUTES_ONCE,
    GRAPH_REGIONS,
    MULTI_BLOCK,
    NESTED_EFFECTS,
    NO_TERMINATOR,
    OPTIONAL_REGIONS,
    PURE,
    REGION_BRANCH,
    RESTRICTED_BODY,
    TERMINATOR,
    YIELD_TRAITS,
)
from ir.core.verifier import require, require_types
from ir.dialects import scf_syntax as syntax
from ir.dialects.arith import get_constant_int
from ir.dialects.common.loops import (
    BodyDirective,
    IterArgsDirective,
    get_region_iter_args,
    verify_iter_args,
    verify_yielded_types,
)


def get_forall_bounds(op: Operation) -> list[tuple[OpFoldResult, OpFoldResult, OpFoldResult]]:
    """Return the lower bound, upper bound and step of each dimension of the `scf.forall` `op`."""
    lower = get_mixed_operands(op, "lower", "staticLowerBound")
    upper = get_mixed_operands(op, "upper", "staticUpperBound")
    return list(zip(lower, upper, get_mixed_operands(op, "step", "staticStep"), strict=True))


def _get_for_bounds(op: Operation) -> list[tuple[OpFoldResult, OpFoldResult, OpFoldResult]]:
    return [(op.op_operands[0].value, op.op_operands[1].value, op.op_operands[2].value)]


def _get_parallel_bounds(op: Operation) -> list[tuple[OpFoldResult, OpFoldResult, OpFoldResult]]:
    lower, upper = op.get_operands("lower"), op.get_operands("upper")
    return [(lower[dim], upper[dim], step) for dim, step in enumerate(op.get_operands("step"))]


def verify_branches(op: Operation) -> None:
    """Verify that each region of `op` has no arguments and yields the result types of `op`."""
    for region in op.regions:
        if not region.blocks:
            require(region.index > 0, op, "region #0 must have a block")
            require(not op.results, op, "must have an else block if defining values")
            continue
        block = region.blocks[0]
        if block.arguments:
            raise op.create_error(f"region #{region.index} should have no arguments")
        verify_yielded_types(op, block)


def _verify_index_switch(op: Operation) -> None:
    cases = op.get_int_array("cases")
    require(len(cases) == len(op.regions) - 1, op, "must have one region for each case")
    require(len(set(cases)) == len(cases), op, "has a duplicate case value")
    verify_branches(op)


def _verify_execute_region(op: Operation) -> None:
    require(not op.body.arguments, op, "region cannot have any arguments")
    for block in op.regions[0].blocks:
        if block.terminator.definition is YIELD:
            require_types(op, block.terminator.operands, get_types(op.results), "yielded value")


def _verify_while(op: Operation) -> None:
    before, after = op.body, op.regions[1].blocks[0]
    require(before.terminator.definition is CONDITION, op, "must end 'before' with 'scf.condition'")
    require(after.terminator.definition is YIELD, op, "must end 'after' with 'scf.yield'")
    inits, results = get_types(op.operands), get_types(op.results)
    require_types(op, before.arguments, inits, "'before' argument")
    require_types(op, after.arguments, results, "'after' argument")
    require_types(op, before.terminator.operands[1:], results, "forwarded value")
    require_types(op, after.terminator.operands, inits, "yielded value")


def _verify_forall(op: Operation) -> None:
    rank = len(op.get_int_array("staticUpperBound"))
    verify_mixed_list(op, "lower", "staticLowerBound", rank)
    verify_mixed_list(op, "upper", "staticUpperBound", rank)
    verify_mixed_list(op, "step", "staticStep", rank)
    expected = [types.INDEX] * rank + get_types(op.results)
    require_types(op, op.body.arguments, expected, "body argument")
    require(len(op.body.terminator.regions) == 1, op, "must end with 'scf.forall.in_parallel'")
    outputs = set(get_region_iter_args(op))
    for child in op.body.terminator.body.ops:
        require(
            child.name == "tensor.parallel_insert_slice",
            op,
            "expects only 'tensor.parallel_insert_slice' in its terminator",
        )
        require(child.get_operand("dest") in outputs, child, "may only insert into a shared output")


def find_non_positive_steps(op: Operation) -> list[OpOperand]:
    """Return the steps of the `scf.parallel` `op` that are constants below 1."""
    steps = op.get_group_operands(op.get_group_index("step"))
    return [use for use in steps if (step := get_constant_int(use.value)) is not None and step < 1]


def _verify_parallel(op: Operation) -> None:
    lower, upper, step, _ = op.get_group_sizes()
    require(
        0 < lower == upper == step,
        op,
        "needs a lower bound, upper bound and step for each dimension",
    )
    require_types(op, op.body.arguments, [types.INDEX] * step, "body argument")
    require_types(op, op.body.terminator.operands, get_types(op.results), "reduced value")
    require(not find_non_positive_steps(op), op, "constant step operand must be positive")


def _verify_reduce(op: Operation) -> None:
    require(len(op.regions) == len(op.op_operands), op, "must have one region for each operand")
    for region in op.regions:
        block, type = region.blocks[0], op.op_operands[region.index].value.type
        require(
            block.terminator.definition is REDUCE_RETURN, op, "must end with 'scf.reduce.return'"
        )
        require_types(op, block.arguments, [type, type], "reduction argument")
        require_types(op, block.terminator.operands, [type], "reduction result")


YIELD: Final[OpDefinition] = OpDefinition(
    "scf.yield",
    "attr-dict ($values^ `:` type($values))?",
    operands={"values": variadic(ANY)},
    traits=YIELD_TRAITS,
    parents=("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"),
)
CONDITION: Final[OpDefinition] = OpDefinition(
    "scf.condition",
    "`(` $condition `)` attr-dict ($values^ `:` type($values))?",
    operands={"condition": BOOL, "values": variadic(ANY)},
    traits=YIELD_TRAITS,
    parents=("scf.while",),
)
FOR: Final[OpDefinition] = OpDefinition(
    "scf.for",
    "(`unsigned` $unsignedCmp^)? counter `=` $lower `to` $upper `step` $step "
    "carried counter-type body attr-dict",
    operands={
        "lower": c.INTEGER_OR_INDEX,
        "upper": same_type_as("lower"),
        "step": same_type_as("lower"),
        "inits": variadic(ANY),
    },
    results={"results": variadic(same_type_as("inits"))},
    attrs={"unsignedCmp": introduced_in(22, c.UNIT_ATTR, REPORT_ERROR)},
    regions=("body",),
    inits="inits",
    traits=NESTED_EFFECTS,
    loop=LoopLike(inits="inits", get_bounds=_get_for_bounds),
    terminator=YIELD,
    custom={
        "counter": syntax.InductionVar(),
        "carried": IterArgsDirective("iter_args"),
        "counter-type": syntax.InductionVarType(),
        "body": BodyDirective(),
    },
    verify=lambda op: verify_iter_args(op, [op.op_operands[0].value.type]),
)
WHILE: Final[OpDefinition] = OpDefinition(
    "scf.while",
    "head body `do` $after attr-dict-with-keyword",
    operands={"inits": variadic(ANY)},
    results={"results": variadic(ANY)},
    regions=("before", "after"),
    traits=NESTED_EFFECTS,
    loop=LoopLike(inits="inits"),
    custom={"head": syntax.WhileSignature(), "body": BodyDirective()},
    verify=_verify_while,
)
IF: Final[OpDefinition] = OpDefinition(
    "scf.if",
    "$condition arrow-results-list $then else attr-dict",
    operands={"condition": BOOL},
    results={"results": variadic(ANY)},
    regions=("then", "else"),
    traits=CONDITIONAL_TRAITS | OPTIONAL_REGIONS,
    terminator=YIELD,
    custom={"else": syntax.ElseRegion()},
    verify=verify_branches,
)
INDEX_SWITCH: Final[OpDefinition] = OpDefinition(
    "scf.index_switch",
    "$index attr-dict (`->` type($results)^)? regions",
    operands={"index": INDEX},
    results={"results": variadic(ANY)},
    attrs={"cases": c.DENSE_I64_ARRAY},
    regions=("default", "cases*"),
    traits=CONDITIONAL_TRAITS,
    terminator=YIELD,
    custom={"regions": syntax.SwitchRegions()},
    verify=_verify_index_switch,
)
EXECUTE_REGION: Final[OpDefinition] = OpDefinition(
    "scf.execute_region",
    "arrow-results (`no_inline` $no_inline^)? $body attr-dict",
    results={"results": variadic(ANY)},
    attrs={"no_inline": introduced_in(22, c.UNIT_ATTR, DROP_HINT)},
    regions=("body",),
    traits=NESTED_EFFECTS | MULTI_BLOCK | EXECUTES_ONCE | REGION_BRANCH,
    verify=_verify_execute_region,
)
IN_PARALLEL: Final[OpDefinition] = OpDefinition(
    "scf.forall.in_parallel",
    "$body attr-dict",
    regions=("body",),
    traits=PURE | TERMINATOR | NO_TERMINATOR | GRAPH_REGIONS | RESTRICTED_BODY | EXECUTES_ONCE,
    parents=("scf.forall",),
)
FORALL: Final[OpDefinition] = OpDefinition(
    "scf.forall",
    "counters bounds carried body attr-dict",
    operands={
        "lower": variadic(INDEX),
        "upper": variadic(INDEX),
        "step": variadic(INDEX),
        "inits": variadic(c.RANKED_TENSOR),
    },
    results={"results": variadic(same_type_as("inits"))},
    attrs={
        "staticLowerBound": c.DENSE_I64_ARRAY,
        "staticUpperBound": c.DENSE_I64_ARRAY,
        "staticStep": c.DENSE_I64_ARRAY,
        "mapping": optional_attr(c.array_of(c.attr_of_class(DialectAttr, "a device mapping"))),
    },
    regions=("body",),
    inits="inits",
    traits=NESTED_EFFECTS,
    loop=LoopLike(inits="inits", is_parallel=True, get_bounds=get_forall_bounds),
    terminator=IN_PARALLEL,
    custom={
        "counters": syntax.InductionVars(),
        "bounds": syntax.ForallBounds(),
        "carried": IterArgsDirective("shared_outs"),
        "body": BodyDirective(),
    },
    verify=_verify_forall,
)
REDUCE_RETURN: Final[OpDefinition] = OpDefinition(
    "scf.reduce.return",
    "$value attr-dict `:` type($value)",
    operands={"value": ANY},
    traits=PURE | TERMINATOR,
    parents=("scf.reduce",),
)
REDUCE: Final[OpDefinition] = OpDefinition(
    "scf.reduce",
    "(`(` $values^ `:` type($values) `)`)? reductions attr-dict",
    operands={"values": variadic(ANY)},
    regions=("reductions*",),
    traits=NESTED_EFFECTS | TERMINATOR,
    parents=("scf.parallel",),
    custom={"reductions": syntax.Reductions()},
    verify=_verify_reduce,
)
PARALLEL: Final[OpDefinition] = OpDefinition(
    "scf.parallel",
    "(`unsigned` $unsignedCmp^)? "
    "counters `=` ` ` `(` $lower `)` `to` ` ` `(` $upper `)` `step` ` ` `(` $step `)` "
    "(`init` ` ` `(` $inits^ `)`)? arrow-results body attr-dict",
    operands={
        "lower": variadic(INDEX),
        "upper": variadic(INDEX),
        "step": variadic(INDEX),
        "inits": variadic(ANY),
    },
    results={"results": variadic(same_type_as("inits"))},
    attrs={"unsignedCmp": introduced_in(24, c.UNIT_ATTR, REPORT_ERROR)},
    regions=("body",),
    traits=NESTED_EFFECTS,
    loop=LoopLike(inits="inits", is_parallel=True, get_bounds=_get_parallel_bounds),
    terminator=REDUCE,
    custom={"counters": syntax.InductionVars(), "body": BodyDirective(prints_terminator=True)},
    verify=_verify_parallel,
)
