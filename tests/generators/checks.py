"""The properties that every output must have."""

import traceback
from collections import defaultdict
from typing import NamedTuple

from . import mlir, product
from .configuration import Configuration, choose_configuration
from .costs import can_compare_costs, find_cost_mismatch, has_exact_costs
from .execution import Reference
from .program import generate_program
from .values import BOOLEAN

# The documented errors for valid programs.
_EXPECTED_REJECTIONS = (
    "'vector.mask' op body must bufferize in-place",
    "not bufferizable under the given constraints",
    "must be bufferized with its `scf.forall`",
    "is not equivalent to the corresponding iter bbArg",
    "copying of unranked tensors is not implemented",
    "cannot create out param for",
)


class Case(NamedTuple):
    seed: int
    configuration: Configuration
    removed_steps: frozenset = frozenset()

    @classmethod
    def from_seed(cls, seed):
        return cls(seed, choose_configuration(seed))

    def generate_program(self):
        """Dropping an option from `configuration` does not change the program."""
        features = choose_configuration(self.seed).features
        return generate_program(self.seed, features, self.removed_steps)


class Failure(NamedTuple):
    case: Case
    kind: str
    message: str

    def __str__(self):
        return f"seed {self.case.seed}: {self.kind}: {self.message}"


class CheckError(Exception):
    """Its arguments are the kind and the message of a `Failure`."""


class Evaluation:
    """The checks of one case. Those that need mlir-opt take its results as arguments."""

    def __init__(self, case):
        self.case = case
        self.program = case.generate_program()
        self.references = []
        self.output = None
        self.rejection = None
        self.failure = None
        self.compared_costs = False

    def run_check(self, check, *arguments):
        """Record the first failure; later checks do nothing."""
        if self.failure is not None:
            return
        try:
            check(self, *arguments)
        except CheckError as error:
            self.failure = Failure(self.case, *error.args)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            message = f"{error!r} in {frame.name} ({frame.filename}:{frame.lineno})"
            self.failure = Failure(self.case, "crash", message)

    def check_input(self):
        program, parameters = _parse(self.program.text, "invalid-input"), self.program.parameters
        variant_count = 2 if any(parameter.type == BOOLEAN for parameter in parameters) else 1
        for variant in range(variant_count):
            reference = Reference(program, parameters, (self.case.seed + variant) % 2)
            if reference.error:
                raise CheckError("invalid-input", reference.error)
            self.references.append(reference)

    def check_output(self):
        options, tensor_passes, buffer_passes = self.case.configuration
        mlir_version = options.get("mlir_version", product.DEFAULT_VERSION)
        try:
            text = _run_passes(self.program.text, tensor_passes)
            text, report = product.bufferize_text(text, options)
            is_deallocated = Configuration(options).deallocates
            self.output = _run_passes(text, buffer_passes, mlir_version, is_deallocated)
        except product.IRError as error:
            self.rejection = error.message
            if not any(text in error.message for text in _EXPECTED_REJECTIONS):
                raise CheckError("rejected", error.message) from None
            return
        output = _parse(self.output, "invalid-output")
        for reference in self.references:
            run, difference = reference.compare(output)
            if difference:
                raise CheckError("wrong-result", difference)
            for position in self._list_unwritten_parameters():
                if not reference.is_argument_intact(run, position):
                    raise CheckError("argument-written", f"argument {position} has changed")
            if run.leaks and self.case.configuration.deallocates:
                raise CheckError("leak", run.leaks[0].create_leak_error().message)
            if not buffer_passes and can_compare_costs(self.output):
                self.compared_costs = has_exact_costs(report)
                if mismatch := find_cost_mismatch(report, run.machine):
                    raise CheckError("wrong-cost", mismatch)

    def _list_unwritten_parameters(self):
        """As in MLIR, a converted elementwise op has its first operand as its destination."""
        positions = set(self.program.unwritten_parameters)
        if "convert-elementwise-to-linalg" in self.case.configuration.tensor_passes:
            positions.difference_update(self.program.elementwise_parameters)
        return sorted(positions)

    def check_mlir_accepts(self, kind, result):
        if result.output is None:
            raise CheckError(kind, result.error)

    def check_mlir_output(self, result):
        """A wrong output of mlir-opt needs a warning, and a right one rules out a rejection."""
        if result.output is None:
            return
        try:
            output = product.parse_program(result.output)
        except product.IRError as error:
            raise CheckError("mlir-output-rejected", error.message) from None
        differences = (reference.compare(output)[1] for reference in self.references)
        difference = next(filter(None, differences), None)
        # mlir-opt accepts a nested module by skipping it.
        if difference is None and (self.rejection is None or self.program.is_nested):
            return
        options = self.case.configuration.mlir_options
        try:
            _, report = product.bufferize_text(self.program.text, options)
        except product.IRError as error:
            # A soundness fix may need a copy on other inputs, where only an error is possible.
            if not difference and not product.is_rejected_for_soundness(self.program.text, options):
                raise CheckError("needless-rejection", error.message) from None
            return  # An error tells the user no less than a warning.
        if difference and not report["warnings"]:
            raise CheckError("missing-warning", f"with {mlir.MLIR_OPT}, {difference}")


def _parse(text, failure_kind):
    try:
        return product.parse_program(text)
    except product.IRError as error:
        raise CheckError(failure_kind, error.message) from None


def _run_passes(text, passes, mlir_version=product.DEFAULT_VERSION, is_deallocated=False):
    """Verify before and after, so that invalid IR is not mistaken for a rejection."""
    if passes:
        _parse(text, "invalid-output")
        text = product.run_passes(text, passes, mlir_version, is_deallocated)
        _parse(text, "invalid-output")
    return text


def check_with_mlir(evaluations):
    """Run the checks that need mlir-opt: one process to verify, and one for each option set."""
    evaluations = [each for each in evaluations if each.failure is None]
    texts = [
        (each, "invalid-input", product.convert_to_default_version(each.program.text))
        for each in evaluations
    ]
    texts += [
        (each, "invalid-for-mlir", each.output)
        for each in evaluations
        if each.output and "mlir_version" not in each.case.configuration.options
    ]
    results = mlir.run_batch([text for _, _, text in texts])
    for (evaluation, kind, _), result in zip(texts, results, strict=True):
        evaluation.run_check(Evaluation.check_mlir_accepts, kind, result)
    batches = defaultdict(list)
    for each in evaluations:
        batches[product.format_mlir_flags(each.case.configuration.mlir_options)].append(each)
    for flags, batch in batches.items():
        results = mlir.run_batch(
            [product.convert_to_default_version(each.program.text) for each in batch], flags
        )
        for evaluation, result in zip(batch, results, strict=True):
            evaluation.run_check(Evaluation.check_mlir_output, result)


def check_cases(cases, uses_mlir):
    """An `Evaluation` for each of `cases`."""
    evaluations = [Evaluation(case) for case in cases]
    for evaluation in evaluations:
        evaluation.run_check(Evaluation.check_input)
        evaluation.run_check(Evaluation.check_output)
    if uses_mlir:
        check_with_mlir(evaluations)
    return evaluations
