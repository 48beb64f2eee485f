"""The message templates for each cause of a copy, and the formatting of costs."""

from typing import Final, final

from analysis.interface.copy_causes import CopyCause, CopyCode
from analysis.one_shot.alias_info import OperandInfo
from analysis.report.costs.cost_model import Cost
from ir.core.diagnostics import truncate_text
from ir.core.types import DYNAMIC, ShapedType, Type

# The label key of an operand that is out of place because of another op's write.
INDIRECT_WRITE: Final = "indirect-write"
_UNITS: Final[list[str]] = ["kB", "MB", "GB", "TB", "PB"]


@final
class DiagnosticTemplate:
    """The messages for one variant of a cause.

    `reason` ends the headline of one copy, and `plural_reason` that of several. `labels` maps each
    label role to a message. `{}` is replaced by the name of the affected value.
    """

    def __init__(
        self, reason: str, plural_reason: str, labels: dict[str, str], advice: str
    ) -> None:
        self.reason = reason
        self.plural_reason = plural_reason
        self.labels = labels
        self.advice = advice


def _create_copy_template(
    reason: str, label: str, advice: str, plural_reason: str = ""
) -> DiagnosticTemplate:
    return DiagnosticTemplate(
        reason, plural_reason or reason, {"source": label, "yield": label}, advice
    )


_CONFLICT_LABELS: Final[dict[str, str]] = {
    "definition": "{} gets its contents here",
    "write": "writing in place would overwrite {}",
    "read": "this later read needs the original contents",
    INDIRECT_WRITE: "this gets a new buffer, so that the other write cannot reach {}",
    "view": "this view is copied, since in place it would share the buffer of {}",
}
_IDENTITY_ADVICE: Final = (
    "pass a whole tensor instead of a slice, or let signatures take any layout with "
    "`function-boundary-type-conversion=infer-layout-map`"
)
_IN_PLACE_ADVICE: Final = (
    "make one `tensor.empty` of the result's size, compute {part} in an `extract_slice` of it, "
    "and `insert_slice` it back at the same offsets"
)

SHARED_DESTINATION: Final[DiagnosticTemplate] = DiagnosticTemplate(
    "because {} is also the destination of another op",
    "because they share their destinations with other ops",
    _CONFLICT_LABELS | {"read": "this op starts from the original contents too"},
    "give each op a destination of its own, after the last CSE, which would merge them again",
)
NEXT_ITERATION: Final[DiagnosticTemplate] = DiagnosticTemplate(
    "to keep {} intact for the next iteration",
    "to keep tensors from outside a loop intact for its next iteration",
    _CONFLICT_LABELS | {"read": "the next iteration needs the original contents here"},
    "make the tensor inside the loop, or carry it in `iter_args` if its updates should add up",
)
SAME_OP: Final[DiagnosticTemplate] = DiagnosticTemplate(
    "because it reads {} while it writes to the same buffer",
    "because each reads a buffer while it writes to it",
    _CONFLICT_LABELS | {"read": "the same op needs the original contents here"},
    "give the op a destination that is none of its inputs",
)
DESTINATION_IN_USE: Final[DiagnosticTemplate] = DiagnosticTemplate(
    "to keep {} intact",
    "because other tensors need the buffers of their destinations",
    _CONFLICT_LABELS,
    "nothing is copied; to allocate less, choose a destination that is no longer read",
)
TEMPLATES: Final[dict[str, DiagnosticTemplate]] = {
    CopyCode.READ_AFTER_WRITE: DiagnosticTemplate(
        "to keep {} intact",
        "to keep tensors intact that are read later",
        _CONFLICT_LABELS,
        "read the old value before the write, or read the updated value instead",
    ),
    CopyCode.READ_ONLY: DiagnosticTemplate(
        "because {} is read-only",
        "because their destinations are read-only",
        _CONFLICT_LABELS | {"definition": "the buffer of {} must not be written"},
        "write into a tensor made in this function, or mark the buffer writable if its owner "
        "does not need the contents afterwards",
    ),
    CopyCode.PARALLEL_REGION: DiagnosticTemplate(
        "so that each thread has its own {}",
        "so that each thread has a buffer of its own",
        _CONFLICT_LABELS
        | {
            "definition": "all threads share {}",
            "write": "in place, every thread would write to {}",
            "read": "the contents are read here",
        },
        "make the tensor inside the parallel region, or write to a slice of a `shared_outs`",
    ),
    CopyCode.GLOBAL_OVERWRITTEN: DiagnosticTemplate(
        "to keep {} intact when its global changes",
        "to keep loaded tensors intact when their globals change",
        {"definition": "{} is the global's own buffer", "write": "this changes the global"},
        "finish reading the loaded tensor before the global is stored to",
    ),
    CopyCode.COPY_BEFORE_WRITE: DiagnosticTemplate(
        "because the analysis is off",
        "because the analysis is off",
        {"write": "every written operand gets a new buffer", "view": "this gets a new buffer"},
        "turn off `copy-before-write`, and take the function out of `no-analysis-func-filter`",
    ),
    CopyCode.LOOP_YIELD: _create_copy_template(
        "to carry a buffer of its own into the next iteration",
        "this is not, or not only, the buffer that the iteration was given in this position",
        "compute the yielded value in the loop's own argument, with that as the destination",
    ),
    CopyCode.SHARED_RESULT: _create_copy_template(
        "so that callers get a buffer of their own",
        "this is a constant, or shares its buffer with another result",
        "callers know nothing of a recursive function: return each tensor once, and no constant",
    ),
    CopyCode.CALL_LAYOUT: _create_copy_template(
        "to give the callee the layout that it takes",
        "this buffer's layout may differ from the parameter's",
        _IDENTITY_ADVICE,
    ),
    CopyCode.RETURN_LAYOUT: _create_copy_template(
        "to give the result the layout of the signature",
        "this buffer's layout may differ from the result's",
        _IDENTITY_ADVICE.replace("pass", "return"),
    ),
    CopyCode.BUFFER_LAYOUT: _create_copy_template(
        "to change a buffer's layout or memory space",
        "this buffer cannot be cast to the type that is needed here",
        "ask for a type with dynamic strides and offset, in the buffer's own memory space",
    ),
    CopyCode.STRIDED_RESHAPE: _create_copy_template(
        "because a non-contiguous buffer cannot be reshaped",
        "this buffer is not known to be contiguous",
        "reshape before slicing; for an argument, promise a contiguous buffer with "
        "`function-boundary-type-conversion=identity-layout-map`",
    ),
    CopyCode.INSERT_SLICE: _create_copy_template(
        "into a slice of the destination",
        "this is computed in another buffer, then copied in",
        "compute the source in an `extract_slice` of the destination, with the same offsets, "
        "sizes and strides",
        "into slices of their destinations",
    ),
    CopyCode.CONCAT: _create_copy_template(
        "into the joined tensor",
        "each part is computed in another buffer, then copied in",
        _IN_PLACE_ADVICE.replace("{part}", "each part"),
        "into joined tensors",
    ),
    CopyCode.PAD: _create_copy_template(
        "into the padded tensor",
        "this is computed in another buffer, then copied into the interior",
        _IN_PLACE_ADVICE.replace("{part}", "the source").replace("make one", "fill one"),
        "into padded tensors",
    ),
    CopyCode.GLOBAL_STORE: _create_copy_template(
        "into a global",
        "this is computed in another buffer, then copied in",
        "store less often, or keep the state in a writable argument instead of a global",
    ),
    CopyCode.EXPLICIT_COPY: _create_copy_template(
        "because the program asks for a copy",
        "this is the source of the copy",
        "compute the source in the destination itself, or drop the copy",
    ),
    CopyCode.OUT_PARAM: _create_copy_template(
        "into the caller's buffer",
        "this is not a new buffer that the out-parameter could replace",
        "return a tensor of static size that is made in this function, and only once",
    ),
    CopyCode.OWNERSHIP: _create_copy_template(
        "so that the result is a buffer that its receiver may free",
        "this buffer may have another owner",
        "do not return arguments or constants, or use `optimize`, which avoids the copy, and "
        "which mlir-opt does not have",
    ),
}


