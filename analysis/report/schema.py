"""The type of the report: plain dicts at run time, checked by mypy, and the source of OpenAPI.

pydantic reads the annotations at run time, and mypyc erases them, so this module is not compiled.
The compiler imports it only under `TYPE_CHECKING`, to keep start-up fast.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NotRequired, TypedDict


class Doc:
    """The description of a field. pydantic finds the hook by name, so it need not be imported."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __get_pydantic_json_schema__(
        self, core_schema: object, handler: Callable[[object], dict[str, Any]]
    ) -> dict[str, Any]:
        return handler(core_schema) | {"description": self.text}


LabelRole = Literal["definition", "write", "read", "view", "source", "yield"]
SnapshotStatus = Literal["tensors", "buffers", "not-linalg", "lowered", "invalid"]
AccessKind = Literal["none", "read", "write", "read-write"]


class Position(TypedDict):
    line: Annotated[int, Doc("The 1-based line in the program's text.")]
    column: Annotated[int, Doc("The 1-based column, in characters.")]


class Span(Position):
    length: Annotated[int, Doc("In characters. A span is always within one line.")]


class Origin(TypedDict):
    """A file position in an op's `loc(...)`, such as a line of a JAX or PyTorch model."""

    file: str
    line: int
    column: Annotated[int, Doc("As the front end wrote it. JAX counts from 0.")]
    function: NotRequired[Annotated[str, Doc("The name of the frame, such as `Net.__call__`.")]]


class Attribution(TypedDict):
    origin: Annotated[
        Origin | None,
        Doc("The innermost frame that matches no `library_paths`, or else the innermost frame."),
    ]
    origin_stack: Annotated[list[Origin], Doc("The frames, the innermost first; at most 64.")]
    origin_scope: Annotated[str | None, Doc("The name scope, such as `net/conv2`.")]


class OriginTotal(TypedDict):
    """The copies whose `origin` is on one line."""

    file: str
    line: int
    copies: int
    bytes_copied: Annotated[int, Doc("A lower bound, unless `dynamic_copies` is 0.")]
    dynamic_copies: int


class Label(Span, Attribution):
    role: LabelRole
    value: Annotated[str | None, Doc("The value that the span names; null for an op name.")]
    message: str


class Edit(Position):
    """Replaces a range of the text. The edits of a fix are sorted and do not overlap.

    Positions refer to the original text, without any byte order mark: apply the last edit first.
    """

    end_line: int
    end_column: Annotated[int, Doc("Exclusive.")]
    text: str


class Saving(TypedDict):
    """The decrease of each total in the program's `summary`. A negative value is an increase."""

    copies: int
    bytes_copied: int
    allocations: int
    bytes_allocated: int


class StepSaving(Saving):
    """The decrease of each total that one step of `optimize` achieves."""

    step: str


class Fix(TypedDict):
    """A suggested change. A fix with neither edits nor options is only advice."""

    description: str
    edits: list[Edit]
    options: Annotated[dict[str, Any], Doc("The options to change, with their new values.")]
    mlir_opt_flags: Annotated[
        str | None,
        Doc("The flags that apply `options` in mlir-opt; null if MLIR has no such flags."),
    ]
    safe: Annotated[
        bool,
        Doc(
            "Whether the fix preserves semantics, and analyzing the changed program confirmed a "
            "lower cost. Only `analyze` confirms fixes."
        ),
    ]
    saving: Annotated[Saving | None, Doc("Null unless the changed program was analyzed.")]


class Advice(Fix):
    """A change of options, which applies to the whole program."""

    findings: Annotated[list[int], Doc("The indices of the `findings` whose cost it reduces.")]


class PassAttribution(TypedDict):
    introduced_by: NotRequired[
        Annotated[
            str | None,
            Doc("Only for pass dumps: the pass that added the copy, if known."),
        ]
    ]
    introduced_in: NotRequired[Annotated[int, Doc("An index into `snapshots`.")]]


