"""The costs in a kernel or an opaque function count for each launch or call, and each thread."""

import pytest

TYPE = "memref<256xf32>"
COPY = f"memref.copy %a, %b : {TYPE} to {TYPE}"
OPEN_BUDGET = (2, {"a.mlir": ["open-budget"]})


def create_files(definitions, body):
    return {
        "a.mlir": f"""{definitions}
        func.func @main(%a: {TYPE}, %b: {TYPE}, %n: index) {{
          affine.for %i = 0 to 100 {{\n{body}\n}}
          return
        }}"""
    }


def create_launch(kernel_body):
    return create_files(
        f"""gpu.module @kernels {{
          gpu.func @kernel(%a: {TYPE}, %b: {TYPE}) kernel {{\n{kernel_body}\ngpu.return\n}}
        }}""",
        f"""gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n) \
args(%a : {TYPE}, %b : {TYPE})""",
    )


ELEMENT_COPY = f"%x = memref.load %a[%t] : {TYPE}\nmemref.store %x, %b[%t] : {TYPE}"


@pytest.mark.parametrize(
    ("files", "bytes_per_run"),
    [
        (create_launch(COPY), 1024),
        (create_launch("%t = gpu.thread_id x\n" + ELEMENT_COPY), 4),
        (
            create_files(
                f"my.func @g(%a: {TYPE}, %b: {TYPE}) {{\n{COPY}\nmy.return\n}}", "my.call @g()"
            ),
            1024,
        ),
        (
            create_files(
                "",
                f'"gpu.launch"() ({{\n^bb0(%t: index):\n{ELEMENT_COPY}\n'
                '"gpu.terminator"() : () -> ()\n}) : () -> ()',
            ),
            4,
        ),
    ],
    ids=["kernel", "thread-id", "opaque-function", "launch-region"],
)
def test_a_copy_counts_for_each_thread_of_each_launch(gate, files, bytes_per_run):
    run = gate("a.mlir", "--max-copy-bytes=1GiB", files=files)
    assert (run.status, run.codes) == OPEN_BUDGET
    total = 100 * 8 * bytes_per_run
    assert gate("a.mlir", "--assume-dim=8", f"--max-copy-bytes={total}").status == 0
    assert gate("a.mlir", "--assume-dim=8", f"--max-copy-bytes={total - 1}").status == 1


@pytest.mark.parametrize("op", ["memref.alloc", "memref.alloca"])
def test_the_memory_of_a_kernel_depends_on_its_threads(gate, op):
    run = gate("a.mlir", "--max-peak-bytes=1GiB", files=create_launch(f"%s = {op}() : {TYPE}"))
    assert (run.status, run.codes) == OPEN_BUDGET
    assert gate("a.mlir", "--max-peak-bytes=0", files=create_launch(COPY)).status == 0
