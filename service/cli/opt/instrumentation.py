"""The IR dumps of `--mlir-print-ir-*` and the report of `--mlir-timing`, on standard error."""

import sys
from time import perf_counter

from analysis.driver.pass_manager import Pass
from analysis.driver.pass_registry import PASS_NAMES, get_mlir_class_name, is_function_pass
from analysis.interface.context import PassContext
from ir.core.operation import Operation
from service.cli.opt.printing import format_op


class IRPrinter:
    """Prints the op that a pass runs on: each function for a function pass, else the module."""

    def __init__(self, flags: dict[str, str]) -> None:
        self._flags = flags
        self._active_passes: list[Pass] = []  # Adaptors, and then the running pass.
        self._context: PassContext | None = None
        self._previous_texts: dict[Operation, str] = {}

    def run_before_pass(self, current_pass: Pass, context: PassContext) -> None:
        if context is not self._context:  # A pass may have failed on the previous chunk.
            self._context, self._active_passes = context, []
        self._active_passes.append(current_pass)
        if "mlir-print-ir-after-change" in self._flags and self._is_selected("after"):
            self._previous_texts = self._format_anchors(context)
        if self._is_selected("before"):
            self._print_dumps("Before", context, self._format_anchors(context))

    def run_after_pass(self, current_pass: Pass, context: PassContext, has_changed: bool) -> None:
        if self._is_selected("after"):
            texts = self._format_anchors(context)
            changed = {op: t for op, t in texts.items() if t != self._previous_texts.get(op)}
            self._print_dumps("After", context, changed)
        self._active_passes.pop()

    def _is_selected(self, when: str) -> bool:
        name, flag = self._active_passes[-1].name, f"mlir-print-ir-{when}"
        return name in PASS_NAMES and (
            f"{flag}-all" in self._flags or name in self._flags.get(flag, "").split(",")
        )

    def _format_anchors(self, context: PassContext) -> dict[Operation, str]:
        adaptors, current_pass = self._active_passes[:-1], self._active_passes[-1]
        anchors = [context.program.module]
        is_nested = bool(adaptors) and adaptors[-1].name != "builtin.module"
        if is_nested or is_function_pass(current_pass.name):
            anchors = [op for op in anchors[0].body.ops if op.definition.function is not None]
        return {op: "".join(format_op(context, op, self._flags)) for op in anchors}

    def _print_dumps(self, when: str, context: PassContext, texts: dict[Operation, str]) -> None:
        name, version = self._active_passes[-1].name, context.program.mlir_version
        class_name = get_mlir_class_name(name, version)
        title = f"{class_name}: {name}" if version >= 23 else f"{class_name} ({name})"
        for op, text in texts.items():
            padding = "\n\n" if op.block is None else "\n"
            sys.stderr.write(f"// -----// IR Dump {when} {title} //----- //\n{text}{padding}")


class PassTimer:
    """Accumulates the wall time of parsing, of each pass and of printing, over all chunks."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._creation_time = self._start_time = perf_counter()

    def start_interval(self) -> None:
        self._start_time = perf_counter()

    def record_interval(self, name: str) -> None:
        """Add the time since the last `start_interval` to the row `name`."""
        self._seconds[name] = self._seconds.get(name, 0.0) + perf_counter() - self._start_time

    def run_before_pass(self, current_pass: Pass, context: PassContext) -> None:
        self.start_interval()

    def run_after_pass(self, current_pass: Pass, context: PassContext, has_changed: bool) -> None:
        if current_pass.name in PASS_NAMES:
            version = context.program.mlir_version
            self.record_interval(get_mlir_class_name(current_pass.name, version))

    def format_report(self, is_sorted: bool) -> str:
        """Return the rows in pipeline order or, if `is_sorted`, the slowest first."""
        total = perf_counter() - self._creation_time
        rows = list(self._seconds.items())
        if is_sorted:
            rows.sort(key=lambda row: -row[1])
        rows += [("Rest", total - sum(self._seconds.values())), ("Total", total)]
        rule = f"==={'-' * 73}==="
        lines = [rule, f"{'':25}... Execution time report ...", rule]
        lines += [f"  Total Execution Time: {total:.4f} seconds", ""]
        lines.append("  ----Wall Time----  ----Name----")
        lines += [f"  {seconds:8.4f} ({seconds / total:6.1%})  {name}" for name, seconds in rows]
        return "\n".join(lines) + "\n"
