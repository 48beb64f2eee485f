"""Tests of the bufferization options and input handling. See also tests/filecheck/bufferize."""

import pytest
from helpers.bufferization import (
    analyze_text,
    assert_equivalent,
    bufferize_text,
    find_in_place_annotations,
    get_copied_lines,
)
from helpers.support import ROOT, needs_mlir, run_mlir_opt

from analysis.interface.options import OptionError, parse_options
from ir.core.diagnostics import IRError, Source

UPDATE = (ROOT / "examples/update.mlir").read_text()
T = "tensor<4xf32>"


def create_function(body, arguments=f"%t: {T}, %x: f32, %i: index", result=T):
    return f"func.func @f({arguments}) -> {result} {{\n{body}\n}}"


INSERT = create_function(f"%u = tensor.insert %x into %t[%i] : {T}\nreturn %u : {T}")
YIELDS_ALLOCATION = create_function(f"""
    %r = scf.for %k = %i to %i step %i iter_args(%a = %t) -> {T} {{
      %new = tensor.splat %x : {T}
      scf.yield %new : {T}
    }}
    return %r : {T}""")
TWO_WRITES = create_function(
    f"""%e = tensor.empty() : {T}
    %a = linalg.fill ins(%x : f32) outs(%e : {T}) -> {T}
    %b = linalg.fill ins(%x : f32) outs(%e : {T}) -> {T}
    return %a, %b : {T}, {T}""",
    result=f"({T}, {T})",
)


def get_error_line_and_message(text, **options):
    with pytest.raises(IRError) as caught:
        bufferize_text(text, **options)
    return Source(text).get_line_and_column(caught.value.source_offset)[0], caught.value.message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"function_boundary_type_conversion": "identity-layout-map"}, "@f(%arg0: memref<4xf32>,"),
        ({"bufferize_function_boundaries": False}, "bufferization.to_buffer %arg0"),
        ({"copy_before_write": True}, "memref.copy %arg0, %alloc"),
        ({"copy_before_write": True, "buffer_alignment": 16}, "{alignment = 16 : i64}"),
        ({"copy_before_write": True, "buffer_alignment": 0}, "memref.alloc() : memref<4xf32>"),
        ({"no_analysis_func_filter": ["f"]}, "memref.copy %arg0, %alloc"),
        ({"dialect_filter": ["func"]}, "tensor.insert %arg1 into %0"),
        ({"test_analysis_only": True}, '__inplace_operands_attr__ = ["none", "true", "none"]'),
        ({"test_analysis_only": True, "dump_alias_sets": True}, '[["%inserted", "%arg0"]]'),
    ],
    ids=str,
)
def test_option_changes_output(options, expected):
    assert expected in bufferize_text(INSERT, **options)
    assert expected not in bufferize_text(INSERT)


def test_heuristic_selects_out_of_place_write():
    assert get_copied_lines(analyze_text(TWO_WRITES)) == [3]
    assert get_copied_lines(analyze_text(TWO_WRITES, analysis_heuristic="top-down")) == [4]


@needs_mlir
@pytest.mark.parametrize("seed", [0, 1, 23, 59, 91])
def test_fuzzer_heuristic_matches_mlir(seed):
    pass_options = (
        f"bufferize-function-boundaries analysis-heuristic=fuzzer analysis-fuzzer-seed={seed}"
    )
    mlir_output = run_mlir_opt(
        TWO_WRITES, f"--one-shot-bufferize={pass_options} test-analysis-only"
    )
    options = {"analysis_heuristic": "fuzzer", "analysis_fuzzer_seed": seed}
    assert find_in_place_annotations(
        bufferize_text(TWO_WRITES, test_analysis_only=True, **options)
    ) == find_in_place_annotations(mlir_output)


def test_loop_yielding_allocation_requires_option():
    line, message = get_error_line_and_message(YIELDS_ALLOCATION)
    assert (line, message[:34]) == (5, "Yield operand #0 is not equivalent")
    assert "scf.yield %cast" in bufferize_text(
        YIELDS_ALLOCATION, allow_return_allocs_from_loops=True
    )


def test_unknown_op_requires_option():
    text = create_function(f'%u = "mine.op"(%t) : ({T}) -> {T}\nreturn %u : {T}')
    assert get_error_line_and_message(text)[0] == 2
    assert '"mine.op"(%0)' in bufferize_text(text, allow_unknown_ops=True)


