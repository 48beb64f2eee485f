"""Defines the ops that have no declaration, with what is known about MLIR's and IREE's."""

from typing import Final

from ir.core import interfaces, traits
from ir.core.constraints import ANY, variadic
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value

_STRUCTURE: Final[int] = traits.MULTI_BLOCK | traits.OPTIONAL_REGIONS | traits.NO_TERMINATOR

# These neither copy nor allocate a buffer, and access one after they finish only if they return a
# token. The ops in their regions, and in the functions that they name, are analyzed as usual.
_PLAIN_OPS: Final[list[str]] = """
    affine.dma_wait affine.prefetch
    amdgpu.raw_buffer_load amdgpu.raw_buffer_store
    amx.tile_load amx.tile_store
    arm_sme.load_tile_slice arm_sme.store_tile_slice arm_sme.tile_load arm_sme.tile_store
    async.await async.execute async.return async.yield
    gpu.dynamic_shared_memory gpu.host_register gpu.host_unregister gpu.launch gpu.launch_func
    gpu.memset gpu.return gpu.subgroup_mma_load_matrix gpu.subgroup_mma_store_matrix gpu.wait
    gpu.yield
    hal.interface.binding.subspan iree_codegen.extract_strided_metadata stream.binding.subspan
    llvm.intr.lifetime.end llvm.intr.lifetime.start llvm.intr.masked.load llvm.intr.masked.store
    llvm.intr.prefetch
    nvgpu.ldmatrix
    omp.loop_nest omp.parallel omp.wsloop
""".split()


def _get_buffer_copy(op: Operation, source_index: int) -> list[tuple[OpOperand, Value]]:
    """Return the copy between the first two buffer operands of `op`, from `source_index`."""
    buffers = [use for use in op.op_operands if use.value.type.is_buffer]
    return [(buffers[source_index], buffers[1 - source_index].value)] if len(buffers) > 1 else []


def define_unregistered_op(name: str) -> OpDefinition:
    effects = {"gpu.alloc": interfaces.ALLOCATE_HEAP, "gpu.dealloc": interfaces.FREE}.get(name, 0)
    source_index = {"affine.dma_start": 0, "gpu.memcpy": 1}.get(name, -1)
    copies = None if source_index < 0 else lambda op: _get_buffer_copy(op, source_index)
    is_known = effects != 0 or copies is not None or name in _PLAIN_OPS
    return OpDefinition(
        name,
        "",
        operands={"operands": variadic(ANY)},
        results={"results": variadic(ANY)},
        regions=("regions*",),
        successors=("successors*",),
        traits=traits.UNREGISTERED | _STRUCTURE | (0 if is_known else traits.UNKNOWN_BUFFER_USE),
        counted_effects=effects,
        get_counted_copies=copies,
    )
