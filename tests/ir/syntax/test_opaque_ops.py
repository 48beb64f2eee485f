"""Unknown ops in custom syntax: their structure, their types, their printed text and errors."""

import random
import time
from pathlib import Path

import pytest
from generators.focused.opaque_programs import ProgramGenerator
from generators.focused.text_mutations import mutate
from helpers.support import needs_mlir, parse_ir, run_mlir_opt

from analysis.driver.pipeline import run_analysis, run_bufferization
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.options import BufferizationOptions
from ir.core.diagnostics import IRError, Source
from ir.core.operation import walk_pre_order
from ir.syntax.opaque_printer import check_opaque_ops
from ir.syntax.printer import PrintingFlags, print_program

UPSTREAM_PROGRAM = Path(__file__).with_name("upstream_dialects.mlir").read_text()
HEADER = "func.func @f(%t: tensor<4xf32>, %x: f32, %i: index, %m: memref<4xf32>) {\n"


def wrap_in_function(body):
    return f"{HEADER}{body}\nreturn\n}}"


def reprint(text, **flags):
    return print_program(parse_ir(text), PrintingFlags(**flags))


def bufferize(text, **options):
    options = BufferizationOptions(allow_unknown_ops=True, **options)
    return run_bufferization(CompileRequest(Source(text), options))


def describe_structure(text):
    """Return each op's name, operands (by definition order), result types and argument types."""
    indices, rows = {}, []
    for op in walk_pre_order(parse_ir(text).module):
        arguments = [v for region in op.regions for b in region.blocks for v in b.arguments]
        types = [value.type for value in op.results + arguments]
        rows.append((op.name, len(op.regions), [indices[v] for v in op.operands], types))
        for value in op.results + arguments:
            indices[value] = len(indices)
    return rows


@pytest.mark.parametrize("seed", range(60))
def test_custom_syntax_is_equivalent_to_generic_form(seed):
    custom, generic = ProgramGenerator(seed).generate_function()
    printed = reprint(custom)
    assert describe_structure(custom) == describe_structure(generic)
    assert describe_structure(printed) == describe_structure(generic)
    assert reprint(printed) == printed
    actual, expected = (bufferize(text, optimize=seed % 2 == 1) for text in (custom, generic))
    assert describe_structure(actual.text) == describe_structure(expected.text)


@needs_mlir
def test_mlir_opt_reads_the_printed_and_the_bufferized_program():
    expected = run_mlir_opt(UPSTREAM_PROGRAM)
    for text in (UPSTREAM_PROGRAM, expected):
        assert run_mlir_opt(reprint(text)) == expected
        assert run_mlir_opt(reprint(text, generic=True, debug_info=True)) == expected
    assert "transform.named_sequence" in run_mlir_opt(bufferize(UPSTREAM_PROGRAM).text)


def test_an_op_is_printed_as_written_with_its_values_renamed():
    body = 'my.op<a>  %x,%i "%x" {k = 1} // %t\n    into %t[%i] : f32'
    expected = 'my.op<a>  %arg1,%arg2 "%x" {k = 1}\n        into %arg0[%arg2] : f32\n'
    assert expected in reprint(wrap_in_function(body))
    assert expected in reprint(wrap_in_function(body), generic=True)


def test_aliases_are_kept_unless_their_names_collide():
    text = "!t = tensor<4xf32>\n#map = [1]\n#m = affine_map<(d) -> (d)>\nmy.op #map, #m : !t"
    printed = reprint(text)
    assert "my.op #map_0, #map : !t\n" in printed
    assert "#map_0 = [1]\n!t = tensor<4xf32>\n" in printed
    assert "my.op [1], affine_map<(d0) -> (d0)> : tensor<4xf32>" in reprint(text, local_scope=True)


def test_locations_are_printed_only_on_request():
    text = 'my.func @f(%a: i32 loc(#a)) {\nreturn %a loc("b")\n} loc("c")\n#a = loc("a")'
    assert "my.func @f(%arg0: i32) {\n    return %arg0\n  }\n" in reprint(text)
    printed = reprint(text, debug_info=True, local_scope=True)
    assert '(%arg0: i32 loc("a")) {\n    return %arg0 loc("b")\n  } loc("c")' in printed


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = my.op %t : tensor<4xf32> -> i8", "i8"),
        ("%r = my.op %t : tensor<4xf32> to tensor<?xf32>", "tensor<?xf32>"),
        ("%r = my.op %i : (index) -> tensor<?xf32>{%i}", "tensor<?xf32>"),
        ("%r = my.op %x, %t -> %t", "tensor<4xf32>"),
        ("%r = my.op %x : tensor<2xf32>", "tensor<2xf32>"),
        ("%r = my.op %t : tensor<4xf32>\n%s = arith.addi %r, %r : index", "index"),
        ("%r = my.op %t : tensor<4xf32>\nmy.use %r : (i8) -> ()", "i8"),
        ("%r = my.op\n%s = tensor.insert %r into %t[%i] : tensor<4xf32>", "f32"),
        ("%r = my.op\n%s = tensor.extract %t[%r] : tensor<4xf32>", "index"),
        ("%r = my.op\nmy.use %r", "!oneshot.unknown"),
    ],
)
def test_a_result_type_comes_from_the_text_or_a_use(body, expected):
    ops = walk_pre_order(parse_ir(wrap_in_function(body)).module)
    assert next(op for op in ops if op.name == "my.op").result.type.text == expected


