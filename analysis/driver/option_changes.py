"""The changes of options that the search for fixes tries."""

from typing import Any, final

from analysis.interface.copy_causes import CopyCode
from analysis.interface.options import (
    IDENTITY_LAYOUT,
    INFER_LAYOUT,
    BufferizationOptions,
    inserts_deallocations,
)


@final
class OptionChange:
    """New option values, and the `codes` of the copies that they may remove; empty means any."""

    def __init__(
        self,
        changes: dict[str, Any],
        description: str,
        codes: list[CopyCode],
        preserves_semantics: bool,
    ) -> None:
        self.changes = changes
        self.description = description
        self.codes = codes
        self.preserves_semantics = preserves_semantics

    def apply_to(self, options: BufferizationOptions) -> BufferizationOptions:
        return options._replace(**self.changes)


def get_option_changes(options: BufferizationOptions) -> list[OptionChange]:
    """Return the changes that differ from `options`, the most promising first."""
    boundary = "function_boundary_type_conversion"
    candidates = [
        OptionChange(
            {"optimize": True},
            "use `optimize`, which mlir-opt does not have",
            [],
            not inserts_deallocations(options),  # The combination changes the ownership of results.
        ),
        OptionChange(
            {"no_analysis_func_filter": ()},
            "analyze every function",
            [CopyCode.COPY_BEFORE_WRITE],
            True,
        ),
        OptionChange(
            {"eliminate_empty_tensors": True},
            "use `eliminate-empty-tensors`, which computes the source where it is inserted",
            [CopyCode.INSERT_SLICE, CopyCode.EXPLICIT_COPY],
            True,
        ),
        OptionChange(
            {"generalize_pad": True, "eliminate_empty_tensors": True},
            "use `eliminate-empty-tensors` after `generalize-pad`, which mlir-opt does not have",
            [CopyCode.PAD],
            True,
        ),
        OptionChange(
            {boundary: INFER_LAYOUT},
            f"use `function-boundary-type-conversion={INFER_LAYOUT}`, which changes signatures",
            [CopyCode.CALL_LAYOUT, CopyCode.RETURN_LAYOUT],
            False,
        ),
        OptionChange(
            {boundary: IDENTITY_LAYOUT},
            f"use `function-boundary-type-conversion={IDENTITY_LAYOUT}`, if callers pass "
            "contiguous buffers",
            [CopyCode.STRIDED_RESHAPE, CopyCode.BUFFER_LAYOUT],
            False,
        ),
    ]
    for heuristic in ["bottom-up", "top-down", "bottom-up-from-terminators"]:
        codes = [CopyCode.READ_AFTER_WRITE, CopyCode.READ_ONLY, CopyCode.INSERT_SLICE]
        description = f"use `analysis-heuristic={heuristic}`, which decides in another order"
        candidates.append(OptionChange({"analysis_heuristic": heuristic}, description, codes, True))
    return [
        option_change for option_change in candidates if option_change.apply_to(options) != options
    ]