class BufferCost(Position, Attribution, PassAttribution):
    """A copy, or an allocation that a conflict forces, at the position of its primary label."""

    code: Annotated[str, Doc("The cause. `oneshot explain CODE` prints its documentation.")]
    message: str
    function: str | None
    bytes: Annotated[
        int | None, Doc("The size times `executions`; null if dynamic and `assume_dim` is not set.")
    ]
    formula: Annotated[str | None, Doc("The byte count, if it depends on run-time values.")]
    bytes_by_degree: Annotated[
        list[int] | None,
        Doc(
            "The coefficients of the terms of `formula` with 0, 1, 2... run-time values: "
            "`4096 * (%n + 2)` gives `[8192, 4096]`. Null if `formula` is null."
        ),
    ]
    bytes_per_call: Annotated[int | None, Doc("For one call of `function`; null if dynamic.")]
    executions: Annotated[
        int | None,
        Doc(
            "The product of the trip counts of the enclosing loops and the call count of "
            "`function`, when each entry point is called once; null if dynamic."
        ),
    ]
    op: Annotated[str, Doc("The name of the input op that causes the cost.")]
    buffer_op: Annotated[str, Doc("The op of the buffer IR, such as `memref.copy`.")]
    labels: list[Label]
    finding: Annotated[int, Doc("An index into `findings`.")]
    fixes: Annotated[list[Fix], Doc("The finding's fixes in its costliest entry; otherwise empty.")]


class Finding(Position, Attribution, PassAttribution):
    """The copies, or the forced allocations, of one function that have one cause.

    The position, origin and labels come from the costliest entry. A finding with the code
    `yield-not-equivalent` has no entries: it is a loop that MLIR rejects.
    """

    code: str
    message: str
    function: str | None
    count: Annotated[int, Doc("The length of `copies` or of `allocations`; the other is empty.")]
    bytes: Annotated[int | None, Doc("The bytes copied: 0 for allocations, null if dynamic.")]
    formula: Annotated[str | None, Doc("The bytes copied, if they depend on run-time values.")]
    bytes_allocated: Annotated[int | None, Doc("The total of `allocations`; null if dynamic.")]
    copies: Annotated[list[int], Doc("Indices into the report's `copies`.")]
    allocations: Annotated[list[int], Doc("Indices into the report's `allocations`.")]
    labels: list[Label]
    notes: list[str]
    fixes: Annotated[list[Fix], Doc("Alternatives, the best first.")]


class LayoutFinding(Finding):
    """The transpositions, the broadcasts or the packings of one function.

    `count` is the number of ops, and `bytes` is what they write. `copies` and `allocations` are
    empty.
    """

    bytes_by_degree: Annotated[list[int] | None, Doc("As in an entry of the report's `copies`.")]


type FactorKind = Literal["loop", "integer", "size", "recursion", "replaced"]


class UnknownFactor(Position):
    """An op that gives a copy or a layout change a count or a size with no exact formula."""

    kind: Annotated[
        FactorKind,
        Doc(
            "A loop, an op that computes a bound or a size, an op on a buffer of such a size, or "
            "a recursive call. `replaced` occurs only in `changed_factors`: a dynamic cost of a "
            "program that lacks an unknown factor of the old one."
        ),
    ]
    function: str | None


class MiscompileWarning(Span):
    """A position where MLIR can miscompile the program, and oneshot decides differently."""

    code: str
    message: str
    function: str | None


class Totals(TypedDict):
    copies: Annotated[int, Doc("The number of ops that copy, in any form, except `self_copies`.")]
    self_copies: Annotated[int, Doc("Copies of a view onto itself, which cleanup removes.")]
    dynamic_copies: Annotated[int, Doc("The number of copies whose `bytes` is null.")]
    bytes_copied: Annotated[int, Doc("A lower bound, unless `dynamic_copies` is 0.")]
    bytes_moved: Annotated[
        int, Doc("`bytes_copied`, plus what transpositions and other layout changes write.")
    ]
    has_dynamic_moves: Annotated[bool, Doc("Whether `bytes_moved` is only a lower bound.")]
    allocations: Annotated[int, Doc("The number of ops that allocate heap or stack memory.")]
    dynamic_allocations: Annotated[int, Doc("The number of allocations with a dynamic byte count.")]
    bytes_allocated: Annotated[int, Doc("A lower bound, unless `dynamic_allocations` is 0.")]


class Summary(Totals):
    """The totals of the buffer IR. Byte counts are multiplied by trip counts and call counts."""

    peak_bytes: Annotated[
        int | None, Doc("The peak heap usage of a call of any function; null if dynamic.")
    ]
    stack_bytes: Annotated[
        int | None, Doc("The peak `memref.alloca` usage of any call; null if dynamic.")
    ]


