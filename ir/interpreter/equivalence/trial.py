"""Compares a function with its bufferized counterpart on one set of inputs."""

from collections.abc import Iterator
from typing import NamedTuple

from ir.core import types
from ir.core.attributes import FALSE
from ir.core.interfaces import MANUAL_DEALLOCATION
from ir.core.operation import Operation
from ir.core.types import ShapedType, Type
from ir.dialects.common.functions import get_arg_or_result_attrs, get_function_type
from ir.interpreter.arenas import ArenaTracker
from ir.interpreter.display import UNDEFINED, format_element
from ir.interpreter.equivalence.arena_arguments import (
    count_added_arenas,
    create_arena_contents,
    has_reserved_arena,
)
from ir.interpreter.equivalence.comparison import count_defined, find_first_difference
from ir.interpreter.equivalence.program_pair import ProgramPair
from ir.interpreter.errors import CannotExecuteError, ProgramFault
from ir.interpreter.execution import Run
from ir.interpreter.memory import Buffer
from ir.interpreter.ops.access import get_element_array, read_contents
from ir.interpreter.values import Array, create_uninitialized, format_shape

_MAX_CHOICES = 32  # Assignments of results to out-parameters. Each costs one run.


class Difference(NamedTuple):
    """A mismatch between two runs. `op` and `write` belong to the bufferized program."""

    message: str
    op: Operation  # The op at which the mismatch is observed.
    output: str | None = None  # Such as "result 0"; None for a fault.
    element: tuple[int, ...] | None = None
    expected: str | None = None
    actual: str | None = None
    write: Operation | None = None  # The op that last wrote the element.


class _Output(NamedTuple):
    name: str
    expected: Array
    actual: Array
    op: Operation


def _is_compatible_type(original: Type, bufferized: Type) -> bool:
    if not (isinstance(original, ShapedType) and isinstance(bufferized, ShapedType)):
        return original is bufferized
    return original.element_type is bufferized.element_type and types.are_compatible_shapes(
        original, bufferized
    )


def match_out_parameters(original: Operation, counterpart: Operation) -> list[list[int]]:
    """Return each list of result indices of `original` that `counterpart` may have as
    out-parameters.

    Results of equal type allow several lists. Those with the fewest dynamic shapes come
    first, and among them those with the earliest results.
    """
    before, after = get_function_type(original), get_function_type(counterpart)
    inputs = after.inputs[count_added_arenas(original, counterpart) :]
    added, kept = inputs[len(before.inputs) :], after.results
    is_matched = len(added) + len(kept) == len(before.results)
    is_matched = is_matched and len(inputs) >= len(before.inputs)
    is_matched = is_matched and all(map(_is_compatible_type, before.inputs, inputs, strict=False))

    def count_dynamic_results(indices: list[int]) -> int:
        types = [before.results[index] for index in indices]
        return sum(isinstance(type, ShapedType) and not type.is_static for type in types)

    # By the number of results moved so far, which is all that the remaining choices depend on.
    choices: dict[int, list[list[int]]] = {0: [[]]} if is_matched else {}
    for index, type in enumerate(before.results):
        extended: dict[int, list[list[int]]] = {}
        for count, prefixes in sorted(choices.items(), reverse=True):
            if count < len(added) and _is_shaped(type) and _is_compatible_type(type, added[count]):
                extended.setdefault(count + 1, []).extend([*choice, index] for choice in prefixes)
            if index - count < len(kept) and _is_compatible_type(type, kept[index - count]):
                extended.setdefault(count, []).extend(prefixes)
        choices = {
            count: sorted(choice, key=count_dynamic_results)[:_MAX_CHOICES]
            for count, choice in extended.items()
        }
    if not choices:
        raise CannotExecuteError(
            f"has the type '{after}', which cannot be matched with '{before}'", counterpart
        )
    return choices[len(added)]


def _is_shaped(type: Type) -> bool:
    return type.is_tensor or type.is_buffer