def test_must_infer_memory_space_rejects_empty_tensor():
    text = create_function(f"%e = tensor.empty() : {T}\nreturn %e : {T}")
    line, message = get_error_line_and_message(
        text, must_infer_memory_space=True, bufferize_function_boundaries=False
    )
    assert (line, message) == (2, "could not infer memory space")


def test_long_use_def_chain_does_not_overflow_stack():
    steps = "".join(f"%a{n + 1} = tensor.insert %x into %a{n}[%k] : {T}\n" for n in range(5000))
    loop = f"%r = scf.for %k = %i to %i step %i iter_args(%a0 = %t) -> {T} {{\n{steps}"
    output = bufferize_text(create_function(f"{loop}scf.yield %a5000 : {T}\n}}\nreturn %r : {T}"))
    assert (output.count("memref.store"), output.count("memref.copy")) == (5000, 0)


def test_chunks_with_duplicate_symbols_become_nested_modules():
    dump = "// -----\n#map = affine_map<(i) -> (i)>\n" + INSERT
    assert bufferize_text(f"{dump}\n{dump}").count("func.func @f(%arg0: memref<") == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + UPDATE,
        UPDATE.replace("\n", "\r\n"),
        UPDATE.replace("  ", "\t").rstrip(),
        "// Grüße, 世界\n" + UPDATE,
        "// -----// IR Dump After Canonicalizer (canonicalize) //----- //\n" + UPDATE,
        f"// -----\n{UPDATE}// -----\n",
    ],
)
def test_output_ignores_bom_line_endings_and_comments(text):
    assert bufferize_text(text) == bufferize_text(UPDATE)


def test_unknown_option_suggests_closest_name():
    with pytest.raises(OptionError, match="did you mean `allow-unknown-ops`"):
        parse_options({"allow-unkown-ops": True})


REDUNDANT_COPY_PROGRAMS = {
    "disjoint elements": create_function(
        f"""%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %u = tensor.insert %x into %t[%c0] : {T}
        %e = tensor.extract %t[%c1] : {T}
        return %u, %e : {T}, f32""",
        result=f"({T}, f32)",
    ),
    "a slice of a slice": create_function(f"""
        %outer = tensor.extract_slice %t[1] [3] [1] : {T} to tensor<3xf32>
        %inner = tensor.extract_slice %outer[1] [2] [1] : tensor<3xf32> to tensor<2xf32>
        %set = linalg.fill ins(%x : f32) outs(%inner : tensor<2xf32>) -> tensor<2xf32>
        %u = tensor.insert_slice %set into %t[2] [2] [1] : tensor<2xf32> into {T}
        return %u : {T}"""),
    "branches that exclude each other": create_function(
        f"""%t = tensor.splat %y : {T}
          cf.cond_br %c, ^write, ^read
        ^write:
          %u = tensor.insert %x into %t[%i] : {T}
          %new = tensor.extract %u[%i] : {T}
          return %new : f32
        ^read:
          %old = tensor.extract %t[%i] : {T}
          return %old : f32""",
        "%x: f32, %y: f32, %i: index, %c: i1",
        "f32",
    ),
    "a recursive reader": create_function(
        f"""%c0 = arith.constant 0 : index
        %deeper = arith.cmpi ne, %i, %c0 : index
        scf.if %deeper {{
          %first = func.call @f(%t, %x, %c0) : ({T}, f32, index) -> f32
        }}
        %e = tensor.extract %t[%i] : {T}
        return %e : f32""",
        result="f32",
    ),
}


@pytest.mark.parametrize("name", REDUNDANT_COPY_PROGRAMS)
def test_optimize_eliminates_provably_redundant_copy(name):
    assert analyze_text(REDUNDANT_COPY_PROGRAMS[name]).out_of_place_operands
    assert not analyze_text(REDUNDANT_COPY_PROGRAMS[name], optimize=True).out_of_place_operands
    assert_equivalent(REDUNDANT_COPY_PROGRAMS[name], optimize=True)


def test_optimize_keeps_copy_if_indices_may_be_equal():
    text = REDUNDANT_COPY_PROGRAMS["disjoint elements"].replace("%t[%c1]", "%t[%i]")
    assert get_copied_lines(analyze_text(text, optimize=True)) == [4]