class LeftOnTensors(Position):
    op: str
    function: str | None
    reason: str


class UnknownOp(Position):
    """The ops of one name that have no declaration, at the position of the first.

    The analysis guesses that such an op reads and writes each tensor operand, that its results
    are read-only aliases of them, and that its regions are loops.
    """

    op: str
    count: Annotated[int, Doc("The number of ops with this name.")]
    copies: Annotated[list[int], Doc("The indices of the `copies` that depend on the guess.")]
    allocations: Annotated[list[int], Doc("The same for `allocations`.")]


class UnmeasuredOp(Position):
    """An unknown op on buffers or pointers. It may copy them, and no cost includes that."""

    op: str
    function: str | None
    may_allocate: Annotated[
        bool, Doc("Whether it defines a buffer or a handle, which may be new memory.")
    ]


class LoweringAdvice(Position):
    """A front end's dialect that must be lowered to linalg, at the position of its first op."""

    dialect: str
    command: Annotated[str, Doc("The command that lowers the dialect.")]


class Argument(TypedDict):
    index: int
    name: Annotated[str | None, Doc("Null in an external function.")]
    access: Annotated[
        AccessKind | None,
        Doc(
            "How a call accesses the buffer. Null if the function has no summary, for example "
            "because it is recursive; then assume a read and a write."
        ),
    ]


class EquivalentResult(TypedDict):
    """A result that bufferizes to the same buffer as an argument."""

    result: int
    argument: int


class Buffer(Position):
    """An allocation, at the position of the input op that causes it."""

    bytes: Annotated[int | None, Doc("The size of one allocation; null if dynamic.")]
    freed_after_line: Annotated[int | None, Doc("Null if this function does not free the buffer.")]
    allocated_at_step: Annotated[
        int,
        Doc(
            "Steps number a function's allocations and deallocations in the order of the buffer "
            "IR. Source lines do not give that order, since passes move and clone ops."
        ),
    ]
    freed_at_step: int | None
    arena: NotRequired[
        Annotated[int | None, Doc("With `arena`: an index into `arenas`; null on the heap.")]
    ]
    offset: NotRequired[
        Annotated[
            int | None,
            Doc(
                "With `arena`: the offset in bytes; null on the heap. For a buffer in an arena, "
                "`bytes` is the reserved size, and the steps are its first and last use."
            ),
        ]
    ]
    kind: NotRequired[
        Annotated[
            str,
            Doc(
                "With `arena`: `buffer`; `call`, the arena of a callee; or `threads`, the scratch "
                "buffers of all threads of a parallel loop."
            ),
        ]
    ]
    heap_reason: NotRequired[
        Annotated[str | None, Doc("With `arena`: why the buffer is not in an arena, or null.")]
    ]


class Arena(TypedDict):
    """The buffer that holds a function's planned allocations of one memory space."""

    memory_space: str | None
    bytes: int
    lower_bound_bytes: Annotated[int, Doc("The most bytes that are live at once, with padding.")]
    alignment: int
    is_argument: Annotated[bool, Doc("Whether the caller passes it in, as a leading argument.")]


class LiveBuffer(Position, Attribution):
    """The heap memory of one allocating op, or of one call's result, that is live at a peak."""

    bytes: Annotated[int, Doc("The total of `count` buffers.")]
    count: Annotated[int, Doc("Above 1 if a loop or several calls allocate without freeing.")]
    shape: Annotated[str, Doc("Such as `8 x 64 x f32`.")]


class ResultOwner(TypedDict):
    result: int
    caller_frees: bool
    arguments: Annotated[list[int], Doc("The arguments that the result may alias.")]
    results: Annotated[list[int], Doc("The other results that the result may alias.")]
    elsewhere: Annotated[bool, Doc("Whether the result may alias other memory, such as a global.")]