class Trial:
    """Compares the finished `reference` run on `arguments` with a `candidate` run not
    yet started.
    """

    def __init__(
        self, programs: ProgramPair, reference: Run, candidate: Run, arguments: list[Array]
    ) -> None:
        self._programs = programs
        self.reference = reference
        self.candidate = candidate
        self.arguments = arguments
        self.compared_count = 0  # Elements.
        self.output_count = 0
        # The reference run's final values of globals and written memref arguments.
        self.stored_values: list[Array] = []
        self._choices = match_out_parameters(reference.function, candidate.function)
        self._out_param_results = self._choices[0]
        self._has_reserved_arena = has_reserved_arena(reference.function, candidate.function)

    def run(self, spacing: int, tolerance: float | None, checks_leaks: bool) -> Difference | None:
        """Run the candidate and return the first difference, or None.

        `spacing` pads the dynamic layouts of arguments. Raise `CannotExecuteError` if the candidate
        cannot be executed to completion.
        """
        difference = self._run_candidate(spacing, tolerance, checks_leaks)
        # A failed run modifies the globals, so only a first call can be retried.
        if difference is None or not self.candidate.is_first_call:
            return difference
        for out_param_results in self._choices[1:]:
            self.candidate.reset()
            self._out_param_results = out_param_results
            self.compared_count = self.output_count = 0
            self.stored_values = []
            if self._run_candidate(spacing, tolerance, checks_leaks) is None:
                return None
        return difference

    def create_repeated_trial(self, reference: Run, candidate: Run) -> Trial:
        """Return a trial for a later call of the same function, with the same out-parameters."""
        trial = Trial(self._programs, reference, candidate, self.arguments)
        trial._out_param_results = self._out_param_results
        return trial

    def _run_candidate(
        self, spacing: int, tolerance: float | None, checks_leaks: bool
    ) -> Difference | None:
        results, candidate = self.reference.results, self.candidate
        out_buffers = [
            create_uninitialized(results[n].shape, results[n].data.dtype)
            for n in self._out_param_results
        ]
        self._execute_candidate(out_buffers, spacing)
        difference = None
        if candidate.error is None:
            with candidate.capture_errors():
                difference = self._compare_outputs(tolerance) or self._find_race()
                difference = difference or (self._find_leak() if checks_leaks else None)
        error = candidate.error
        if error is None:
            return difference and self._attribute_to_overlap(difference)
        if not isinstance(error, ProgramFault):
            raise error
        fault = Difference(error.to_ir_error().message, error.op or candidate.function)
        return self._attribute_to_overlap(fault)

    def _execute_candidate(self, out_buffers: list[Array], spacing: int) -> None:
        """Run the candidate with uninitialized arenas, which its `arguments` then omit."""
        reference, candidate = self.reference, self.candidate
        # If the original reinterprets bytes itself, two views may be meant to share their data.
        tracker = candidate.machine.arenas or ArenaTracker()
        candidate.machine.arenas = None if reference.machine.has_byte_views else tracker
        parameters = candidate.function.body.arguments
        count = count_added_arenas(reference.function, candidate.function)
        arguments = [*map(create_arena_contents, parameters[:count]), *self.arguments, *out_buffers]
        if self._has_reserved_arena:
            arguments[0] = create_arena_contents(parameters[0])
        inputs = get_function_type(reference.function).inputs
        candidate.execute(arguments, [0] * count + [spacing * type.is_tensor for type in inputs])
        del candidate.arguments[:count]

    def _attribute_to_overlap(self, difference: Difference) -> Difference:
        """Return `difference`, with the overlap in an arena that precedes it, if there is one."""
        arenas = self.candidate.machine.arenas
        if arenas is None or arenas.overlap is None:
            return difference
        overlap = arenas.overlap
        message = f"{difference.message}: {overlap.describe()}"
        return difference._replace(message=message, op=overlap.user, write=overlap.write)

    def _compare_outputs(self, tolerance: float | None) -> Difference | None:
        for output in self._iterate_outputs():
            if difference := self._find_difference(output, tolerance):
                return difference
            self.output_count += 1
            self.compared_count += count_defined(output.expected)
        expected_prints, printed = self.reference.machine.printed, self.candidate.machine.printed
        layouts = [
            [(p.value is None, p.suffix) for p in records] for records in (expected_prints, printed)
        ]
        if layouts[0] == layouts[1]:
            return None
        description = (
            "other text"
            if len(expected_prints) == len(printed)
            else f"{len(printed)} times, not {len(expected_prints)}"
        )
        return Difference(f"it prints {description}", self.candidate.function, "printed text")

    def _iterate_outputs(self) -> Iterator[_Output]:
        reference, candidate = self.reference, self.candidate
        shown = [
            [
                (record.value, record.op)
                for record in run.machine.printed
                if record.value is not None
            ]
            for run in (reference, candidate)
        ]
        for number, ((expected, _), (actual, op)) in enumerate(zip(*shown, strict=False)):
            yield _Output(f"printed value {number}", expected, actual, op)
        function, count = candidate.function, len(self.arguments)
        returned, out_params = iter(candidate.results), iter(candidate.arguments[count:])
        for number, expected in enumerate(reference.results):
            actual = (
                read_contents(next(out_params))
                if number in self._out_param_results
                else next(returned)
            )
            yield _Output(f"result {number}", expected, actual, function)
        for number, before in enumerate(reference.arguments):
            if number == 0 and self._has_reserved_arena:
                continue
            attrs = get_arg_or_result_attrs(reference.function, "arg_attrs", number)
            if isinstance(before, Buffer) or attrs.get("bufferization.writable") is FALSE:
                # Avoid copying large read-only arguments.
                after = get_element_array(candidate.arguments[number]).drop_empty_mask()
                name = f"{'' if isinstance(before, Buffer) else 'read-only '}argument {number}"
                expected = read_contents(before)
                given = self.arguments[number]
                if expected is not given and find_first_difference(expected, given, 0) is not None:
                    self.stored_values.append(expected)
                yield _Output(name, expected, after, function)
        yield from self._iterate_globals()

    def _iterate_globals(self) -> Iterator[_Output]:
        reference, candidate, programs = self.reference, self.candidate, self._programs
        accessed = [*reference.machine.globals, *candidate.machine.globals]
        for _, name, symbol, counterpart in programs.get_global_pairs(accessed):
            expected, actual = reference.read_global(symbol), candidate.read_global(counterpart)
            self.stored_values.append(expected)
            yield _Output(f"global @{name}", expected, actual, counterpart)
        if programs.missing_global is not None:
            raise CannotExecuteError(
                f"is in a module that lacks the global @{programs.missing_global}"
            )

    def _find_difference(self, output: _Output, tolerance: float | None) -> Difference | None:
        name, expected, actual, op = output
        if (expected.shape, expected.data.dtype) != (actual.shape, actual.data.dtype):
            expected_text, actual_text = [
                f"{format_shape(a.shape)} of {a.data.dtype}" for a in (expected, actual)
            ]
            return Difference(
                f"{name} is {actual_text}, not {expected_text}",
                op,
                name,
                None,
                expected_text,
                actual_text,
            )
        index = find_first_difference(expected, actual, tolerance)
        if index is None:
            return None
        expected_text, actual_text = format_element(expected, index), format_element(actual, index)
        number = 0 if actual.writers is None else int(actual.writers[index])
        location = f"element {list(index)} of {name}" if index else name
        description = "uninitialized" if actual_text == UNDEFINED else actual_text
        message = f"{location} is {description}, not {expected_text}"
        write = self.candidate.machine.heap.get_writer(number)
        return Difference(message, op, name, index, expected_text, actual_text, write)

    def _find_leak(self) -> Difference | None:
        leaks = [leak for leak in self.candidate.leaks if MANUAL_DEALLOCATION not in leak.op.attrs]
        return Difference(leaks[-1].create_leak_error().message, leaks[-1].op) if leaks else None

    def _find_race(self) -> Difference | None:
        write = self.candidate.machine.racing_write
        if write is None or self.reference.machine.racing_write is not None:
            return None
        error = write.create_error("races: two threads write different values to one element")
        return Difference(error.message, write, write=write)