def test_regions_share_the_arguments_that_precede_them():
    body = "my.while(%a = %x)\ncond {\nmy.use %a\n} do {\n%b = arith.negf %a : f32\n}"
    printed = reprint(wrap_in_function(body), generic=True)
    name = printed.partition("my.while(")[2].partition(" ")[0]
    assert f"my.use {name}\n" in printed
    assert f'"arith.negf"({name})' in printed


def test_a_region_may_redefine_an_outer_name():
    body = "my.isolated(%x: i8) {\n%i = arith.addi %x, %x : i8\n}\nmy.use %x, %i"
    printed = reprint(wrap_in_function(body))
    assert "my.isolated(%arg4: i8) {\n      %0 = arith.addi %arg4, %arg4 : i8" in printed
    assert "my.use %arg1, %arg2" in printed


def test_a_function_declaration_may_name_its_arguments():
    assert "my.func @g(%a: i32) -> i32\n" in reprint("my.func @g(%a: i32) -> i32\nmy.end")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("my.op §(%x\n%r = my.next", "cannot determine where the unknown op 'my.op' ends"),
        ("my.op %x§)", "--mlir-print-op-generic"),
        ("my.op %x §:\n%r = my.next", "nothing follows `:`"),
        ("my.op §%missing", "undeclared SSA value"),
        ("%r = §arith.adf %x, %x : f32", "did you mean 'arith.addf'"),
        ("%r = §vector.braodcast %x : f32 to vector<2xf32>", "did you mean 'vector.broadcast'"),
        ("my.op\n§retrun %x", "'retrun' is unknown"),
    ],
)
def test_an_error_has_a_location(body, message):
    text = wrap_in_function(body)
    with pytest.raises(IRError) as caught:
        parse_ir(text.replace("§", ""))
    assert message in caught.value.message
    assert caught.value.source_offset == text.index("§")


def test_a_missing_op_of_a_partly_known_dialect_is_opaque():
    assert "llvm.fence seq_cst" in reprint(wrap_in_function("llvm.fence seq_cst"))


def test_only_upstream_dialects_load_without_allow_unregistered():
    request = CompileRequest(Source(wrap_in_function("gpu.barrier")), allow_unregistered=False)
    assert "gpu.barrier" in run_bufferization(request).text
    with pytest.raises(IRError, match="--allow-unregistered-dialect"):
        run_bufferization(request._replace(source=Source(wrap_in_function("my.barrier"))))


def test_a_buffer_outlives_a_result_whose_type_is_not_stated():
    body = "%a = memref.alloc() : memref<4xf32>\n%v = my.view %a : memref<4xf32>\nmy.use %v"
    output = bufferize(wrap_in_function(body), deallocate=True).text
    assert output.index("my.use") < output.index("memref.dealloc")


def test_a_guessed_type_is_never_printed():
    body = """
        %a = memref.alloc() : memref<4xf32>
        %v = my.view %a : memref<4xf32>
        my.use %v"""
    program = parse_ir(
        wrap_in_function(body + "\nmemref.copy %m, %m : memref<4xf32> to memref<4xf32>")
    )
    ops = {op.name: op for op in walk_pre_order(program.module)}
    ops["memref.copy"].op_operands[0].set(ops["my.view"].result)
    with pytest.raises(IRError, match="cannot determine the type of `%v`"):
        print_program(program)
    with pytest.raises(IRError, match="cannot determine the type of `%v`"):
        check_opaque_ops(program.module)


def test_annotations_are_comments():
    result = run_analysis(CompileRequest(Source(wrap_in_function("my.use %t"))))
    assert 'my.use %arg0  // {__inplace_operands_attr__ = ["true"]}\n' in result.text


def test_mutants_bufferize_or_fail_with_a_location():
    rng, accepted_count = random.Random(0), 0
    for seed in range(300):
        text = ProgramGenerator(seed).generate_function()[0] if seed % 2 else UPSTREAM_PROGRAM
        mutant = mutate(mutate(text, rng), rng)
        try:
            output = bufferize(mutant).text
        except IRError as error:
            assert 0 <= error.source_offset <= len(mutant), mutant
        else:
            parse_ir(output)
            accepted_count += 1
    assert 0 < accepted_count < 300