class FunctionAnalysis(TypedDict):
    name: Annotated[
        str,
        Doc(
            "Unique, and used by every `function` field. In a nested module the name is "
            "qualified, as `a::update`; a duplicate from an unnamed module is `update#2`."
        ),
    ]
    symbol: Annotated[str, Doc("The symbol name in the IR.")]
    line: int
    signature: Annotated[str, Doc("The function type after bufferization.")]
    arguments: Annotated[list[Argument], Doc("The tensor arguments.")]
    equivalent_results: list[EquivalentResult]
    alias_sets: Annotated[
        list[list[list[str]]],
        Doc(
            "Each alias set of two or more values, as a list of equivalence classes. The values "
            "of one class bufferize to the same buffer."
        ),
    ]


class FunctionCosts(TypedDict):
    callees: Annotated[list[str], Doc("The functions with a body that it may call directly.")]
    copies: Annotated[int, Doc("The number of the report's `copies` that a call can reach.")]
    dynamic_copies: Annotated[int, Doc("The number of those copies with a dynamic byte count.")]
    bytes_copied: Annotated[int, Doc("A lower bound, unless `dynamic_copies` is 0.")]
    bytes_moved: Annotated[
        int, Doc("`bytes_copied`, plus what transpositions and other layout changes write.")
    ]
    has_dynamic_moves: Annotated[bool, Doc("Whether `bytes_moved` is only a lower bound.")]
    stack_bytes: Annotated[int | None, Doc("The peak `memref.alloca` usage; null if dynamic.")]


class FunctionMemory(TypedDict):
    peak_bytes: Annotated[
        int | None, Doc("The peak heap usage, including arena arguments; null if dynamic.")
    ]
    peak_buffers: Annotated[list[LiveBuffer], Doc("The 5 largest; empty if the peak is dynamic.")]
    buffers: list[Buffer]
    result_owners: Annotated[list[ResultOwner], Doc("Empty without `deallocate`.")]
    arenas: NotRequired[Annotated[list[Arena], Doc("Only with `arena`.")]]
    arena_bytes: NotRequired[Annotated[int, Doc("The total size of `arenas`.")]]
    arena_lower_bound_bytes: NotRequired[Annotated[int, Doc("The sum of their lower bounds.")]]


class Function(FunctionAnalysis, FunctionCosts, FunctionMemory):
    """A function. Its costs are for one call, and include its callees."""


class Operand(Span):
    """The in-place decision for one tensor operand."""

    value: str | None
    definition: Annotated[int | None, Doc("The index of the operand's value in `values`.")]
    op: str
    in_place: bool
    code: Annotated[str | None, Doc("The cause, if the operand is out of place.")]
    reason: str


class TensorValue(Span):
    """A tensor value, at the position of its definition."""

    name: str
    function: str | None
    op: Annotated[str | None, Doc("The defining op; null for a block argument.")]
    alias_set: Annotated[int, Doc("Values with the same id may share memory.")]
    equivalence_class: Annotated[int, Doc("Values with the same id bufferize to the same buffer.")]
    buffer_type: Annotated[str | None, Doc("Null if the value was not bufferized.")]
    rule: Annotated[str, Doc("How the buffer type follows from `sources`.")]
    sources: Annotated[list[int], Doc("The indices of the `values` that determine `buffer_type`.")]
    parent: Annotated[
        int | None,
        Doc(
            "The index of the value whose `get_buffer_type` requested this buffer type. Following "
            "these links gives the invocation stack."
        ),
    ]


class SymbolTableCache(TypedDict):
    hits: int
    misses: int


class RewriteError(Position):
    message: str


class CopyTotals(TypedDict):
    copies: int
    dynamic_copies: int
    bytes_copied: Annotated[int, Doc("A lower bound, unless `dynamic_copies` is 0.")]


Snapshot = TypedDict(  # The class syntax cannot declare the key `pass`.
    "Snapshot",
    {
        "pass": Annotated[str, Doc("The pass in the dump's header, such as `cse`.")],
        "when": Literal["before", "after"],
        "line": Annotated[int, Doc("The line of the header.")],
        "end_line": int,
        "symbol": Annotated[str | None, Doc("Null for a dump of the whole program.")],
        "status": SnapshotStatus,
        "message": Annotated[str | None, Doc("Why `summary` is null.")],
        "summary": Annotated[Summary | None, Doc("Of the whole program at this point.")],
        "has_failed": Annotated[bool, Doc("Whether the header says that the pass failed.")],
        "has_guesses": Annotated[bool, Doc("Whether a copy depends on an unknown op.")],
        "is_batched": Annotated[
            bool, Doc("Whether `summary` also includes the same pass's dumps of other functions.")
        ],
        "is_changed": Annotated[bool, Doc("Whether the text differs from the previous dump's.")],
        "is_reported": Annotated[bool, Doc("Whether the rest of the report is on this state.")],
        "changed_by": Annotated[str | None, Doc("The pass that made the change, if known.")],
        "added": CopyTotals,
        "removed": CopyTotals,
    },
)


