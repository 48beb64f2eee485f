"""The compiler under test. Only this module and `execution` import the product."""

import ast
import shlex
from importlib import import_module
from pathlib import Path

from analysis.bufferize.driver import bufferize_module
from analysis.bufferize.state import BufferizationState
from analysis.driver.pass_registry import create_pass
from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.options import MLIR_DEFAULTS, format_mlir_opt_flags, parse_options
from analysis.interface.soundness_fixes import MISCOMPILE_DESCRIPTIONS
from analysis.models.builtin_models import list_supported_ops
from analysis.one_shot.module_analysis import analyze_module
from ir.core.diagnostics import IRError, Source
from ir.core.op_definition import OpDefinition
from ir.core.operation import walk_pre_order
from ir.core.registry import DIALECTS
from ir.core.versions import DEFAULT_VERSION
from ir.dialects.linalg_named import NAMED_OP_SPECS as NAMED_LINALG_OPS
from ir.syntax.printer import Printer

__all__ = ["NAMED_LINALG_OPS", "IRError"]

_ROOT = Path(__file__).resolve().parents[2]
_PASS_DIRECTORIES = (
    "analysis/optimize",
    "analysis/passes",
    "analysis/deallocation",
    "ir/transforms",
)


def parse_program(text):
    """Raises `IRError` unless `text` passes the verifier."""
    return parse_request(CompileRequest(Source(text))).program


def convert_to_default_version(text):
    """`text` without the ops that only other LLVM releases have, so that mlir-opt-22 reads it."""
    program = parse_program(text)
    program.mlir_version = DEFAULT_VERSION
    return text if program.is_default_compatible else "".join(Printer(program).print_to_chunks())


def list_ops(program):
    return walk_pre_order(program.module)


def bufferize_text(text, options):
    """The output's text, and the report."""
    settings = {"mlir_version": DEFAULT_VERSION, **options}
    outcome = run_bufferization(CompileRequest(Source(text), parse_options(settings)))
    return outcome.text, outcome.report


def is_rejected_for_soundness(text, options):
    """Whether `text` is rejected, but accepted under MLIR's unsound decisions."""
    passes = ["eliminate-empty-tensors"] if options.get("eliminate_empty_tensors") else []
    for withheld in (frozenset(), frozenset(MISCOMPILE_DESCRIPTIONS)):
        try:
            context = parse_request(CompileRequest(Source(run_passes(text, passes))))
            state = analyze_module(context, parse_options(options), withheld)
            bufferize_module(BufferizationState(state), True)
        except IRError:
            continue
        return bool(withheld)
    return False


def run_passes(text, passes, mlir_version=DEFAULT_VERSION, is_deallocated=False):
    """Each of `passes` is `name` or `name=options`.

    `is_deallocated` restores what the passes know if they follow deallocation in one process.
    """
    options = parse_options({"mlir_version": mlir_version}, MLIR_DEFAULTS)
    context = parse_request(CompileRequest(Source(text), options))
    context.ownership.is_deallocated = is_deallocated
    for each in passes:
        name, _, pass_options = each.partition("=")
        create_pass(name, pass_options)(context)
    return "".join(Printer(context.program).print_to_chunks())


def format_mlir_flags(options):
    """The arguments that make mlir-opt bufferize under `options`."""
    return tuple(shlex.split(format_mlir_opt_flags(parse_options(options))))


def list_modeled_ops():
    return {op["name"] for op in list_supported_ops() if op["bufferizable"]}


def list_ops_named_by_passes():
    """The ops whose definition the source of a pass refers to, as `dialect.NAME`."""
    paths = [path for name in _PASS_DIRECTORIES for path in (_ROOT / name).rglob("*.py")]
    members = [
        getattr(import_module(f"ir.dialects.{node.value.id}"), node.attr, None)
        for path in paths
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in DIALECTS
    ]
    return {member.name for member in members if isinstance(member, OpDefinition)}
