"""End-to-end tests of the `oneshot` command."""

import json
import os
import socket
import sys

import pytest
from helpers.sample_programs import BROKEN, UPDATE, generate_nested_program
from helpers.server import ONESHOT, run_command
from helpers.support import ROOT
from hypothesis import given
from hypothesis import strategies as st

import ir.core.operation
from ir.syntax.output_chunks import iterate_chunks
from service.cli import files
from service.process import BUILD


def run_oneshot(*arguments, stdin=UPDATE, **details):
    return run_command(ONESHOT, *arguments, stdin=stdin, **details)


def test_bufferize_writes_the_ir_and_the_report(tmp_path):
    (tmp_path / "é.mlir").write_text(UPDATE)
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    completed = run_oneshot("bufferize", "é.mlir", "-o", "link", "--report", "report", cwd=tmp_path)
    assert (completed.returncode, completed.stdout, completed.stderr) == (0, "", "")
    assert "memref.copy" in (tmp_path / "real").read_text()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert json.loads((tmp_path / "report").read_text())["summary"]["copies"] == 1


def test_a_failed_run_leaves_the_output_as_it_was(tmp_path):
    (tmp_path / "out").write_text("old")
    completed = run_oneshot("bufferize", "-", "-o", "out", stdin=BROKEN, cwd=tmp_path)
    assert completed.returncode == 1
    assert completed.stderr.startswith("<stdin>:2:10: error: ")
    assert (tmp_path / "out").read_text() == "old"


def test_a_write_that_fails_halfway_leaves_nothing(tmp_path):
    def generate_chunks():
        yield b"new"
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_text("old")
    with pytest.raises(files.UserError, match="No space left"):
        files.write_bytes(str(tmp_path / "out"), generate_chunks())
    assert [(item.name, item.read_text()) for item in tmp_path.iterdir()] == [("out", "old")]


@given(st.lists(st.text(max_size=40), max_size=30))
def test_slices_are_short_and_make_up_the_text(pieces):
    slices = list(iterate_chunks(pieces, 16))
    assert "".join(slices) == "".join(pieces)
    assert all(len(item) <= 16 for item in slices)


def test_analyze_has_three_formats():
    assert "read-after-write" in run_oneshot("analyze", "-").stdout
    assert json.loads(run_oneshot("analyze", "-", "--format=json").stdout)["summary"]["copies"] == 1
    assert "C_0[DEF" in run_oneshot("analyze", "-", "--format", "mlir", "--print-conflicts").stdout


def test_flags_override_the_project_file(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.oneshot]\nbuffer-alignment = 16\n")
    (tmp_path / "inner").mkdir()
    for flags, alignment in (([], 16), (["--buffer-alignment=32"], 32), (["--isolated"], 64)):
        completed = run_oneshot("bufferize", "-", *flags, cwd=tmp_path / "inner")
        assert f"alignment = {alignment}" in completed.stdout


@pytest.mark.parametrize("spelling", ["--no-{}", "--{}=false", "--{}=0", "--{}=FALSE"])
def test_a_boolean_flag_can_be_turned_off(spelling):
    completed = run_oneshot("bufferize", "-", spelling.format("bufferize-function-boundaries"))
    assert "-> (tensor<1024xf32>, f32)" in completed.stdout


