"""Maps op names to their definitions, for the built-in dialects and for user-declared ops."""

from collections.abc import Callable
from typing import Final, final

from ir.core.op_definition import OpDefinition
from ir.core.unregistered_ops import define_unregistered_op

# Each dialect has a module in `ir.dialects`. A complete dialect defines all of MLIR's ops.
COMPLETE_DIALECTS: Final = (
    "arith bufferization builtin cf func index linalg math memref ml_program scf tensor".split()
)
DIALECTS: Final = COMPLETE_DIALECTS + "affine complex llvm shape ub vector".split()

# mlir-opt registers these dialects too, so their generic form needs no option to parse.
_OTHER_UPSTREAM_DIALECTS: Final = """
    acc amdgpu amx arm_neon arm_sme arm_sve async dlti emitc gpu irdl mpi nvgpu nvvm omp pdl
    pdl_interp ptr quant rocdl shard smt sparse_tensor spirv tosa transform wasmssa
    x86vector xegpu xevm
""".split()


def is_upstream(dialect: str) -> bool:
    """Return whether mlir-opt registers `dialect`."""
    return dialect in DIALECTS or dialect in _OTHER_UPSTREAM_DIALECTS


@final
class Registry:
    """The built-in and user-declared ops and types of one compilation.

    `load_dialect_ops` returns the built-in ops of a dialect; see `ir.dialects.loader`.
    """

    def __init__(
        self,
        load_dialect_ops: Callable[[str], dict[str, OpDefinition]],
        allow_unregistered: bool = True,
    ) -> None:
        self.load_dialect_ops = load_dialect_ops
        self.allow_unregistered = allow_unregistered
        self.declared_ops: dict[str, OpDefinition] = {}
        self.type_kinds: dict[str, int] = {}  # By name, such as `!my.tensor`.
        self._unknown_names: set[str] = set()  # A search of all dialects is slow.
        self._unregistered_ops: dict[str, OpDefinition] = {}

    def lookup(self, name: str) -> OpDefinition | None:
        """Return the definition of the op `name`, or None if the op is unregistered."""
        return self.declared_ops.get(name) or self._lookup_built_in(name)

    def _lookup_built_in(self, name: str) -> OpDefinition | None:
        if name in self._unknown_names:
            return None
        definition = self.load_dialect_ops(name.partition(".")[0]).get(name)
        if definition is None:
            self._unknown_names.add(name)
        return definition

    def get_unregistered_op(self, name: str) -> OpDefinition:
        if name not in self._unregistered_ops:
            self._unregistered_ops[name] = define_unregistered_op(name)
        return self._unregistered_ops[name]
