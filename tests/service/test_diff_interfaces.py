"""`oneshot diff` and `POST /v1/diff`."""

import json

import pytest
from helpers.changes import create_dump, create_layers
from helpers.gate import BROKEN, MISCOMPILED, UNKNOWN, write_files
from helpers.server import ONESHOT, run_command, start_service

OLD, NEW = create_layers(3, {0}), create_layers(3, {0, 2})
FILES = {"old.mlir": OLD, "new.mlir": NEW, "broken.mlir": BROKEN, "unknown.mlir": UNKNOWN}


@pytest.fixture(scope="module")
def server():
    with start_service() as running:
        yield running


@pytest.mark.parametrize(
    ("arguments", "status", "expected_output"),
    [
        ("old.mlir new.mlir", 1, "worse: 1 copy added"),
        ("new.mlir old.mlir", 0, "not worse: 1 copy removed"),
        ("old.mlir -", 0, "not worse: same copies"),
        ("old.mlir new.mlir --format=markdown", 1, "| added | `new.mlir:6` |"),
        ("broken.mlir new.mlir", 2, "broken.mlir:2:"),
        ("old.mlir missing.mlir", 2, "cannot open"),
        ("old.mlir unknown.mlir", 2, "unknown.mlir:2:"),
        ("old.mlir new.mlir -o old.mlir", 2, "would overwrite"),
        ("- -", 2, "both be standard input"),
    ],
)
def test_exit_status_and_output(tmp_path, arguments, status, expected_output):
    write_files(tmp_path, FILES)
    completed = run_command(ONESHOT, "diff", *arguments.split(), stdin=OLD, cwd=tmp_path)
    assert completed.returncode == status
    assert expected_output in (completed.stderr if status == 2 else completed.stdout)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ((4, 0), (4, 2), 2),
        ((4, 2), (8, 2), 2),
        ((4, 2), (4, 3), 2),
        ((4, 2), (4, 2), 0),
        ((4, 2), (4, 0), 0),
    ],
)
def test_a_changed_unknown_op_on_buffers_cannot_be_compared(tmp_path, old, new, status):
    for name, (size, trip_count) in {"old.mlir": old, "new.mlir": new}.items():
        loop = f"affine.for %i = 0 to {trip_count} {{\nmy.upload %a to @w : memref<{size}xf32>\n}}"
        text = f"func.func @f(%a: memref<{size}xf32>) {{\n{loop if trip_count else ''}\nreturn\n}}"
        write_files(tmp_path, {name: text})
    completed = run_command(ONESHOT, "diff", "old.mlir", "new.mlir", cwd=tmp_path)
    assert completed.returncode == status
    assert ("1 unknown op on buffers added or changed (line 3)" in completed.stdout) == bool(status)


def test_response_equals_the_output_of_the_command(server, tmp_path):
    write_files(tmp_path, FILES)
    completed = run_command(ONESHOT, "diff", "old.mlir", "new.mlir", "--format=json", cwd=tmp_path)
    diff = server.post("/v1/diff", json={"old": OLD, "new": NEW}).json()
    assert diff == json.loads(completed.stdout)
    assert (diff["regressed"], [added["line"] for added in diff["added"]]) == (True, [6])


WARNING_CODE = "global-load-outlives-store"


@pytest.mark.parametrize(
    ("setting", "flags", "status"),
    [
        ("", [], 1),
        (f'ignore-warning = ["{WARNING_CODE}"]', [], 0),
        ("", [f"--ignore-warning={WARNING_CODE}"], 0),
        (f'ignore-warning = ["{WARNING_CODE}"]', ["--ignore-warning=zero-stride"], 1),
        ("fail-on-warning = false", [], 0),
        ("fail-on-warning = false", ["--fail-on-warning"], 1),
        ('ignore-warning = ["zero-strde"]', [], 2),
    ],
)
def test_diff_and_check_ignore_the_same_warnings(tmp_path, setting, flags, status):
    files = {"old.mlir": create_layers(3, {0, 1, 2}, size=4096), "new.mlir": MISCOMPILED}
    write_files(tmp_path, files | {"pyproject.toml": f"[tool.oneshot]\n{setting}"})
    for command in (["diff", "old.mlir"], ["check"]):
        assert run_command(ONESHOT, *command, "new.mlir", *flags, cwd=tmp_path).returncode == status


def test_ignored_warnings_are_listed_over_http(server):
    body = {"old": create_layers(3, {0, 1, 2}, size=4096), "new": MISCOMPILED}
    assert server.post("/v1/diff", json=body).json()["regressions"] == ["warnings"]
    for response in (
        server.post("/v1/diff", json=body | {"ignore_warning": [WARNING_CODE]}),
        server.post(f"/v1/diff?ignore_warning={WARNING_CODE}", json=body),
    ):
        assert not response.json()["regressed"]
        assert [warning["code"] for warning in response.json()["added_warnings"]] == [WARNING_CODE]


def test_options_apply_to_both_programs(server):
    body = {"old": OLD, "new": NEW, "options": {"copy_before_write": True}}
    diff = server.post("/v1/diff", json=body).json()
    assert (diff["regressed"], diff["old_summary"]["copies"]) == (False, 3)


def test_invalid_program_is_named(server):
    response = server.post("/v1/diff", json={"old": BROKEN, "new": NEW})
    assert (response.status, response.json()["detail"][:12]) == (422, "in `old`, 2:")


def test_body_must_be_json(server):
    assert server.post("/v1/diff", OLD).status == 400
    operation = server.get("/openapi.json").json()["paths"]["/v1/diff"]["post"]
    assert list(operation["requestBody"]["content"]) == ["application/json"]


def test_snapshot_is_opened_by_its_option(server):
    dumps = create_dump("inline", OLD) + create_dump("cse", NEW)
    report = server.post("/v1/analyze?snapshot=1", dumps).json()["report"]
    assert report["summary"]["copies"] == 1
    assert [entry["summary"]["copies"] for entry in report["snapshots"]] == [1, 2]