@pytest.mark.parametrize(
    ("prefix", "repeated"),
    [
        ("my.op ", "%x, "),
        ("my.op ", "%x,\n"),
        ("my.op ", "%x : f32 "),
        ("my.op ", "%x : "),
        ("my.op ", "%x -> "),
        ("%r = my.op ", "to %x, "),
        ("my.op ", "("),
        ("my.op ", "a<"),
        ("my.op ", "%x : tensor < "),
        ("my.op ", "{a = "),
        ("my.op ", "\n  word"),
        ("my.op ", "{ my.op\n} "),
        ("my.op ", "#a "),
        ("", "%r = my.op %x "),
    ],
)
def test_parsing_time_is_linear(prefix, repeated):
    def measure_seconds(count):
        body = "".join(repeated.replace("%r", f"%r{index}") for index in range(count))
        start = time.process_time()
        try:
            reprint(wrap_in_function(prefix + body + "%x"))
        except IRError as error:
            assert error.source_offset >= 0
        return time.process_time() - start

    small = min(measure_seconds(400) for _ in range(3))
    assert any(measure_seconds(6400) < 16 * 4 * small + 0.05 for _ in range(5))


def test_whitespace_in_a_dialect_type_is_insignificant():
    text = "func.func @f(%a: !my.t<1, 2>) -> !my.t<1,2> {\nreturn %a : !my.t< 1 , 2 >\n}"
    assert reprint(text).count("!my.t<1, 2>") == 3


def test_a_memref_may_have_a_dialect_layout():
    type = "memref<4xf32, #my.shard<2>, #my.space<l1>>"
    body = f"%a = memref.alloc() : {type}\nmemref.copy %m, %a : memref<4xf32> to {type}"
    assert type in bufferize(wrap_in_function(body), deallocate=True).text


def test_a_dynamic_index_list_of_a_declared_op_types_its_operands():
    declaration = {
        "operands": [{"name": "offsets", "count": "many"}],
        "format": "custom<DynamicIndexList>($offsets, $static_offsets) attr-dict",
        "attributes": ["static_offsets"],
    }
    text = wrap_in_function("%r = my.id\nmy.at [%r, 1]")
    context = parse_request(CompileRequest(Source(text), models={"ops": {"my.at": declaration}}))
    assert context.program.module.body.first.body.first.result.type.text == "index"


def test_a_declared_result_without_a_type_has_a_located_error():
    declaration = {
        "results": [{"name": "second", "same_type_as": "first"}, {"name": "first"}],
        "format": "attr-dict",
    }
    request = CompileRequest(Source("%a, %b = my.pair"), models={"ops": {"my.pair": declaration}})
    with pytest.raises(IRError, match="cannot infer the type of `second`"):
        parse_request(request)


@pytest.mark.parametrize("op", ["my.range %arg2 in [0, 4) step 2", "my.choose %arg2 0) first"])
def test_parenthesis_after_an_integer_need_not_balance(op):
    assert op in reprint(f"func.func @f(%arg0: f32, %arg1: f32, %arg2: index) {{\n{op}\nreturn\n}}")


@pytest.mark.parametrize("first_op", ['verbatim "text"', "barrier all"])
def test_region_may_start_with_an_unqualified_op(first_op):
    text = wrap_in_function(f'my.for %j = %i to %i {{\n{first_op}\nverbatim "end"\n}}')
    names = [row[0] for row in describe_structure(text)]
    assert names[2:5] == ["my.for", f"my.{first_op.split()[0]}", "my.verbatim"]


def test_untyped_result_of_an_op_that_mentions_a_tensor_is_left_on_tensors():
    body = "%data, %token = my.load %i : tensor<4xf32>\nmy.store %data, %token"
    left = bufferize(wrap_in_function(body)).report["left_on_tensors"]
    assert [entry["op"] for entry in left] == ["my.load", "my.store"]


def test_global_with_the_elements_of_a_dialect_is_read_back():
    text = bufferize("""func.func @f() -> tensor<4xf32> {
      %0 = arith.constant #my.parameter<"weights"> : tensor<4xf32>
      return %0 : tensor<4xf32>
    }""").text
    assert 'memref<4xf32> = #my.parameter<"weights"> {' in text
    assert reprint(text) == text


def test_print_without_an_operand_is_read_back():
    text = reprint(wrap_in_function("vector.print punctuation <newline>\n%0 = my.op : f32"))
    assert reprint(text) == text


def test_op_of_another_dialect_may_have_a_linalg_payload():
    body = """%0 = my.generic outs(%t : tensor<4xf32>) {
    ^bb0(%element: f32):
      %index = linalg.index 0 : index
      linalg.yield %element : f32
    } -> tensor<4xf32>"""
    assert "linalg.yield" in bufferize(wrap_in_function(body), optimize=True).text


def test_short_payload_may_be_an_unknown_op():
    body = "%0 = linalg.map { my.gelu } ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>)"
    text = bufferize(wrap_in_function(body)).text
    assert '"my.gelu"(%in) : (f32) -> f32' in text
    assert reprint(text) == text
    with pytest.raises(IRError, match=r"'math\.abs' is unknown"):
        reprint(wrap_in_function(body.replace("my.gelu", "math.abs")))


def test_affine_constant_without_a_literal_is_not_folded():
    expression = "d0 - 9223372036854775807 - 1"
    text = reprint(wrap_in_function(f"%0 = affine.apply affine_map<(d0) -> ({expression})>(%i)"))
    assert expression in text
    assert reprint(text) == text
