"""The gate does not pass a cost that an unknown op on buffers may have."""

import json

import pytest

TYPE = "memref<4xf32>"
COPY = f"my.copy %a, %b : {TYPE}, {TYPE}"
GENERIC_COPY = f'"my.copy"(%a, %b) : ({TYPE}, {TYPE}) -> ()'
CLONE = f'%c = "my.clone"(%a) : ({TYPE}) -> {TYPE}'
ADDRESS = f"""%base = memref.extract_aligned_pointer_as_index %b : {TYPE} -> index
%address = arith.addi %n, %base : index"""
COPY_LIMITS = ["--max-copies=9", "--max-copy-bytes=1MiB", "--max-moved-bytes=1MiB"]
COPY_OPERANDS = [{"name": "source", "stored_to": "target"}, {"name": "target"}]
UNMEASURED = (2, {"a.mlir": ["unmeasured-op"]})


def create_files(body, ops=None):
    arguments = f"%a: {TYPE}, %b: {TYPE}, %p: !llvm.ptr, %x: f32, %n: index"
    return {
        "a.mlir": f"func.func @f({arguments}) {{\n{body}\nreturn\n}}\n",
        "m.json": json.dumps({"ops": ops or {}}),
    }


@pytest.mark.parametrize("limit", COPY_LIMITS)
@pytest.mark.parametrize(
    "body",
    [
        COPY,
        GENERIC_COPY,
        CLONE,
        f"my.upload %a to @weights : {TYPE}",
        f'"my.upload"(%a) {{target = @weights}} : ({TYPE}) -> ()',
        f'"my.upload"(%a, %p) : ({TYPE}, !llvm.ptr) -> ()',
        '"my.copy"(%p, %p) : (!llvm.ptr, !llvm.ptr) -> ()',
        f"{ADDRESS}\nmy.copy %a, %address",
        f"{ADDRESS}\nmy.copy %base, %address",
        f"%v = vector.load %a[%n] : {TYPE}, vector<4xf32>\nmy.store %v, %b",
        f'%v = "my.load"(%a) : ({TYPE}) -> f32\nmemref.store %v, %b[%n] : {TYPE}',
        f'%id = "my.send"(%a) : ({TYPE}) -> i64\nmy.receive %id, %b',
        f'"my.into"(%b) ({{ "my.yield"(%a) : ({TYPE}) -> () }}) : ({TYPE}) -> ()',
        f"%t = amx.tile_load %a[%n] : {TYPE} into !amx.tile<4xf32>\namx.tile_store %b[%n], %t",
        f"%v = vector.load %a[%n] : {TYPE}, vector<4xf32>\namdgpu.raw_buffer_store %v -> %b[%n]",
        f'%v = "amdgpu.raw_buffer_load"(%a) : ({TYPE}) -> f32\nmemref.store %v, %b[%n] : {TYPE}',
        f"my.region {{\n{COPY}\nmy.yield\n}}",
        f"%t = nvgpu.device_async_copy %a[%n], %b[%n], 4 : {TYPE} to {TYPE}",
    ],
)
def test_a_limit_on_copies_cannot_be_checked(gate, body, limit):
    run = gate("a.mlir", limit, files=create_files(body))
    assert (run.status, run.codes) == UNMEASURED
    assert gate("a.mlir", limit, "--allow-left-on-tensors").status == 0


def test_each_op_name_is_reported_once_at_its_first_op(gate):
    run = gate("a.mlir", "--max-copies=0", files=create_files(f"{COPY}\n{COPY}\n{CLONE}"))
    violations = json.loads(run.out)["files"][0]["violations"]
    assert [(item["line"], item["function"]) for item in violations] == [(2, "f"), (4, "f")]
    assert violations[0]["message"].startswith("`my.copy` is an unknown op on buffers")
    assert "declare it in `models`" in violations[0]["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (COPY, 0),
        (f'%s = "my.sum"(%a) : ({TYPE}) -> f32', 0),
        (CLONE, 2),
        (f'%h = "my.upload"(%a) : ({TYPE}) -> !my.device_buffer', 2),
        (f'"my.scratch"() ({{\n^bb0(%s: {TYPE}):\n"my.end"() : () -> ()\n}}) : () -> ()', 2),
    ],
)
def test_the_peak_depends_only_on_ops_that_define_memory(gate, body, status):
    assert gate("a.mlir", "--max-peak-bytes=1MiB", files=create_files(body)).status == status


