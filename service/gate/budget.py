"""Checks one program against a budget."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.options import clear_annotation_options
from analysis.report.messages import format_count
from ir.core.diagnostics import Source, truncate_text
from ir.core.operation import Operation
from service.gate.violations import (
    create_buffer_note,
    create_copy_violation,
    create_violation,
    group_by_function,
)
from service.process import UserError

if TYPE_CHECKING:
    from analysis.report.schema import (
        Argument,
        BufferCost,
        Function,
        LayoutFinding,
        MiscompileWarning,
        Report,
        Summary,
        UnmeasuredOp,
    )
    from service.server.schemas.check import Budget, CostLimits, FunctionBudget, Violation

_ASSUME_DIM_HINT = "set `assume-dim` to give them a value"


class CheckResult:
    def __init__(
        self,
        violations: list[Violation],
        report: Report,
        seconds: dict[str, float],
        module: Operation | None,
        release_ir: Callable[[], None] | None = None,
    ) -> None:
        self.violations = violations
        self.report = report
        self.seconds = seconds
        self.module = module  # The buffer IR; None if a server checked the program.
        self.release_ir = release_ir  # Frees `module` faster than a garbage collection does.


class _ByteUsage:
    def __init__(self, verb: str, static_bytes: int, is_dynamic: bool) -> None:
        self.verb = verb
        self.static_bytes = static_bytes  # A lower bound if `is_dynamic`.
        self.is_dynamic = is_dynamic


class _Scope:
    """The module, or one call of `function` with its callees."""

    def __init__(self, index: _ReportIndex, function: Function | None = None) -> None:
        self._index = index
        self.function = function
        self.costs: Summary | Function = index.report["summary"] if function is None else function
        self.name: str | None = None if function is None else function["name"]
        self.peak_buffers = (function or index.report)["peak_buffers"]
        self.title = "the module" if function is None else f"`@{self.name}`"

    def find_stack_user(self) -> Function | None:
        """Return this scope's function, or else the function with the most stack memory."""
        functions = self._index.report["functions"]
        return self.function or max(functions, key=lambda f: f["stack_bytes"] or 0, default=None)

    def find_copies(self) -> list[BufferCost]:
        """Return the entries of the copies that this scope can execute."""
        if self.name is None:
            return list(self._index.report["copies"])
        names = self._find_reachable_functions(self.name)
        return [copy for name in names for copy in self._index.copies.get(name, [])]

    def find_moves(self) -> list[BufferCost | LayoutFinding]:
        """Return the copies and the layout findings that this scope can execute."""
        findings = self._index.report["layout_findings"]
        if self.name is not None:
            names = self._find_reachable_functions(self.name)
            findings = [entry for name in names for entry in self._index.layouts.get(name, [])]
        return [*self.find_copies(), *findings]

    def find_unmeasured_ops(self, limits: CostLimits) -> list[UnmeasuredOp]:
        """Return the unknown ops of this scope that may have a cost that `limits` restricts."""
        copy_limits = (limits["max_copies"], limits["max_copy_bytes"], limits["max_moved_bytes"])
        limits_copies = any(limit is not None for limit in copy_limits)
        entries = self._index.report["unmeasured_ops"]
        if entries and self.name is not None:
            names = self._find_reachable_functions(self.name)
            entries = [entry for name in names for entry in self._index.unmeasured.get(name, [])]
        return [
            entry
            for entry in entries
            if limits_copies or (limits["max_peak_bytes"] is not None and entry["may_allocate"])
        ]

    def _find_reachable_functions(self, root: str) -> list[str]:
        names, visited = [root], {root}
        for name in names:
            callees = [
                callee for callee in self._index.callees.get(name, []) if callee not in visited
            ]
            visited.update(callees)
            names += callees
        return names


class _ReportIndex:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.copies = group_by_function(report["copies"])
        self.layouts = group_by_function(report["layout_findings"])
        self.unmeasured = group_by_function(report["unmeasured_ops"])
        self.callees = {function["name"]: function["callees"] for function in report["functions"]}


def prepare_job(job: CompileRequest, budget: Budget) -> CompileRequest:
    """Return `job` with the options that the gate bufferizes it with."""
    # Analysis-only mode would pass programs that fail to bufferize.
    options = clear_annotation_options(job.options)
    if budget["allow_left_on_tensors"]:
        options = options._replace(allow_unknown_ops=True)
    return job._replace(options=options)


