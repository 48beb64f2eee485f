"""`OneShotAnalysisState`: the results of the analysis, which models and later passes query."""

from typing import final

from analysis.interface.bufferizable_op_interface import (
    UNKNOWN_OP_MODEL,
    BufferizableOpInterface,
    has_tensor_semantics,
)
from analysis.interface.context import PassContext
from analysis.interface.copy_causes import MiscompileWarning
from analysis.interface.options import BufferizationOptions
from analysis.interface.soundness_fixes import SoundnessFixes, WarningCode, is_fixed_in_version
from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from analysis.one_shot.model_registry import ModelRegistry
from analysis.one_shot.summary import FunctionSummary
from ir.analysis.call_graph import CallGraph
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.core.numbering import OpNumbering
from ir.core.operation import Block, Operation, OpOperand, Value
from ir.core.side_tables import SideTable
from ir.core.symbols import SymbolTableCollection
from ir.core.traits import UNREGISTERED
from ir.dialects.common.functions import get_function_type


@final
class AnalysisUnit:
    """A function, or another top-level op, that is analyzed and rewritten as a whole."""

    def __init__(self, op: Operation, is_analyzed: bool, copy_before_write: bool) -> None:
        self.op = op
        self.is_analyzed = is_analyzed  # If false, the conflict analysis skips this unit.
        self.copy_before_write = copy_before_write
        self.ops: list[Operation] = []  # The ops with tensor semantics, in post-order.
        self.tensors: list[TensorInfo] = []
        self.operands: list[OperandInfo] = []
        self.numbering: OpNumbering | None = None  # None if `op` has no region.
        self.has_branches = False
        self.has_unbufferizable_ops = False  # Whether an op will stay on tensors.
        # Whether a write that must be in place gets a copy, instead of an error, on a conflict.
        self.may_copy_required_writes = False
        # Subsets of the lists above, which save later steps a full scan.
        self.must_be_in_place: list[OperandInfo] = []
        self.aliasing_results: list[TensorInfo] = []
        self.multi_result_ops: list[Operation] = []
        self.region_ops: list[Operation] = []