def test_nothing_fails_without_a_limit(gate):
    assert gate("a.mlir", files=create_files(COPY)).status == 0


@pytest.mark.parametrize(
    "body",
    [
        "gpu.barrier",
        f"%y = arith.negf %x : f32\namdgpu.raw_buffer_store %y -> %b[%n] : f32 -> {TYPE}",
        f"{ADDRESS}\nmy.print %address",
        f"%size = memref.dim %a, %n : {TYPE}\nmy.fill %a, %size, %x",
        f"%v = memref.load %a[%n] : {TYPE}\nmy.print %v, %v",
        "my.region {\nmy.print %a\n}",
        f"my.print %a : {TYPE}",
        f'%s = "my.sum"(%a) : ({TYPE}) -> f32',
        f"%t = gpu.wait async\n%u = gpu.memcpy async [%t] %a, %b : {TYPE}, {TYPE}\ngpu.wait [%u]",
        '%y = "my.exp"(%x) : (f32) -> f32',
        f"gpu.memset %a, %x : {TYPE}, f32",
        f"affine.prefetch %a[0], read, locality<3>, data : {TYPE}",
        f"gpu.memcpy %a, %b : {TYPE}, {TYPE}",
    ],
)
def test_an_op_with_known_costs_passes(gate, body):
    assert gate("a.mlir", *COPY_LIMITS, "--max-peak-bytes=0", files=create_files(body)).status == 0


def test_an_op_with_known_costs_is_no_yield_of_an_unknown_op(gate):
    files = create_files(f"my.region {{\ngpu.memcpy %a, %b : {TYPE}, {TYPE}\n}}")
    assert gate("a.mlir", "--max-copies=1", files=files).status == 0


@pytest.mark.parametrize(("function", "status"), [("f", 2), ("caller", 2), ("other", 0)])
def test_a_function_budget_covers_only_the_ops_that_it_executes(gate, function, status):
    files = {
        "a.mlir": f"""
func.func @f(%a: {TYPE}, %b: {TYPE}) {{\n{COPY}\nreturn\n}}
func.func @caller(%a: {TYPE}) {{\ncall @f(%a, %a) : ({TYPE}, {TYPE}) -> ()\nreturn\n}}
func.func @other() {{\nreturn\n}}""",
        "pyproject.toml": f'[[tool.oneshot.budgets]]\nfunction = "{function}"\nmax-copies = 0',
    }
    assert gate("a.mlir", files=files).status == status


def test_a_baseline_is_neither_passed_nor_updated(gate, tmp_path):
    assert gate("a.mlir", "--baseline=b", "--update-baseline", files=create_files("")).status == 0
    recorded = (tmp_path / "b").read_text()
    for flags in ([], ["--update-baseline"], ["--max-copies=0"]):
        run = gate("a.mlir", "--baseline=b", *flags, files=create_files(COPY))
        assert (run.status, run.codes) == UNMEASURED
    assert (tmp_path / "b").read_text() == recorded
    for flags in (["--update-baseline"], []):
        assert gate("a.mlir", "--baseline=b", "--allow-left-on-tensors", *flags).status == 0


@pytest.mark.parametrize("flags", [[], ["--cleanup"], ["--optimize"]])
@pytest.mark.parametrize("is_pure", [False, True])
@pytest.mark.parametrize("body", [COPY, GENERIC_COPY])
def test_a_declared_copy_counts_in_each_iteration(gate, body, is_pure, flags):
    ops = {"my.copy": {"operands": COPY_OPERANDS, "pure": is_pure}}
    files = create_files(f"affine.for %i = 0 to 10 {{\n{body}\n}}", ops)
    run = gate("a.mlir", "--models=m.json", "--max-copy-bytes=159", *flags, files=files)
    assert (run.status, run.codes) == (1, {"a.mlir": ["max-copy-bytes"]})
    assert gate("a.mlir", "--models=m.json", "--max-copy-bytes=160", *flags).status == 0


def test_the_role_copy_counts_on_buffers(gate):
    files = create_files(CLONE, {"my.clone": {"role": "copy"}})
    run = gate("a.mlir", "--models=m.json", "--max-copies=0", "--max-peak-bytes=15", files=files)
    assert run.codes == {"a.mlir": ["max-copies", "max-peak-bytes"]}


def test_a_declaration_without_a_copy_passes(gate):
    files = create_files(COPY, {"my.copy": {"operands": [{"name": "buffers", "count": "many"}]}})
    assert gate("a.mlir", "--models=m.json", "--max-copies=0", files=files).status == 0