def select_template(
    cause: CopyCause, operand: OperandInfo | None, is_copy: bool
) -> DiagnosticTemplate:
    """Return the template for `cause`. `access` is its out-of-place operand, if it has one."""
    out_of_place_reason = None if operand is None else operand.out_of_place_reason
    read = None if out_of_place_reason is None else out_of_place_reason.read
    if (
        operand is None
        or out_of_place_reason is None
        or read is None
        or cause.code != CopyCode.READ_AFTER_WRITE
    ):
        return TEMPLATES[cause.code]
    write = out_of_place_reason.write
    if write is operand and read is not write and read.op is write.op:
        return SAME_OP
    if not is_copy:
        return DESTINATION_IN_USE
    if read is write or (
        read.scope.repetitive_region is not None
        and 0 <= read.op.source_end_offset <= write.op.source_offset
    ):
        return NEXT_ITERATION
    if read.tensor is operand.tensor and operand.writes and read.writes:
        return SHARED_DESTINATION
    return TEMPLATES[cause.code]


def format_count(number: int, noun: str) -> str:
    """Return `number` with the singular or plural of `noun`, as in `2 copies`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun[:-1]}ies" if noun.endswith("py") else f"{number} {noun}s"


def format_bytes(number: int) -> str:
    """Format a byte count: exactly below 100,000, and otherwise as in `1.5 MB`."""
    if number < 100_000 or number >= 10**18:
        return "1 byte" if number == 1 else f"{number} bytes"
    unit, scale = 0, 1000
    while unit + 1 < len(_UNITS) and number * 20 >= 19_999 * scale:
        unit, scale = unit + 1, scale * 1000
    tenths = (number * 10 + scale // 2) // scale
    return f"{tenths // 10}.{tenths % 10} {_UNITS[unit]}"


def format_total(known_bytes: int, is_lower_bound: bool) -> str:
    """Format `known_bytes`, which excludes dynamic sizes if `is_lower_bound`."""
    if not is_lower_bound:
        return format_bytes(known_bytes)
    return f"at least {format_bytes(known_bytes)}" if known_bytes else "dynamic size"


def format_cost(cost: Cost, assumed: int = 0) -> str:
    size = cost.evaluate(assumed)
    return f"{truncate_text(cost.format_formula())} bytes" if size is None else format_bytes(size)


def format_shape_and_element(type: Type) -> str:
    """Format the shape and element type of `type`, as in `1024 x f32`."""
    if not isinstance(type, ShapedType):
        return truncate_text(type.text)
    sizes = (
        ["?" if size == DYNAMIC else str(size) for size in type.shape] if type.has_rank else ["*"]
    )
    return truncate_text(" x ".join([*sizes, type.element_type.text]))
