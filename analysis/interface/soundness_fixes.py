"""The cases in which MLIR is unsound and oneshot decides differently, and their warnings."""

from enum import StrEnum
from typing import Final, final


class WarningCode(StrEnum):
    """The public code of a warning, which also identifies the soundness fix that causes it."""

    REPEATED_BODY = "repeated-body"
    BRANCH_LOOP = "write-in-branch-loop"
    LATER_BLOCK = "write-in-later-block"
    UNORDERED_REGION = "unordered-region"
    PARTIAL_PARALLEL_INSERT = "partial-parallel-insert"
    MOVING_SLICE = "moving-slice"
    REVERSED_SLICE = "reversed-slice"
    ZERO_STRIDE = "zero-stride"
    BUFFER_OUTLIVES_TENSOR = "buffer-outlives-tensor"
    UNRANKED_RESHAPE = "unranked-reshape"
    FILTERED_BRANCH = "filtered-branch"
    FILTERED_FORALL = "filtered-forall"
    FILTERED_FUNCTION = "filtered-function"
    SHIFTED_ELEMENTWISE = "shifted-elementwise"
    SHARED_SCRATCH = "shared-scratch"
    SWITCH_ALIAS = "switch-alias"
    PARTIAL_WRITE = "partial-write"
    ALIASED_RESULTS = "aliased-results"
    READ_ONLY_RESULT = "read-only-result"
    CALL_RESULT = "call-result"
    GLOBAL_STORE = "global-store-operand"
    GLOBAL_LOAD = "global-load-outlives-store"
    SHARED_YIELD = "shared-yield"
    STRIDED_CAST = "non-contiguous-cast"
    MUTABLE_CONSTANT = "constant-in-mutable-global"
    NESTED_MODULE = "nested-module"
    FALSE_ACCESS = "false-access-attribute"
    PAD_INTERIOR = "pad-body-on-interior"
    DESTINATION_IN_PLACE = "destination-built-in-place"
    UNGUARDED_SLICE = "unguarded-slice"
    # Warnings that do not assert a fault of MLIR.
    UNMODELED_OP = "unmodeled-op"
    DATA_RACE = "data-race"


# The first release in which each fault is taken to be fixed. The tests run every warning's example
# through LLVM 24, which also stands for 23. The faults of `ml_program` are assumed to remain, since
# no packaged build of LLVM 24 bufferizes that dialect.
FIXED_IN_VERSION: Final[dict[WarningCode, int]] = {
    WarningCode.BRANCH_LOOP: 23,
    WarningCode.LATER_BLOCK: 23,
    WarningCode.SWITCH_ALIAS: 23,
    WarningCode.STRIDED_CAST: 23,
}

