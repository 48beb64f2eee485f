"""How options are read and passed on to mlir-opt, and how results are verified and freed."""

import copy
import gc
import shlex
import sys

import pytest
from helpers.support import needs_mlir, run_mlir_opt

from analysis.driver import one_shot_pipeline, pipeline
from analysis.driver.one_shot_pipeline import (
    Goal,
    build_pipeline,
    create_post_bufferization_passes,
    run_one_shot_bufferize,
)
from analysis.driver.pass_manager import Pass, verify_result
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.options import (
    BufferizationOptions,
    OptionError,
    format_mlir_opt_flags,
    has_mlir_equivalent,
    parse_boolean,
    parse_options,
    split_pass_options,
)
from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from ir.core.attributes import get_string_attr
from ir.core.diagnostics import InternalError, Source
from ir.core.operation import OpOperand, walk_pre_order
from service.cli.opt import driver

TILE_UPDATE = """
func.func @f(%t: tensor<8xf32>, %x: f32, %n: index) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %filled into %t[%n] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}"""


def create_request(**options):
    return pipeline.CompileRequest(Source(TILE_UPDATE, "tile.mlir"), parse_options(options))


@pytest.mark.parametrize(
    "text",
    [
        "dialect-filter=tensor,scf",
        "dialect-filter={tensor, scf}",
        'dialect-filter="tensor, scf"',
        "dialect-filter={tensor},{scf}",
        "dialect-filter=tensor allow-unknown-ops dialect-filter=scf",
    ],
)
def test_spellings_of_a_list_option(text):
    assert parse_options(split_pass_options(text)).dialect_filter == ("tensor", "scf")


def test_the_last_value_of_a_scalar_option_applies():
    assert parse_options(split_pass_options("cleanup=1 cleanup=0")).cleanup is False


def test_parse_boolean():
    texts = ["1", "TRUE", "", "0", "False", "maybe"]
    assert [parse_boolean(text) for text in texts] == [True, True, True, False, False, None]


def test_copy_before_write_can_be_analyzed():
    options = parse_options(
        {"copy-before-write": ""}, BufferizationOptions(test_analysis_only=True)
    )
    report = pipeline.run_analysis(pipeline.CompileRequest(Source(TILE_UPDATE), options)).report
    expected = pipeline.run_bufferization(create_request(copy_before_write=True)).report
    assert report["summary"]["copies"] == expected["summary"]["copies"] > 0
    assert report["mlir_opt_flags"] == expected["mlir_opt_flags"]
    with pytest.raises(OptionError, match="cannot be used with"):
        parse_options({"copy-before-write": "", "test-analysis-only": ""})


@needs_mlir
@pytest.mark.parametrize("eliminate", [False, True])
@pytest.mark.parametrize("cleanup", [False, True])
def test_mlir_flags_reproduce_the_copies_and_allocations(eliminate, cleanup):
    request = create_request(eliminate_empty_tensors=eliminate, cleanup=cleanup)
    actual = pipeline.run_bufferization(request).text
    expected = run_mlir_opt(TILE_UPDATE, *shlex.split(format_mlir_opt_flags(request.options)))
    for name in ("memref.copy", "memref.alloc"):
        assert actual.count(name) == expected.count(name)


def test_options_missing_in_mlir():
    names = ["cleanup", "optimize", "generalize_pad"]
    assert [name for name in names if not has_mlir_equivalent(name)] == names[1:]


def corrupt_return(program):
    next(op for op in walk_pre_order(program.module) if op.name == "func.return").drop_operands()


def test_an_invalid_result_is_an_internal_error():
    program = pipeline.parse_request(create_request()).program
    verify_result(program)
    corrupt_return(program)
    with pytest.raises(InternalError, match=r"tile\.mlir:6:3: 'func\.return' op"):
        verify_result(program)


@pytest.mark.plain_build
@pytest.mark.parametrize("option", ["cleanup", "deallocate", "optimize", "generalize_pad"])
def test_the_result_of_extra_passes_is_verified(monkeypatch, option):
    monkeypatch.setattr(
        one_shot_pipeline,
        "create_post_bufferization_passes",
        lambda options, steps: [
            *create_post_bufferization_passes(options, steps),
            Pass(
                "corrupt", lambda context: corrupt_return(context.program), needs_verification=False
            ),
        ],
    )
    request = create_request(**{option: True})
    for run in (pipeline.run_bufferization, pipeline.run_analysis):
        with pytest.raises(InternalError):
            run(request)
    with pytest.raises(InternalError):
        run_one_shot_bufferize(pipeline.parse_request(request), request.options)