class Report(TypedDict):
    summary: Summary
    left_on_tensors: list[LeftOnTensors]
    unknown_ops: Annotated[list[UnknownOp], Doc("Those that use tensors or affect a cost.")]
    unmeasured_ops: list[UnmeasuredOp]
    lowering_advice: list[LoweringAdvice]
    functions: list[Function]
    copies: Annotated[list[BufferCost], Doc("One entry for each of `summary.copies`.")]
    allocations: Annotated[
        list[BufferCost], Doc("Allocations that conflicts force without a copy.")
    ]
    findings: Annotated[list[Finding], Doc("In descending order of bytes copied, then allocated.")]
    advice: Annotated[list[Advice], Doc("Each fix that changes options, once; MLIR's first.")]
    peak_buffers: Annotated[list[LiveBuffer], Doc("Those of the function with the highest peak.")]
    origins: Annotated[list[OriginTotal], Doc("The copies by source line, the costliest first.")]
    layout_findings: Annotated[list[LayoutFinding], Doc("In descending order of bytes written.")]
    unknown_factors: Annotated[list[UnknownFactor], Doc("In source order.")]
    warnings: list[MiscompileWarning]
    mlir_opt_flags: Annotated[str, Doc("The flags that run mlir-opt with the same options.")]
    rewrite_error: NotRequired[
        Annotated[
            RewriteError,
            Doc(
                "Only from `analyze`, if the analysis succeeds but the rewrite fails. The costs "
                "then cover only the out-of-place decisions."
            ),
        ]
    ]
    savings: NotRequired[
        Annotated[
            list[StepSaving],
            Doc(
                "Only in the full report, with `optimize`. The rows sum to the difference from "
                "the default."
            ),
        ]
    ]
    snapshots: NotRequired[
        Annotated[
            list[Snapshot],
            Doc("Only for a file of pass dumps. The option `snapshot` selects one, from 1."),
        ]
    ]
    operands: NotRequired[Annotated[list[Operand], Doc("Only in the full report.")]]
    values: NotRequired[Annotated[list[TensorValue], Doc("Only in the full report.")]]
    symbol_table_cache: NotRequired[Annotated[SymbolTableCache, Doc("Only in the full report.")]]


class ResizedFinding(Finding):
    old_bytes: Annotated[int | None, Doc("`bytes` in the old program.")]
    old_formula: str | None
    old_line: int
    old_column: int


type Regression = Literal["copies", "bytes_copied", "bytes_moved", "warnings"]


class Diff(TypedDict):
    """The difference between two programs. Each finding is one copy, and the costliest is first."""

    regressed: Annotated[bool, Doc("Whether `regressions` is not empty.")]
    regressions: Annotated[list[Regression], Doc("What the new program has more of.")]
    added: Annotated[list[Finding], Doc("With positions in the new program.")]
    removed: Annotated[list[Finding], Doc("With positions in the old program.")]
    changed: Annotated[list[ResizedFinding], Doc("The copies whose byte count differs.")]
    grown_layout_findings: Annotated[
        list[LayoutFinding], Doc("The new program's `layout_findings` that write more bytes.")
    ]
    added_warnings: Annotated[
        list[MiscompileWarning],
        Doc("The new program's `warnings` whose code occurs more often in their function."),
    ]
    changed_factors: Annotated[
        list[UnknownFactor],
        Doc(
            "The new program's `unknown_factors` that other code determines than in the old "
            "one. If there are any, the new program may be worse although `regressed` is false."
        ),
    ]
    added_unmeasured_ops: Annotated[
        list[UnmeasuredOp],
        Doc(
            "The new program's `unmeasured_ops` that are added, or have other types or execution "
            "counts. If there are any, the new program may be worse although `regressed` is false."
        ),
    ]
    old_summary: Summary
    new_summary: Summary