@final
class OneShotAnalysisState:
    """The alias graph, the in-place decisions and the function summaries of one module."""

    def __init__(
        self, context: PassContext, options: BufferizationOptions, soundness_fixes: SoundnessFixes
    ) -> None:
        self.context = context
        self.options = options
        self.soundness_fixes = soundness_fixes
        self.optimize: bool = options.optimize
        self.symbols = SymbolTableCollection(context.program.symbol_tables)
        self.models = ModelRegistry(context, options)
        self.modules: list[Operation] = []  # The modules whose functions are units.
        self.units: list[AnalysisUnit] = []  # Callees first.
        self.tensor_infos: SideTable[Value, TensorInfo] = SideTable()
        self.operand_infos: SideTable[OpOperand, OperandInfo] = SideTable()
        self.operands_by_id: list[OperandInfo] = []
        self.scalar_blocks: set[Block] = set()  # Blocks with nothing to analyze or to rewrite.
        # Whether the units so far have these, without which some conflicts cannot occur.
        self.has_parallel_regions = False
        self.has_unordered_views = False
        self.out_of_place_operands: list[OperandInfo] = []  # In the order of the decisions.
        self.summaries: dict[Operation, FunctionSummary] = {}  # Modified only by `set_summary`.
        # The latest result of `get_callee_summary`, which each hook of a call's model asks for.
        self._latest_call: Operation | None = None
        self._latest_summary: FunctionSummary | None = None
        self.call_graph = CallGraph(context.program.module, context.program.symbol_tables)
        self.callees = self.call_graph.callees  # By call.
        self.unanalyzed_functions: set[Operation] = set()
        self._keeps_signature: dict[Operation, bool] = {}
        self.warnings: list[MiscompileWarning] = []
        # This serves the proofs that MLIR does not attempt.
        self.linear_exprs = LinearExprAnalysis(traces_all_sizes=True)
        context.cycle_breakers.append(self._break_cycles)

    def _break_cycles(self) -> None:
        self.tensor_infos.clear()
        self.operand_infos.clear()
        self.operands_by_id.clear()
        while self.units:
            unit = self.units.pop()
            while unit.operands:
                unit.operands.pop().break_cycles()
            while unit.tensors:
                unit.tensors.pop().break_cycles()

    def get_model(self, op: Operation) -> BufferizableOpInterface:
        """Return the model of `op`, or `UNKNOWN_OP_MODEL` if `op` stays on tensors."""
        model = self.models.get_model(op.definition)
        if op.successors and not model.is_known and self._is_retyped_branch(op):
            return self.models.get_unfiltered_model(op.definition)
        return model if model.applies_to(op, self) else UNKNOWN_OP_MODEL

    def _is_retyped_branch(self, op: Operation) -> bool:
        """Return whether the parent of the filtered branch `op` bufferizes its operands."""
        if not has_tensor_semantics(op) or not self.get_model(op.parent_block.owner).is_known:
            return False
        return self.apply_soundness_fix(WarningCode.FILTERED_BRANCH, sound=True, mlir=False)

    def is_filtered_function(self, op: Operation) -> bool:
        """Return whether the unit `op` is a function that the dialect filter excludes.

        MLIR 22 bufferizes the body of such a function without analyzing it: every operand is out
        of place unless it must be in place.
        """
        return op.definition.function is not None and not self.models.is_op_allowed(op.definition)

    def keeps_tensor_signature(self, function: Operation) -> bool:
        """Return whether an unknown op passes tensors to or from `function` or one of its blocks.

        Such an op cannot be updated, so `function` and its calls and returns stay on tensors.
        """
        if not self.call_graph.has_unregistered_ops:
            return False
        keeps_signature = self._keeps_signature.get(function)
        if keeps_signature is None:
            keeps_signature = self._keeps_signature[function] = (
                function in self.call_graph.unknown_tensor_callees
                or _has_unknown_tensor_terminator(function)
            )
        return keeps_signature

    def is_called(self, function: Operation) -> bool:
        return len(self.call_graph.get_calls_to(function)) > 0

    def discard_units(self, start: int) -> None:
        """Discard `units[start:]` and their decisions, so that they can be analyzed again."""
        for unit in reversed(self.units[start:]):
            for tensor in unit.tensors:
                self.tensor_infos[tensor.value] = None
            del self.operands_by_id[len(self.operands_by_id) - len(unit.operands) :]
        while self.out_of_place_operands and self.out_of_place_operands[-1].id >= len(
            self.operands_by_id
        ):
            self.out_of_place_operands.pop()
        del self.units[start:]

    def apply_soundness_fix(self, code: WarningCode, *, sound: bool, mlir: bool) -> bool:
        """Return the answer `sound`, or MLIR's answer `mlir` if the fix `code` is disabled.

        If the answers differ, this records `code`, so that `find_miscompile_warnings` analyzes the
        module again without that fix. The program's release of MLIR may have the fix too.
        """
        if sound == mlir or is_fixed_in_version(code, self.context.program.mlir_version):
            return sound
        return self.soundness_fixes.select_answer(code, sound, mlir)

    def is_read(self, value: Value) -> bool:
        """Return whether `value` or a view of it is read, once all their uses are visited."""
        return self.tensor_infos[value].is_read

    def is_written(self, value: Value) -> bool:
        """Return whether `value` or a view of it is written, once all their uses are visited."""
        return value.type.is_tensor and self.tensor_infos[value].is_written

    def find_tensor_info(self, use: OpOperand) -> TensorInfo | None:
        """Return the tensor of `use` during copy insertion.

        Return None if `use` is not a tensor or has its own copy. If a view was copied for all of
        its users, return the original view.
        """
        info = self.tensor_infos.get(use.value)
        if info is None and (access := self.operand_infos.get(use)) is not None and access.in_place:
            return access.tensor
        return info

    def are_equivalent_bufferized_values(self, first: Value, second: Value) -> bool:
        """Return whether `first` and `second` are known to have the same buffer.

        Until the decisions of its unit are complete, a value is equivalent only to itself.
        """
        first_info, other = self.tensor_infos.get(first), self.tensor_infos.get(second)
        if first_info is None or other is None:
            return first is second
        return first_info.get_equivalence_leader() is other.get_equivalence_leader()

    def get_callee_summary(self, call: Operation) -> FunctionSummary | None:
        """Return the summary of the callee of `call`, or None if it is recursive or unanalyzed."""
        if call is not self._latest_call:
            self._latest_call, self._latest_summary = call, self.summaries.get(self.callees[call])
        return self._latest_summary

    def set_summary(self, function: Operation, summary: FunctionSummary | None) -> None:
        """Set the summary of `function`, or remove it if `summary` is None."""
        self._latest_call = None
        if summary is None:
            del self.summaries[function]
        else:
            self.summaries[function] = summary


def _has_unknown_tensor_terminator(function: Operation) -> bool:
    """Return whether an unregistered op may return a tensor from `function`, or branch with one."""
    for block in function.regions[0].blocks:
        terminator = block.terminator
        if terminator.definition.has_any_trait(UNREGISTERED):
            types = [value.type for target in terminator.successors for value in target.arguments]
            if not terminator.successors:
                types += get_function_type(function).results
            if any(type.is_tensor for type in types):
                return True
    return False
