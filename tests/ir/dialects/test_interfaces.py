"""The interfaces that the built-in ops declare are complete and consistent with each other."""

import pytest
from generators.focused.text_mutations import EXAMPLES
from helpers.support import parse_ir

from analysis.driver.pass_manager import run_passes
from analysis.driver.pass_registry import create_pass
from analysis.interface.context import PassContext
from ir.core import interfaces, traits, types
from ir.core.constraints import ANY, INDEX, MEMREF, SINGLE, SYMBOL_REF
from ir.core.diagnostics import Source
from ir.core.interfaces import GlobalAccessKind, Speculatability, ViewKind, ViewLike
from ir.core.op_definition import OpDefinition
from ir.core.operation import walk_pre_order
from ir.core.registry import DIALECTS, Registry
from ir.core.unregistered_ops import define_unregistered_op
from ir.dialects.common.history import is_former_op
from ir.dialects.loader import load_dialect_ops
from ir.reader.program_parser import parse_program

DEFINITIONS = [
    op for dialect in DIALECTS for op in load_dialect_ops(dialect).values() if not is_former_op(op)
]
ADDRESS_EFFECTS = interfaces.CAPTURE | interfaces.TAKE_ADDRESS


def select_definitions(predicate):
    """Return the built-in definitions that satisfy `predicate`, of which there must be one."""
    selected = [definition for definition in DEFINITIONS if predicate(definition)]
    assert selected
    return selected


def is_buffer_group(group):
    """Return whether the constraint of `group` explicitly permits memrefs."""
    kinds = group.constraint.kinds
    return kinds != types.ALL_KINDS and kinds & types.MEMREF_KINDS != 0


def has_buffer_operand(definition):
    return any(map(is_buffer_group, definition.operands))


def test_effects_are_unknown_by_default():
    declared = OpDefinition("test.op", "", operands={"buffer": MEMREF}, results={"result": ANY})
    for definition in (declared, define_unregistered_op("test.unregistered")):
        assert definition.effects == definition.implicit_effects == interfaces.UNKNOWN
        assert {group.effects for group in definition.groups.values()} == {interfaces.UNKNOWN}
        assert definition.speculatability is Speculatability.NEVER


def test_ops_with_memref_operands_declare_their_effects():
    unknown = [
        definition.name
        for definition in select_definitions(has_buffer_operand)
        if definition.effects & interfaces.UNKNOWN
    ]
    assert unknown == ["memref.dma_wait"]  # DMA is asynchronous.


def test_pure_ops_access_no_memory():
    for definition in select_definitions(lambda op: op.has_any_trait(traits.PURE)):
        assert definition.effects in (0, interfaces.TAKE_ADDRESS), definition


def test_only_results_are_allocated_and_only_operands_are_accessed():
    for definition in select_definitions(lambda op: not op.effects & interfaces.UNKNOWN):
        for group in definition.operands:
            assert not group.effects & interfaces.ALLOCATE, definition
        for group in definition.results:
            assert not group.effects & ~interfaces.ALLOCATE, definition


def test_reads_and_writes_are_declared_on_groups_that_can_hold_buffers():
    for definition in DEFINITIONS:
        for group in definition.operands:
            if group.effects & (interfaces.READ | interfaces.WRITE):
                assert group.constraint.kinds & types.MEMREF_KINDS, (definition, group.name)


def test_buffer_inits_are_written():
    for definition in select_definitions(lambda op: op.init_group_index >= 0):
        group = definition.operands[definition.init_group_index]
        assert not is_buffer_group(group) or group.effects & interfaces.WRITE, definition


def test_every_memref_result_has_a_declared_origin():
    unexplained = [
        definition.name
        for definition in select_definitions(lambda op: any(map(is_buffer_group, op.results)))
        if not (definition.view or definition.global_access)
        and not definition.effects & interfaces.ALLOCATE
    ]
    assert sorted(unexplained) == [
        "arith.bitcast",
        "arith.index_cast",
        "arith.index_castui",
        "bufferization.to_buffer",
    ]


def test_views_do_not_access_their_source():
    for definition in select_definitions(lambda op: op.view or op.tensor_view):
        source = definition.groups[(definition.view or definition.tensor_view).source]
        assert not source.is_result, definition
        assert (source.constraint.arity, source.effects) == (SINGLE, 0), definition
        assert is_buffer_group(source) == (definition.view is not None), definition


def test_slices_have_offsets_sizes_and_strides():
    for definition in select_definitions(lambda op: op.view or op.tensor_view):
        if (definition.view or definition.tensor_view).kind is ViewKind.SLICE:
            assert definition.speculatability is Speculatability.IF_SLICE_IN_BOUNDS