def check_program(
    job: CompileRequest, budget: Budget, verify: bool = False, has_baseline: bool = False
) -> CheckResult:
    """Check `job`. If `has_baseline`, every unmeasured op is a violation, whatever the `budget`."""
    job = prepare_job(job, budget)
    compile_result = run_bufferization(job, print_ir=verify)
    violations = list(_find_violations(compile_result.report, budget, has_baseline))
    # A pass may have erased dead ops, so an empty output is confirmed on the input.
    if compile_result.program.is_empty() and parse_request(job).program.is_empty():
        message = "the program has no operation, so nothing was checked"
        violations.append(create_violation("empty-file", message))
    elif verify:
        violations += _check_equivalence(job, Source(compile_result.text, "<bufferized>"))
    return CheckResult(
        violations,
        compile_result.report,
        compile_result.stage_seconds,
        compile_result.program.module,
        compile_result.release_ir,
    )


def _check_equivalence(job: CompileRequest, bufferized: Source) -> Iterator[Violation]:
    from service import verification  # noqa: PLC0415 (start-up counts)

    try:
        result = verification.verify_bufferization(job, bufferized)
    except (UserError, verification.BufferizedError) as error:
        yield create_violation("not-verified", str(error))
        return
    if not result.equivalent:
        code = "not-verified" if result.equivalent is None else "not-equivalent"
        yield create_violation(code, result.reason, result.counterexample)


def _find_violations(report: Report, budget: Budget, has_baseline: bool) -> Iterator[Violation]:
    left = report["left_on_tensors"]
    if left and not budget["allow_left_on_tensors"]:
        others = f", as do {len(left) - 1} more" if len(left) > 1 else ""
        message = f"`{left[0]['op']}` stays on tensors ({left[0]['reason']}){others}"
        yield create_violation(
            "left-on-tensors", f"{message}; see `allow-left-on-tensors`", left[0]
        )
    index = _ReportIndex(report)
    module = _Scope(index)
    yield from _check_limits(module, budget)
    unmeasured_ops = module.find_unmeasured_ops(budget)
    yield from _check_read_only(report["functions"], budget["read_only"])
    for function_budget in budget["functions"]:
        yield from _check_functions(index, function_budget, unmeasured_ops)
    yield from _check_unmeasured_ops(
        report["unmeasured_ops"] if has_baseline else unmeasured_ops, budget
    )
    if budget["fail_on_warning"]:
        for warning in report["warnings"]:
            if warning["code"] not in budget["ignore_warning"]:
                yield create_miscompile_violation(warning)


def _check_unmeasured_ops(entries: list[UnmeasuredOp], budget: Budget) -> Iterator[Violation]:
    """Yield a violation at the first of `entries` with each op name, unless `budget` waives it."""
    names: set[str] = set()
    for entry in [] if budget["allow_left_on_tensors"] else entries:
        if entry["op"] not in names:
            names.add(entry["op"])
            costs = "copies or allocates" if entry["may_allocate"] else "copies"
            message = (
                f"`{truncate_text(entry['op'])}` is an unknown op on buffers, so what it {costs} "
                "cannot be measured; declare it in `models`, or see `allow-left-on-tensors`"
            )
            yield create_violation("unmeasured-op", message, entry)


def create_miscompile_violation(warning: MiscompileWarning) -> Violation:
    code = warning["code"]
    return create_violation("miscompile", f"{warning['message']} [{code}]", warning, warning=code)


def _check_functions(
    index: _ReportIndex, budget: FunctionBudget, unmeasured_ops: list[UnmeasuredOp]
) -> Iterator[Violation]:
    """Yield the violations of `budget`, and add the ops that it depends on to `unmeasured_ops`."""
    pattern = budget["function"].removeprefix("@").replace("::@", "::")
    matches = [
        function
        for function in index.report["functions"]
        if _matches_pattern(function["name"], pattern)
        or _matches_pattern(function["symbol"], pattern)
    ]
    if not matches and pattern != "*":
        message = f"a budget is for `@{pattern}`, but no function matches"
        yield create_violation("unmatched-budget", message)
        return
    for function in matches:
        scope = _Scope(index, function)
        yield from _check_limits(scope, budget)
        unmeasured_ops += scope.find_unmeasured_ops(budget)
    yield from _check_read_only(matches, budget["read_only"])