# Each description completes the message "MLIR 22 can miscompile this: ".
MISCOMPILE_DESCRIPTIONS: Final[dict[WarningCode, str]] = {
    WarningCode.REPEATED_BODY: (
        "it assumes that this region executes once, so a write reaches the next iteration"
    ),
    WarningCode.BRANCH_LOOP: "it does not detect that this nested write is in a cycle of blocks",
    WarningCode.LATER_BLOCK: (
        "it lets a write in another block overwrite a block argument that is still read"
    ),
    WarningCode.UNORDERED_REGION: "it assumes that every read in this region precedes every write",
    WarningCode.PARTIAL_PARALLEL_INSERT: (
        "it lets this write modify elements of a shared output that no insertion replaces"
    ),
    WarningCode.MOVING_SLICE: "it treats the slices of different iterations as the same slice",
    WarningCode.REVERSED_SLICE: (
        "it copies a view onto its own buffer although that may reorder or shift its elements"
    ),
    WarningCode.ZERO_STRIDE: (
        "it writes in place to a view whose stride may be 0, so that its elements overlap"
    ),
    WarningCode.BUFFER_OUTLIVES_TENSOR: (
        "it lets a write to this tensor or to its `to_buffer` result modify the other"
    ),
    WarningCode.UNRANKED_RESHAPE: (
        "it reshapes an unranked buffer although it may not be contiguous"
    ),
    WarningCode.FILTERED_BRANCH: (
        "it passes a buffer along a `cf.switch` or a filtered branch without analysis"
    ),
    WarningCode.FILTERED_FORALL: (
        "it removes this insertion from a loop that `dialect-filter` keeps on tensors"
    ),
    WarningCode.FILTERED_FUNCTION: (
        "it skips the analysis if `dialect-filter` excludes the function, and writes in place "
        "although the destination is read-only or still read"
    ),
    WarningCode.SHIFTED_ELEMENTWISE: (
        "it bufferizes this op in place although its input may be a shifted view"
    ),
    WarningCode.SHARED_SCRATCH: (
        "it assigns one buffer to two tensors that are both live in a loop or a callee"
    ),
    WarningCode.SWITCH_ALIAS: (
        "it ignores that the result of `scf.index_switch` aliases the yielded buffers"
    ),
    WarningCode.PARTIAL_WRITE: (
        "it treats this write as a full overwrite, and does not copy the original contents"
    ),
    WarningCode.ALIASED_RESULTS: "it ignores that two results of a call can be the same buffer",
    WarningCode.READ_ONLY_RESULT: "it writes into a constant or a global that a call returns",
    WarningCode.CALL_RESULT: "it treats the result of a call as equivalent to one of its operands",
    WarningCode.GLOBAL_STORE: "it does not copy the contents of the tensor that is stored",
    WarningCode.GLOBAL_LOAD: "it lets a later store modify the tensor that was loaded",
    WarningCode.SHARED_YIELD: (
        "it lets a loop-carried tensor share its buffer with another live tensor"
    ),
    WarningCode.STRIDED_CAST: (
        "it casts a view to an identity layout although it may not be contiguous"
    ),
    WarningCode.MUTABLE_CONSTANT: "it stores this constant in a global that the program can modify",
    WarningCode.NESTED_MODULE: "it inserts no copies inside a nested module",
    WarningCode.FALSE_ACCESS: (
        "it trusts a `bufferization.access` or `read_only` attribute that the body contradicts"
    ),
    WarningCode.PAD_INTERIOR: (
        "it also executes this body for the source's elements, where the body may be invalid"
    ),
    WarningCode.DESTINATION_IN_PLACE: (
        "its `--eliminate-empty-tensors` computes this value in the destination, which then changes"
        " too early, too often or on a path that does not write it"
    ),
    WarningCode.UNGUARDED_SLICE: (
        "its `--eliminate-empty-tensors` uses the destination on a path where this value may not "
        "fit in it"
    ),
}


def is_fixed_in_version(code: WarningCode, mlir_version: int) -> bool:
    """Return whether the release `mlir_version` no longer has the fault `code`."""
    return code in FIXED_IN_VERSION and mlir_version >= FIXED_IN_VERSION[code]


def get_warning_message(code: str, mlir_version: int) -> str:
    """Return the headline of the warning `code`, for a user of the release `mlir_version`."""
    if code == WarningCode.DATA_RACE:
        return "this program races: another thread inserts into the elements that are accessed here"
    if code == WarningCode.UNMODELED_OP:
        return (
            f"MLIR {mlir_version} may miscompile this, but that is a guess about an op with no "
            "model: its result may be read-only, its region may repeat, or it may call a function"
        )
    description = MISCOMPILE_DESCRIPTIONS[WarningCode(code)]
    return f"MLIR {mlir_version} can miscompile this: {description}"


def get_warning_note(code: str) -> str:
    """Return the note that says what the warning `code` implies for the output of oneshot."""
    if code == WarningCode.DATA_RACE:
        return "the result depends on the order of the threads, with oneshot and with mlir-opt"
    if code == WarningCode.UNMODELED_OP:
        return "oneshot assumes the worst case, and mlir-opt does not; `models` can declare the op"
    return "oneshot's output is correct, and differs from mlir-opt's here"


@final
class SoundnessFixes:
    """Selects between the sound rule and MLIR's, and records the fixes that were relevant.

    An analysis follows MLIR for each of `disabled_codes`. Comparing its decisions with those of the
    default analysis yields the warnings. `applied_codes` limits that comparison to the fixes that
    can have changed a decision.
    """

    def __init__(self, disabled_codes: frozenset[WarningCode] = frozenset()) -> None:
        self.disabled_codes = disabled_codes
        self.applied_codes: set[WarningCode] = set()
        self.skipped_codes: set[WarningCode] = set()  # The disabled fixes that would have applied.

    def select_answer(self, code: WarningCode, sound: bool, mlir: bool) -> bool:
        """Record that the answers differ, and return `mlir` if `code` is disabled, else `sound`."""
        if code in self.disabled_codes:
            self.skipped_codes.add(code)
            return mlir
        self.applied_codes.add(code)
        return sound