def test_indexed_accesses_either_read_or_write_one_operand():
    for definition in select_definitions(lambda op: op.has_any_trait(traits.INDEXED_ACCESS)):
        effects = [group.effects for group in definition.operands if is_buffer_group(group)]
        assert effects in ([interfaces.READ], [interfaces.WRITE]), definition


def test_copies_read_the_source_and_write_the_target():
    for definition in select_definitions(lambda op: op.copy):
        assert definition.groups[definition.copy.source].effects == interfaces.READ
        assert definition.groups[definition.copy.target].effects == interfaces.WRITE


def test_loops_have_the_effects_of_their_regions():
    for definition in select_definitions(lambda op: op.loop):
        assert definition.regions, definition
        assert definition.has_any_trait(traits.NESTED_EFFECTS), definition
        assert not definition.has_any_trait(traits.REGION_BRANCH | traits.EXECUTES_ONCE)
        assert definition.loop.inits == ("inits" if "inits" in definition.groups else "")


def test_calls_name_their_callee_and_have_unknown_effects():
    for definition in select_definitions(lambda op: op.call):
        call = definition.call
        assert call.callee in (definition.groups if call.is_indirect else definition.attrs)
        assert call.arguments in definition.groups
        assert definition.effects == interfaces.UNKNOWN


def test_global_accesses_name_a_symbol():
    for definition in select_definitions(lambda op: op.global_access):
        access = definition.global_access
        assert definition.attrs[access.symbol_attr] is SYMBOL_REF
        is_store = access.kind is GlobalAccessKind.STORE
        assert bool(definition.implicit_effects & interfaces.WRITE) == is_store, definition
        assert bool(definition.effects & ADDRESS_EFFECTS) == is_store, definition


def test_dynamic_sizes_are_index_operands():
    for definition in select_definitions(lambda op: op.dynamic_sizes):
        group = definition.groups[definition.dynamic_sizes]
        assert group.constraint.fixed_type is INDEX.fixed_type, definition


@pytest.mark.parametrize(
    ("speculatability", "group"),
    [
        (Speculatability.IF_INDICES_IN_BOUNDS, "indices"),
        (Speculatability.IF_SLICE_IN_BOUNDS, "offsets"),
        (Speculatability.IF_DIVISOR_SAFE, "rhs"),
        (Speculatability.IF_DIM_IN_RANGE, "index"),
    ],
)
def test_speculation_conditions_refer_to_existing_operands(speculatability, group):
    for definition in select_definitions(lambda op: op.speculatability is speculatability):
        assert group in definition.groups, definition


def test_interfaces_describe_the_ops_of_the_example_programs():
    ops = [op for path in EXAMPLES for op in walk_pre_order(parse_ir(path.read_text()).module)]
    views = [op for op in ops if op.definition.view]
    loops = [op for op in ops if op.definition.loop and op.definition.loop.get_bounds]
    assert {op.definition.view.kind for op in views} == set(ViewKind)
    for op in views:
        view = op.definition.view
        source, result = view.get_source(op).value.type, op.results[0].type
        covers_source = view.is_reshape or view.preserves_shape or view.kind is ViewKind.PERMUTATION
        if covers_source and source.is_static and result.is_static:
            assert source.get_element_count() == result.get_element_count(), op
    assert {op.name for op in loops} == {"scf.for", "scf.forall", "scf.parallel"}
    for op in loops:
        induction_var_count = len(op.body.arguments) - len(op.inits)
        assert len(op.definition.loop.get_bounds(op)) == induction_var_count, op


def test_a_declared_view_keeps_its_source_allocated_until_its_last_use():
    registry = Registry(load_dialect_ops)
    registry.declared_ops["test.reverse"] = OpDefinition(
        "test.reverse",
        "",
        operands={"offset": INDEX, "buffer": MEMREF},
        results={"result": MEMREF},
        traits=traits.PURE,
        view=ViewLike(ViewKind.REINTERPRET, "buffer"),
    )
    text = """func.func @f(%i: index, %x: f32) -> f32 {
      %buffer = memref.alloc() : memref<4xf32>
      memref.store %x, %buffer[%i] : memref<4xf32>
      %view = "test.reverse"(%i, %buffer) : (index, memref<4xf32>) -> memref<4xf32>
      %element = memref.load %view[%i] : memref<4xf32>
      %sum = arith.addf %element, %x : f32
      return %sum : f32
    }"""
    program = parse_program(Source(text), registry)
    run_passes([create_pass("buffer-deallocation-pipeline", "")], PassContext(program))
    names = [op.definition.short_name for op in program.module.body.first.body.ops]
    assert names == ["alloc", "store", "reverse", "load", "dealloc", "addf", "return"]