def test_region_of_unregistered_op_is_repetitive():
    text = create_function(
        f"""
        "mine.loop"() ({{
          %e = tensor.extract %t[%i] : {T}
          %u = tensor.insert %x into %t[%i] : {T}
          "mine.next"(%e) : (f32) -> ()
        }}) : () -> ()
        return %x : f32""",
        result="f32",
    )
    assert get_copied_lines(analyze_text(text)) == [5]


@needs_mlir
def test_rank_reducing_slice_with_repeated_strides_is_valid_for_mlir():
    text = """func.func @row(%i: index) -> tensor<1x2xi64> {
      %t = tensor.empty() : tensor<2x2x1xi64>
      %r = tensor.extract_slice %t[%i, 0, 0] [1, 2, 1] [1, 1, 2]
          : tensor<2x2x1xi64> to tensor<1x2xi64>
      return %r : tensor<1x2xi64>
    }"""
    assert "memref.subview" in run_mlir_opt(bufferize_text(text))


def test_to_buffer_that_cannot_be_folded_reads_a_to_tensor_of_the_new_argument():
    models = {"types": {"!a.tile": {"buffer": "!a.buffer"}, "!a.row": {"buffer": "!a.line"}}}
    body = "%b = bufferization.to_buffer %t read_only : !a.tile to !a.line\nreturn %b : !a.line"
    output = bufferize_text(create_function(body, "%t: !a.tile", "!a.line"), models)
    assert "%0 = bufferization.to_tensor %arg0 : !a.buffer to !a.tile" in output
    assert "%1 = bufferization.to_buffer %0 read_only : !a.tile to !a.line" in output


def test_uses_that_precede_their_definitions_get_the_final_buffer():
    text = create_function(f"""
      cf.br ^first
    ^third:
      %c = tensor.insert %x into %b[%i] : {T}
      return %c : {T}
    ^second:
      %b = tensor.insert %x into %a[%i] : {T}
      cf.br ^third
    ^first:
      %a = tensor.insert %x into %t[%i] : {T}
      cf.br ^second""")
    output = bufferize_text(text)
    assert output.count("memref.store %arg1, %arg0[%arg2]") == 3
    assert "bufferization." not in output


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"arena": True}])
@pytest.mark.parametrize("size", ["%k", "%next"])
def test_sizes_that_are_affine_dimensions_give_valid_ir(size, options):
    text = f"""func.func @f(%t: {T}, %x: f32) {{
      %c0 = arith.constant 0 : index
      affine.for %k = 1 to 3 {{
        %next = affine.apply affine_map<(d0) -> (d0 + 1)>(%k)
        %padded = tensor.pad %t low[{size}] high[{size}] {{
        ^bb0(%i: index):
          tensor.yield %x : f32
        }} : {T} to tensor<?xf32>
        %square = tensor.splat %x[{size}, {size}] : tensor<?x?xf32>
        %flat = tensor.collapse_shape %square [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
        %all = tensor.concat dim(0) %flat, %padded : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        %new = tensor.insert %x into %flat[%c0] : tensor<?xf32>
        %a = tensor.extract %all[{size}] : tensor<?xf32>
        %b = tensor.extract %new[%c0] : tensor<?xf32>
        %c = tensor.extract %flat[%c0] : tensor<?xf32>
        vector.print %a : f32
        vector.print %b : f32
        vector.print %c : f32
      }}
      return
    }}"""
    assert_equivalent(text, **options)


def test_cleanup_keeps_a_product_of_symbols_that_fold_to_dimensions():
    text = """func.func @f() {
      %true = arith.constant true
      affine.for %k = 1 to 4 {
        %same = arith.select %true, %k, %k : index
        %square = affine.apply affine_map<()[s0, s1] -> (s0 * s1)>()[%same, %same]
        vector.print %square : index
      }
      return
    }"""
    assert_equivalent(text, cleanup=True)


def test_a_scalar_tensor_of_an_unranked_buffer_is_read_but_not_bufferized():
    text = """func.func @f(%m: memref<*xf32>) -> f32 {
      %t = bufferization.to_tensor %m restrict : memref<*xf32> to tensor<f32>
      %x = tensor.extract %t[] : tensor<f32>
      return %x : f32
    }"""
    assert "to_tensor" in bufferize_text(text, test_analysis_only=True)
    with pytest.raises(IRError, match="has an unranked buffer"):
        bufferize_text(text)
