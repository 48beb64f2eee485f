"""A parsed file: its source, its top-level module and its resources."""

from typing import final

from ir.core.cloning import OpCloner
from ir.core.diagnostics import Source
from ir.core.operation import Operation
from ir.core.symbols import SymbolTableCollection
from ir.core.versions import DEFAULT_VERSION

# The text of each value by section, owner and key: ["dialect_resources"]["builtin"]["w0"].
type Resources = dict[str, dict[str, dict[str, str]]]


@final
class Program:
    def __init__(
        self,
        source: Source,
        module: Operation,
        resources: Resources,
        op_count: int,
        mlir_version: int = DEFAULT_VERSION,
    ) -> None:
        self.source = source
        self.module = module
        self.resources = resources
        self.op_count = op_count  # The number of ops in the source text.
        # The LLVM release to print for and to follow: as requested, or as the syntax implies.
        self.mlir_version = mlir_version
        # False if the source has a construct that `DEFAULT_VERSION` lacks.
        self.is_default_compatible = True
        # Shared by the verifier, the analysis and the report. See `invalidate_symbol_tables`.
        self.symbol_tables = SymbolTableCollection()

    def invalidate_symbol_tables(self) -> None:
        """Call this after adding, removing or renaming a symbol other than through its table."""
        self.symbol_tables = SymbolTableCollection()

    def clone(self, cloner: OpCloner | None = None) -> Program:
        """Return a deep copy of the IR. Unlike other clones, its ops keep their source ranges.

        Pass a new `cloner` to learn which op of the copy corresponds to each original.
        """
        cloner = cloner or OpCloner({})
        module = cloner.clone_op(self.module)
        for index, op in enumerate(cloner.clones):
            op.source_end_offset = cloner.originals[index].source_end_offset
        program = Program(self.source, module, self.resources, self.op_count, self.mlir_version)
        program.is_default_compatible = self.is_default_compatible
        return program

    def is_empty(self) -> bool:
        """Return whether the program contains no op other than modules."""
        modules = [self.module]
        for parent in modules:
            for block in parent.regions[0].blocks:
                op = block.first
                while op is not None:
                    if op.definition is not self.module.definition:
                        return False
                    modules.append(op)
                    op = op.next
        return True

    def get_resource_data(self, key: str) -> bytes | None:
        """Return the bytes of `dense_resource<key>`, or None if the file omits them."""
        blob = self.resources.get("dialect_resources", {}).get("builtin", {}).get(key)
        # Skip `"0x` and the four bytes that encode the alignment.
        return None if blob is None else bytes.fromhex(blob[11:-1])