@pytest.mark.plain_build
def test_oneshot_opt_prints_no_invalid_result(monkeypatch, tmp_path):
    def create_passes(*_):
        return [
            driver.create_named_pass("cse", ""),
            Pass("corrupt", lambda context: corrupt_return(context.program)),
        ]

    source, output = tmp_path / "in.mlir", tmp_path / "out.mlir"
    source.write_text(TILE_UPDATE)
    monkeypatch.setattr("service.cli.opt.pipeline.parse_pipeline", create_passes)
    monkeypatch.setattr(driver, "prepare_for_jobs", lambda: create_request().limits)
    monkeypatch.setattr(sys, "argv", ["opt", "--pass-pipeline=x", str(source), "-o", str(output)])
    with pytest.raises(InternalError):
        driver.run()
    assert not output.exists()


def test_an_instrumentation_observes_each_pass_in_order():
    events = []

    class Recorder:
        def run_before_pass(self, current_pass, context):
            events.append(("before", current_pass.name))

        def run_after_pass(self, current_pass, context, has_changed):
            events.append(("after", current_pass.name))

    request = create_request(generalize_pad=True, use_alloca=True)
    one_shot = build_pipeline(pipeline.parse_request(request), request.options, Goal.BUFFER_IR)
    one_shot.instrumentations.append(Recorder())
    one_shot.analyze()
    assert one_shot.rewrite() == []
    names = ["generalize-pad", "one-shot-analysis", "one-shot-rewrite", "promote-buffers-to-stack"]
    assert events == [(hook, name) for name in names for hook in ("before", "after")]


def test_each_stage_is_timed():
    stage_seconds = pipeline.run_bufferization(create_request()).stage_seconds
    assert set(stage_seconds) == {"parse", "analyse", "rewrite", "finish", "report", "print"}


def test_symbol_tables_are_current_after_a_pass_renames_a_symbol():
    context = parse_request(create_request())
    module = context.program.module
    assert list(context.program.symbol_tables.get_symbol_table(module).symbols) == ["f"]
    Pass("rename", lambda _: module.body.first.set_attr("sym_name", get_string_attr("g")))(context)
    assert list(context.program.symbol_tables.get_symbol_table(module).symbols) == ["g"]


def test_functions_with_equal_summaries_keep_their_own_argument_names():
    text = "".join(
        f"func.func @f{index}({name}: tensor<4xf32>) -> tensor<4xf32> {{\n"
        f"  return {name} : tensor<4xf32>\n}}\n"
        for index, name in enumerate(["%a", "%a", "%b"])
    )
    options = parse_options({"bufferize_function_boundaries": True})
    report = pipeline.run_bufferization(pipeline.CompileRequest(Source(text), options)).report
    assert [entry["arguments"][0]["name"] for entry in report["functions"]] == ["%a", "%a", "%b"]


_LOOP_AND_BRANCH = """
func.func @f{0}(%t: tensor<4xf32>, %x: f32, %n: index, %c: i1) -> (tensor<4xf32>, f32) {{
  %loop = scf.for %i = %n to %n step %n iter_args(%a = %t) -> tensor<4xf32> {{
    %b = tensor.insert %x into %a[%i] : tensor<4xf32>
    scf.yield %b : tensor<4xf32>
  }}
  %r = scf.if %c -> tensor<4xf32> {{
    %b = tensor.insert %x into %loop[%n] : tensor<4xf32>
    scf.yield %b : tensor<4xf32>
  }} else {{
    scf.yield %loop : tensor<4xf32>
  }}
  %e = tensor.extract %t[%n] : tensor<4xf32>
  return %r, %e : tensor<4xf32>, f32
}}
"""


def test_release_ir_frees_uses_and_analysis_without_a_collection():
    def count_instances():
        return sum(type(each) in (OpOperand, OperandInfo, TensorInfo) for each in gc.get_objects())

    source = Source("".join(_LOOP_AND_BRANCH.format(index) for index in range(10)))
    options = BufferizationOptions(bufferize_function_boundaries=True)
    gc.collect()
    gc.disable()
    try:
        initial_count = count_instances()
        result = pipeline.run_bufferization(CompileRequest(source, options))
        text, report = result.text, copy.deepcopy(result.report)
        assert count_instances() > initial_count + 200
        result.release_ir()
        assert count_instances() == initial_count
    finally:
        gc.enable()
    assert (result.text, result.report) == (text, report)
    assert report["summary"]["copies"] == 10
