"""A peak budget covers the memory that ops outside the `memref` dialect allocate."""

import json

import pytest

GPU = "%NAME = gpu.alloc () : memref<16xf32>\n"
ASYNC_GPU = """%start = gpu.wait async
  %a, %allocated = gpu.alloc async [%start] () : memref<16xf32>
  %freed = gpu.dealloc async [%allocated] %a : memref<16xf32>\n"""
ALLOCA = """%count = llvm.mlir.constant(3 : i64) : i64
  %p = llvm.alloca %count x TYPE : (i64) -> !llvm.ptr"""
UNKNOWN = '%a = "accel.acquire"() : () -> memref<16xf32>'


def create_files(body):
    return {"a.mlir": f"func.func @f(%n: index, %m: memref<4xf32>) {{\n{body}\nreturn\n}}"}


@pytest.mark.parametrize(
    ("body", "peak_bytes"),
    [
        (GPU.replace("NAME", "a") + GPU.replace("NAME", "b"), 128),
        (
            GPU.replace("NAME", "a")
            + "gpu.dealloc %a : memref<16xf32>\n"
            + GPU.replace("NAME", "b"),
            64,
        ),
        (ASYNC_GPU + GPU.replace("NAME", "b"), 64),
        (ALLOCA.replace("TYPE", "f32"), 12),
        (ALLOCA.replace("TYPE", "!llvm.array<4 x ptr>"), 96),
        (ALLOCA.replace("TYPE", "!llvm.struct<(i8, f64, i16)>"), 72),
        (ALLOCA.replace("TYPE", "!llvm.struct<packed (i8, f64, i16)>"), 33),
    ],
)
def test_the_allocation_counts_in_the_peak(gate, body, peak_bytes):
    assert gate("a.mlir", f"--max-peak-bytes={peak_bytes}", files=create_files(body)).status == 0
    run = gate("a.mlir", f"--max-peak-bytes={peak_bytes - 1}")
    assert (run.status, run.codes) == (1, {"a.mlir": ["max-peak-bytes"]})


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        (UNKNOWN, ["open-budget", "unmeasured-op"]),
        ("%a = gpu.alloc (%n) : memref<?xf32>", ["open-budget"]),
    ],
)
def test_an_allocation_of_unknown_size_leaves_the_budget_open(gate, body, codes):
    run = gate("a.mlir", "--max-peak-bytes=1MiB", files=create_files(body))
    assert (run.status, run.codes) == (2, {"a.mlir": codes})


def test_an_unknown_op_that_takes_a_memref_may_allocate_until_it_is_declared(gate):
    files = create_files('%a = "accel.view"(%m) : (memref<4xf32>) -> memref<2xf32>')
    files["m.json"] = json.dumps({"ops": {"accel.view": {"role": "view"}}})
    run = gate("a.mlir", "--max-peak-bytes=0", files=files)
    assert (run.status, run.codes) == (2, {"a.mlir": ["unmeasured-op"]})
    assert gate("a.mlir", "--max-peak-bytes=0", "--models=m.json").status == 0


@pytest.mark.parametrize(("allocates", "status"), [(False, 0), (True, 1)])
def test_a_declaration_says_whether_the_op_allocates(gate, allocates, status):
    declaration = {"pure": True, "results": [{"name": "buffer", "allocates": allocates}]}
    files = create_files(UNKNOWN) | {"m.json": json.dumps({"ops": {"accel.acquire": declaration}})}
    assert gate("a.mlir", "--models=m.json", "--max-peak-bytes=63", files=files).status == status


def test_every_result_of_a_declared_allocation_counts(gate):
    declaration = {"results": [{"name": "buffers", "count": "many", "allocates": True}]}
    files = create_files('%a:2 = "accel.acquire"() : () -> (memref<16xf32>, memref<4xf32>)')
    files["m.json"] = json.dumps({"ops": {"accel.acquire": declaration}})
    assert gate("a.mlir", "--models=m.json", "--max-peak-bytes=79", files=files).status == 1
    assert gate("a.mlir", "--models=m.json", "--max-peak-bytes=80").status == 0


def test_a_declared_allocation_may_be_manually_deallocated(gate):
    declaration = {"results": [{"name": "buffer", "allocates": True}]}
    files = create_files(UNKNOWN.replace("() :", "() {bufferization.manual_deallocation} :"))
    files["m.json"] = json.dumps({"ops": {"accel.acquire": declaration}})
    assert gate("a.mlir", "--models=m.json", files=files).status == 0
