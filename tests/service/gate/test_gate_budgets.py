"""Budgets, settings, and the conditions under which a file counts as unchecked."""

import json
import os
import pty
import subprocess

import pytest
from helpers.gate import BROKEN, CLEAN, DYNAMIC, MISCOMPILED, UNKNOWN, UPDATE, write_files
from helpers.server import ONESHOT, create_environment, run_command

from analysis.interface.options import OptionError
from service import verification
from service.gate.parallel import map_in_parallel
from service.gate.settings import LIMITS
from service.server.schemas.check import CostLimits

BOTH = UPDATE + CLEAN


@pytest.mark.parametrize(
    ("program", "flags", "status", "codes"),
    [
        (UPDATE, "", 0, []),
        (UPDATE, "--max-copies 1 --max-copy-bytes 4KiB --max-peak-bytes 8192", 0, []),
        (UPDATE, "--max-copies 0", 1, ["max-copies"]),
        (UPDATE, "--max-copy-bytes 4095", 1, ["max-copy-bytes"]),
        (UPDATE, "--max-peak-bytes 8191", 1, ["max-peak-bytes"]),
        (CLEAN, "--max-copies 0 --max-copy-bytes 0 --max-peak-bytes 0", 0, []),
        (CLEAN, "--max-copy-bytes 0MiB --max-peak-bytes 0KiB", 0, []),
        (UPDATE, "--max-copy-bytes 0MiB", 1, ["max-copy-bytes"]),
        (DYNAMIC, "--max-copies 1", 0, []),
        (DYNAMIC, "--max-copy-bytes 1GiB", 2, ["open-budget"]),
        (DYNAMIC, "--max-peak-bytes 1GiB", 2, ["open-budget"]),
        (DYNAMIC, "--max-copy-bytes 40 --max-peak-bytes 40 --assume-dim 10", 0, []),
        (DYNAMIC, "--max-copy-bytes 39 --assume-dim 10", 1, ["max-copy-bytes"]),
        (DYNAMIC + UPDATE, "--max-copy-bytes 100", 1, ["max-copy-bytes"]),
        (CLEAN, "--read-only %weights --read-only set:0 --read-only w*", 0, []),
        (CLEAN, "--read-only %t", 1, ["argument-written"]),
        (CLEAN, "--read-only @set:1", 1, ["argument-written"]),
        (CLEAN, "--read-only %wieghts", 2, ["unmatched-budget"]),
        (CLEAN, "--read-only get:0", 2, ["unmatched-budget"]),
        (CLEAN, "--read-only 1 --no-analysis-func-filter set", 2, ["open-budget"]),
        (MISCOMPILED, "", 1, ["miscompile"]),
        (MISCOMPILED, "--max-copies 9", 1, ["miscompile"]),
        (MISCOMPILED, "--ignore-warning zero-stride", 1, ["miscompile"]),
        (
            MISCOMPILED,
            "--ignore-warning global-load-outlives-store --ignore-warning zero-stride",
            0,
            [],
        ),
        (MISCOMPILED, "--no-fail-on-warning", 0, []),
        (UNKNOWN, "", 2, ["invalid-ir"]),
        (UNKNOWN, "--test-analysis-only", 2, ["invalid-ir"]),
        (UNKNOWN, "--allow-unknown-ops", 2, ["left-on-tensors"]),
        (UNKNOWN, "--allow-left-on-tensors", 0, []),
        (CLEAN, "--dialect-filter func", 2, ["left-on-tensors"]),
        (UPDATE, "--verify", 0, []),
        (UNKNOWN, "--verify --allow-left-on-tensors", 2, ["not-verified"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_one_program(gate, program, flags, status, codes):
    completed = gate("p.mlir", *flags.split(), files={"p.mlir": program})
    assert (completed.status, completed.codes) == (status, {"p.mlir": codes})
    assert json.loads(completed.out)["passed"] == (status == 0)


def test_a_warning_is_ignored_by_the_project_with_a_baseline(gate):
    gate("p.mlir", "--baseline=base.json", "--update-baseline", files={"p.mlir": CLEAN})
    codes = gate("p.mlir", "--baseline=base.json", files={"p.mlir": MISCOMPILED}).codes["p.mlir"]
    project = {"pyproject.toml": '[tool.oneshot]\nignore-warning = ["global-load-outlives-store"]'}
    remaining = gate("p.mlir", "--baseline=base.json", files=project).codes["p.mlir"]
    assert sorted(codes) == sorted([*remaining, "miscompile"])


def test_an_unknown_warning_code_is_an_error(gate):
    with pytest.raises(OptionError, match="did you mean `zero-stride`"):
        gate("p.mlir", "--ignore-warning=zero-strides", files={"p.mlir": CLEAN})


def test_verify_fails_a_wrong_bufferization(gate, monkeypatch):
    verify = verification.verify_bufferization

    def verify_without_copies(job, bufferized):
        kept = [line for line in bufferized.text.split("\n") if "memref.copy" not in line]
        return verify(job, type(bufferized)("\n".join(kept)))

    monkeypatch.setattr(verification, "verify_bufferization", verify_without_copies)
    completed = gate("p.mlir", "--verify", files={"p.mlir": UPDATE})
    assert (completed.status, completed.codes) == (1, {"p.mlir": ["not-equivalent"]})


def test_what_cannot_be_checked_does_not_hide_the_rest(gate, tmp_path):
    write_files(
        tmp_path, {"m/a.mlir": UPDATE, "m/b.mlir": BROKEN, "m/c.mlir": CLEAN, "none/x.txt": ""}
    )
    (tmp_path / "m/binary.mlir").write_bytes(b"\n\xff\xfe")
    (tmp_path / "m/dangling.mlir").symlink_to("nowhere")
    completed = gate("m", "none", "gone.mlir", "*.ir", "--max-copies=0")
    assert completed.status == 2
    assert completed.codes == {
        "*.ir": ["no-files"],
        "gone.mlir": ["no-files"],
        "m/a.mlir": ["max-copies"],
        "m/b.mlir": ["invalid-ir"],
        "m/binary.mlir": ["invalid-ir"],
        "m/c.mlir": [],
        "m/dangling.mlir": ["unreadable"],
        "none": ["no-files"],
    }
    files = {item["path"]: item for item in json.loads(completed.out)["files"]}
    assert [files[name]["violations"][0]["line"] for name in ("m/b.mlir", "m/binary.mlir")] == [
        2,
        2,
    ]


def test_each_file_is_found_once(gate, tmp_path):
    names = [
        "m/a.mlir",
        "m/[x].mlir",
        "m/.cache/b.mlir",
        "m/old/c.mlir",
        "m/old/d.mlir",
        "far/e.mlir",
    ]
    write_files(tmp_path, dict.fromkeys(names, CLEAN))
    (tmp_path / "m/cycle").symlink_to(".")
    (tmp_path / "m/near").symlink_to("../far")
    completed = gate(
        "./m", "m/a.mlir", "m/[x].mlir", "m/old/d.mlir", "m/o*/c.*", "m/*.mlir", "--exclude=m/old"
    )
    assert {path for path, codes in completed.codes.items() if not codes} == {
        "m/a.mlir",
        "m/[x].mlir",
        "m/old/d.mlir",
        "m/near/e.mlir",
    }
    assert completed.codes["m/o*/c.*"] == ["no-files"]


PROJECT = """\
[tool.oneshot]
max-copies = 0
exclude = ["**/broken.mlir"]

[[tool.oneshot.budgets]]
files = "legacy"
max-copies = 5

[[tool.oneshot.budgets]]
files = ["legacy/hot*.mlir"]
function = "up*"
max-copy-bytes = "1KiB"
"""


def test_budgets_by_file_and_function(gate, tmp_path, monkeypatch):
    programs = dict.fromkeys(["new.mlir", "legacy/cold.mlir", "legacy/hot.mlir"], BOTH)
    completed = gate(
        ".", files={"pyproject.toml": PROJECT, "legacy/broken.mlir": BROKEN, **programs}
    )
    assert completed.codes == {
        "legacy/cold.mlir": [],
        "legacy/hot.mlir": ["max-copy-bytes"],
        "new.mlir": ["max-copies"],
    }
    over = json.loads(completed.out)["files"][1]["violations"][0]
    assert (over["function"], over["limit"], over["actual"]) == ("update", 1024, 4096)
    assert (over["line"], over["column"]) == (3, 32)
    assert gate("new.mlir", "--max-copies=1").status == 0
    assert gate("new.mlir", "--isolated").status == 0
    assert gate("legacy/cold.mlir", "--max-copies=0").status == 1
    monkeypatch.chdir(tmp_path / "legacy")
    assert gate(".").codes == {"cold.mlir": [], "hot.mlir": ["max-copy-bytes"]}


@pytest.mark.parametrize(
    ("setting", "expected_error"),
    [
        ("max-copies = -1", "`max-copies`"),
        ("max-copies = true", "`max-copies`"),
        ('max-copy-bytes = "lots"', "4MiB"),
        ('exclude = "models"', "`exclude`"),
        ("verify = 1", "`verify`"),
        ("max-copeis = 1", "did you mean `max-copies`"),
        ('budgets = [{files = "modles"}]', "none matches"),
        ("budgets = [{max-copy = 1}]", "`max-copy`"),
    ],
)
def test_a_bad_setting_is_refused(gate, setting, expected_error):
    with pytest.raises(OptionError, match=expected_error):
        gate(".", files={"pyproject.toml": f"[tool.oneshot]\n{setting}\n", "p.mlir": CLEAN})


def test_the_other_commands_accept_the_gates_settings(tmp_path):
    write_files(tmp_path, {"pyproject.toml": PROJECT, "p.mlir": UPDATE})
    assert run_command(ONESHOT, "bufferize", "p.mlir", cwd=tmp_path).returncode == 0


def test_a_worker_that_dies_fails_only_its_file():
    def run_task(path):
        return os._exit(9) if path == "fatal" else path.upper()

    results = dict(map_in_parallel(run_task, ["a", "fatal", "b", "c"], worker_count=1))
    assert results == {"a": "A", "fatal": None, "b": "B", "c": "C"}


def test_the_command_reads_standard_input_and_exits_2_on_a_bad_flag(tmp_path):
    completed = run_command(ONESHOT, "check", "-", "--max-copies", 0, stdin=UPDATE, cwd=tmp_path)
    assert (completed.returncode, completed.stderr) == (1, "")
    assert completed.stdout.startswith("<stdin>:3:32: error[max-copies]: the module has 1 copy")
    assert "%new = tensor.insert %y into %old[%i]" in completed.stdout
    assert "\x1b" not in completed.stdout
    completed = run_command(
        ONESHOT, "check", "-", "--max-copies", "few", stdin=UPDATE, cwd=tmp_path
    )
    assert (completed.returncode, completed.stdout) == (2, "")


def test_a_terminal_gets_a_progress_bar(tmp_path):
    write_files(tmp_path, {"a.mlir": CLEAN, "b.mlir": CLEAN})
    terminal, device = pty.openpty()
    variables = create_environment() | {"TERM": "xterm"}
    output = subprocess.check_output([*ONESHOT, "check", tmp_path], stderr=device, env=variables)
    os.close(device)
    with open(terminal, "rb", buffering=0) as screen:
        assert b"Checking" in screen.read(4096)
    assert output.startswith(b"2 files: 2 passed.")


@pytest.mark.parametrize("nothing", ["[]", '""'])
def test_a_budget_for_no_files_is_refused(gate, nothing):
    project = f"[[tool.oneshot.budgets]]\nfiles = {nothing}\nmax-copies = 0\n"
    with pytest.raises(OptionError, match="`files` is empty"):
        gate("a.mlir", files={"a.mlir": UPDATE, "pyproject.toml": project})


@pytest.mark.parametrize(
    "frame", ["BODY", "module { BODY }", "ml_program.func @f() { BODY ml_program.return }"]
)
def test_the_peak_counts_what_is_outside_every_func(gate, frame):
    body = "%x = arith.constant 1.0 : f32\n%t = tensor.splat %x : tensor<8xf32>\n"
    body += "%i = arith.constant 0 : index\n%e = tensor.extract %t[%i] : tensor<8xf32>\n"
    text = frame.replace("BODY", body + "vector.print %e : f32\n") + "\nfunc.func @g() { return }"
    assert gate("a.mlir", "--max-peak-bytes=31", files={"a.mlir": text}).status == 1
    assert gate("a.mlir", "--max-peak-bytes=64").status == 0


def test_the_http_budget_has_exactly_the_limits_of_the_settings_table():
    assert set(CostLimits.__annotations__) == {*LIMITS, "read_only"}


def test_an_op_that_the_llvm_release_lacks_is_invalid_though_no_ir_is_printed(gate):
    text = "func.func @f(%x: f32) -> f32 {\n%y = arith.maximumnumf %x, %x : f32\nreturn %y : f32\n}"
    assert gate(".", files={"a.mlir": text}).codes == {"a.mlir": []}
    assert gate(".", "--mlir-version=22").codes == {"a.mlir": ["invalid-ir"]}