def test_a_boolean_flag_can_be_turned_on_with_1():
    result = run_oneshot(
        "bufferize", "-", "--no-print-conflicts=1", "--use-alloca=1", "--cleanup=1"
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == run_oneshot("bufferize", "-", "--use-alloca", "--cleanup").stdout
    assert "memref.dealloc" in run_oneshot("bufferize", "-", "--deallocate=1").stdout


def test_explain_describes_the_rules_of_the_gate():
    assert run_oneshot("explain", "regression").stdout.startswith("regression: ")
    assert "\nregression " in run_oneshot("explain").stdout


def test_an_internal_error_is_one_line_and_a_failure():
    script = (
        "from ir.core.diagnostics import InternalError\n"
        "from service.process import run_command\n"
        "def fail(): raise InternalError('invalid IR')\n"
        "run_command('oneshot', fail, failure=2)"
    )
    result = run_command([sys.executable, "-P", "-c", script])
    assert (result.returncode, result.stderr) == (2, "oneshot: internal error: invalid IR\n")


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_only_linux_needs_the_resource_module(platform):
    script = (
        "import argparse, shutil, signal, sys\n"
        "from service.cli.commands import main\n"
        "argparse.ArgumentParser().format_help()\n"  # Its lazy imports need the real platform.
        f"sys.platform, sys.modules['resource'] = {platform!r}, None\n"
        "main()"
    )
    result = run_command([sys.executable, "-P", "-c", script], "bufferize", "-", stdin=UPDATE)
    assert (result.returncode, result.stderr) == (0, "")
    assert "memref.copy" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "settings", "status", "words"),
    [
        (["bufferize", "-", "--optimise"], {}, 2, "did you mean `--optimize`?"),
        (["bufferize", "-", "--analysis-heuristic=best"], {}, 1, "one of bottom-up"),
        (["bufferize", "-", "--cleanup=maybe"], {}, 2, "`--cleanup` must be true, false, 1 or 0"),
        (["bufferize", "missing.mlir"], {}, 1, "cannot open input file 'missing.mlir'"),
        (["bufferize", "-", "-o", "missing/out"], {}, 1, "cannot write output file"),
        (["bufferize", "-"], {"max_ops": 2}, 1, "ONESHOT_MAX_OPS"),
        (["bufferize", "-"], {"max_nesting": "deep"}, 1, "ONESHOT_MAX_NESTING must be"),
        (["serve"], {"max_body_bytes": "big"}, 1, "ONESHOT_MAX_BODY_BYTES"),
        (["serve"], {"token": ""}, 1, "ONESHOT_TOKEN"),
    ],
)
def test_mistakes_get_one_line(tmp_path, arguments, settings, status, words):
    completed = run_oneshot(*arguments, cwd=tmp_path, **settings)
    assert (completed.returncode, completed.stdout) == (status, "")
    assert words in completed.stderr.splitlines()[0]


def test_a_port_in_use_is_a_plain_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        completed = run_oneshot("serve", "--port", taken.getsockname()[1])
    assert completed.returncode == 1
    assert completed.stderr.startswith("oneshot: error: cannot listen on 127.0.0.1:")


def test_a_raised_nesting_limit_has_the_stack_to_match():
    completed = run_oneshot(
        "bufferize", "-", "-o", os.devnull, stdin=generate_nested_program(1200), max_nesting=1210
    )
    assert (completed.returncode, completed.stderr) == (0, "")


def get_imported_modules(directory, entry_point, *arguments):
    """Return the modules that `entry_point` of the launcher imports, besides the interpreter's."""
    script = f"import oneshot_launcher; oneshot_launcher.{entry_point}()"
    completed = run_command(
        [sys.executable, "-P", "-X", "importtime", "-c", script],
        *arguments,
        stdin=UPDATE,
        cwd=directory,
    )
    assert completed.returncode == 0
    names = [line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()]
    assert "service.process" in names
    return set(names[names.index("site") :])


SLOW_IMPORTS = set(
    """
    fastapi pydantic numpy lark rich urllib3
    dataclasses glob json locale multiprocessing pathlib shutil signal tomllib
    """.split()
)
if BUILD == "compiled":  # A `NamedTuple` imports it, unless its module is compiled.
    SLOW_IMPORTS.add("annotationlib")


@pytest.mark.parametrize(
    "arguments", [["bufferize", "-"], ["analyze", "-"], ["check", "-", "--max-copies=1"]]
)
def test_the_quick_commands_have_no_slow_import(tmp_path, arguments):
    assert not get_imported_modules(tmp_path, "run_oneshot", *arguments) & SLOW_IMPORTS


@pytest.mark.parametrize(
    "flag",
    [
        "--one-shot-bufferize=bufferize-function-boundaries buffer-alignment=16",
        "--pass-pipeline=builtin.module(one-shot-bufferize{buffer-alignment=16}, cse)",
    ],
)
def test_oneshot_opt_imports_neither_re_nor_contextlib(tmp_path, flag):
    imported = get_imported_modules(tmp_path, "run_oneshot_opt", flag)
    assert not imported & {*SLOW_IMPORTS, "re", "contextlib"}


@pytest.mark.skipif("ONESHOT_TEST_INSTALLED" not in os.environ, reason="only under `make test`")
def test_the_installed_build_is_the_one_under_test():
    assert not ir.core.operation.__file__.startswith(str(ROOT / "ir"))
    assert os.environ.get("ONESHOT_BUILD", BUILD) == BUILD
    assert f"({BUILD} build" in run_oneshot("--version").stdout