def _check_limits(scope: _Scope, limits: CostLimits) -> Iterator[Violation]:
    def create_excess(code: str, usage: str, limit: int, actual: int) -> Violation:
        message = f"{scope.title} {usage}, over its budget of {limit}"
        details = {"function": scope.name, "limit": limit, "actual": actual}
        if code == "max-peak-bytes":
            notes = [create_buffer_note(code, buffer) for buffer in scope.peak_buffers]
            at = scope.peak_buffers[0] if notes else scope.find_stack_user()
            return create_violation(code, message, at, notes=notes, **details)
        return create_copy_violation(code, message, scope.find_copies(), **details)

    costs = scope.costs
    if (limit := limits["max_copies"]) is not None and (count := costs["copies"]) > limit:
        yield create_excess("max-copies", f"has {format_count(count, 'copy')}", limit, count)

    if (limit := limits["max_copy_bytes"]) is not None:
        moved = _ByteUsage("copies", costs["bytes_copied"], costs["dynamic_copies"] > 0)
        yield from _check_bytes("max-copy-bytes", scope, moved, limit, scope.find_copies)

    if (limit := limits["max_moved_bytes"]) is not None:
        moved = _ByteUsage("moves", costs["bytes_moved"], costs["has_dynamic_moves"])
        yield from _check_bytes("max-moved-bytes", scope, moved, limit, scope.find_moves)

    if (limit := limits["max_peak_bytes"]) is not None:
        heap_bytes, stack_bytes = costs["peak_bytes"], costs["stack_bytes"]
        static_bytes, is_dynamic = (
            (heap_bytes or 0) + (stack_bytes or 0),
            None in (heap_bytes, stack_bytes),
        )
        if static_bytes > limit:
            bound = "at least " if is_dynamic else ""
            usage = f"needs {bound}{format_count(static_bytes, 'byte')} at once"
            usage += f" ({stack_bytes} on the stack)" if stack_bytes else ""
            yield create_excess("max-peak-bytes", usage, limit, static_bytes)
        elif is_dynamic:
            message = (
                f"the peak memory of {scope.title} depends on run-time sizes, or on an unknown "
                f"op that may allocate; {_ASSUME_DIM_HINT}, or declare the op in `models`"
            )
            yield create_violation(
                "open-budget", message, scope.function, function=scope.name, limit=limit
            )


def _check_bytes(
    code: str,
    scope: _Scope,
    usage: _ByteUsage,
    limit: int,
    find_entries: Callable[[], Sequence[BufferCost | LayoutFinding]],
) -> Iterator[Violation]:
    """Yield a violation that blames `find_entries()`, unless `usage` is known to fit `limit`."""
    details = {"function": scope.name, "limit": limit}
    if usage.static_bytes > limit:
        bound = "at least " if usage.is_dynamic else ""
        size = format_count(usage.static_bytes, "byte")
        message = f"{scope.title} {usage.verb} {bound}{size}, over its budget of {limit}"
        yield create_copy_violation(
            code, message, find_entries(), actual=usage.static_bytes, **details
        )
    elif usage.is_dynamic:
        message = f"the bytes that {scope.title} {usage.verb} depend on run-time sizes"
        dynamic = [entry for entry in find_entries() if entry["bytes"] is None]
        yield create_copy_violation(
            "open-budget", f"{message}; {_ASSUME_DIM_HINT}", dynamic, **details
        )


def _check_read_only(functions: list[Function], patterns: list[str]) -> Iterator[Violation]:
    for pattern in patterns:
        matches = [
            (function, argument)
            for function in functions
            for argument in function["arguments"]
            if _matches_argument(argument, pattern)
        ]
        if not matches:
            message = f"`{pattern}` must be read-only, but no tensor argument matches"
            yield create_violation("unmatched-budget", message)
        for function, argument in matches:
            name = f"`{argument['name']}`" if argument["name"] else f"argument {argument['index']}"
            subject, owner = f"`@{function['name']}`", function["name"]
            if argument["access"] is None:
                message = f"{subject} is not analyzed, so it may write {name}"
                yield create_violation("open-budget", message, function, function=owner)
            elif "write" in argument["access"]:
                message = f"{subject} writes {name} in place, but it must be read-only"
                yield create_violation("argument-written", message, function, function=owner)


def _matches_argument(argument: Argument, pattern: str) -> bool:
    if pattern.isdecimal():
        return pattern == str(argument["index"])
    return _matches_pattern((argument["name"] or "").removeprefix("%"), pattern.removeprefix("%"))


def _matches_pattern(name: str, pattern: str) -> bool:
    from fnmatch import fnmatchcase  # noqa: PLC0415 (start-up counts)

    return name == pattern or fnmatchcase(name, pattern)
