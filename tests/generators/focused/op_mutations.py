"""Mutates single ops of valid programs, and compares our verifier's verdicts with mlir-opt's."""

import re
import subprocess

from helpers.support import MLIR_OPT, parse_ir

from ir.core import traits
from ir.core.cloning import clone_op
from ir.core.diagnostics import IRError
from ir.core.operation import walk_pre_order
from ir.syntax.printer import PrintingFlags, print_program

DIALECTS = "affine arith bufferization cf func linalg memref scf tensor vector".split()

_GENERIC = PrintingFlags(generic=True, local_scope=True)
_SIZE = r"(?<=[<x\[])(?:\d+|\?)(?=[x\]])"
_NUMBER = r"(?<![\w.])-?\d+(?![\w.])|\?"
_ELEMENT = r"(?:[if]\d+|index)\b"
_ELEMENTS = "i1 i8 i32 i64 si32 ui8 index f16 f32 f64 complex<f32> vector<4xf32>".split()
_SIZES = ["0", "1", "2", "3", "4", "8", "?", "?"]
_NUMBERS = ["0", "1", "-1", "2", "3", "5", "64", "-9223372036854775808"]
_MAX_OP_COUNT = 12


def isolate_op(op):
    """Return a program whose one function holds a copy of `op` and the constants that it uses."""
    program = parse_ir("func.func @f() { return }")
    body = program.module.body.first.body
    inner_ops = walk_pre_order(op)
    mapping = {}
    for value in dict.fromkeys(use.value for each in inner_ops for use in each.op_operands):
        if value.owner in inner_ops:
            continue
        if (
            value.defining_op
            and value.defining_op.name == "arith.constant"
            and value.type.text == "index"
        ):
            body.insert(clone_op(value.defining_op, mapping), body.terminator)
        else:
            mapping[value] = body.add_argument(value.type)
    body.insert(clone_op(op, mapping), body.terminator)
    return program


def collect_ops(programs):
    """Return the distinct ops that can be isolated, by name."""
    ops_by_name = {}
    for op in (op for program in programs for op in walk_pre_order(program.module)):
        definition = op.definition
        is_movable = not definition.has_any_trait(traits.TERMINATOR | traits.SYMBOL)
        if definition.dialect in DIALECTS and is_movable and not definition.verify_symbols:
            if len(walk_pre_order(op)) <= _MAX_OP_COUNT:
                key = tuple(value.type for value in op.operands + op.results)
                ops_by_name.setdefault(op.name, {})[key, *op.attrs.values()] = op
    return {name: list(ops.values()) for name, ops in ops_by_name.items()}


def _replace_match(text, pattern, replacements, rng):
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = rng.choice(matches)
    replacement = rng.choice(replacements).replace("@", match[0])
    return text[: match.start()] + replacement + text[match.end() :]


def _mutate_type(text, rng):
    if not text.endswith(">"):
        return rng.choice([*_ELEMENTS, f"tensor<4x{text}>", f"vector<4x{text}>"])
    rank = text.partition(",")[0].replace("index", "").count("x")
    strides = ", ".join(rng.choice(["?", "?", "1", "1", "2", "4", "0", "-1"]) for _ in range(rank))
    layouts = [f", strided<[{strides}]{offset}>>" for offset in ("", ", offset: ?", ", offset: 2")]
    layouts = [*layouts * 2, ", affine_map<(i, j) -> (j, i)>>"] if text.startswith("memref") else []
    pattern, replacements = rng.choice(
        [
            *[(_SIZE, _SIZES)] * 5,
            (_SIZE, ["[@]", "@x1", "1x@", "@x2"]),
            (r"(?<=[<x])(?:\d+|\?)x", [""]),
            (r"(?<=^\w{6}<)[\d?x]*", ["*x", "", "1x@"]),
            (_ELEMENT, _ELEMENTS),
            (r"^\w+(?!.*strided)(?=<)", ["tensor", "memref", "vector"]),
            (_NUMBER, ["0", "1", "2", "-1", "?"]),
            *[(r"(?:, strided<.*>)?>$", [">", ", 1>", *layouts])] * 2,
        ]
    )
    return _replace_match(text, pattern, replacements, rng)


def _mutate_attribute(text, rng):
    pattern, replacements = rng.choice(
        [
            *[(_NUMBER, _NUMBERS)] * 3,
            (_NUMBER, ["@, 0", "@, 1"]),
            (r", [\w-]+", [""]),
            (r"d\d(?![^()]*\) ->)", ["d0", "d1", "d2", "0", "1", "d0 + d1", "@ * 2"]),
            (r"parallel|reduction", ["parallel", "reduction"]),
            (r"true|false", ["true", "false"]),
        ]
    )
    return _replace_match(text, pattern, replacements, rng)


def _parse_term(text):
    return parse_ir(f'"my.op"() {{a = {text}}} : () -> ()').module.body.first.attrs["a"]


def _mutate_function(function, rng):
    ops = walk_pre_order(function)[1:]
    values = [*function.body.arguments, *[result for op in ops for result in op.results]]
    values += [a for op in ops for r in op.regions for block in r.blocks for a in block.arguments]
    attributes = [(op, name) for op in ops for name in op.attrs]
    if attributes and rng.random() < 0.35:
        op, name = rng.choice(attributes)
        op.set_attr(name, _parse_term(_mutate_attribute(op.attrs[name].text, rng)))
    elif values:
        shaped = [value for value in values if value.type.text.endswith(">")]
        chosen = rng.choice(shaped if shaped and rng.random() < 0.8 else values)
        old_type, new_type = chosen.type, _parse_term(_mutate_type(chosen.type.text, rng))
        for value in values if rng.random() < 0.5 else [chosen]:
            if value.type is old_type:
                value.type = new_type


def create_mutant(op, rng, mutation_count):
    """Return the generic form of a mutated copy of `op`, or None if it cannot be spelled."""
    program = isolate_op(op)
    function = program.module.body.first
    try:
        for _ in range(mutation_count):
            _mutate_function(function, rng)
        inputs = ", ".join(argument.type.text for argument in function.body.arguments)
        function.set_attr("function_type", _parse_term(f"({inputs}) -> ()"))
        # The generic form of a named linalg op shows a payload, which only a valid op has.
        has_payload = any(each.definition.implicit_regions for each in walk_pre_order(function))
        return print_program(program, PrintingFlags(local_scope=True) if has_payload else _GENERIC)
    except IRError, AssertionError, IndexError, ValueError:
        return None


def get_our_error(text):
    try:
        parse_ir(text)
    except IRError as error:
        return error.message
    return None


def get_mlir_errors(texts):
    """Return mlir-opt's first error for each of `texts`: None if valid, "crash" if it crashed."""
    command = [MLIR_OPT, "--split-input-file", "--allow-unregistered-dialect"]
    command += ["--mlir-disable-threading", "--mlir-print-op-on-diagnostic=false"]
    chunks = [text.strip() + "\n" for text in texts]
    joined = "// -----\n".join(chunks)
    done = subprocess.run(command, input=joined, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        middle = len(texts) // 2
        if not middle:
            return ["crash"]
        return get_mlir_errors(texts[:middle]) + get_mlir_errors(texts[middle:])
    # A chunk's lines, and the marker after it.
    indices = [index for index, chunk in enumerate(chunks) for _ in range(chunk.count("\n") + 1)]
    # An error may have no location, but a rejected chunk always has no output.
    outputs = done.stdout.split("// -----")
    errors = [None if output.strip() else "error without a location" for output in outputs]
    for line, message in re.findall(r"(?m)^<stdin>:(\d+):\d+: error: (.*)", done.stderr)[::-1]:
        index = indices[int(line) - 1]
        errors[index] = message
    return errors


def compare_verdicts(ops, rng, mutant_count):
    """Return `(text, our error, mlir-opt's error)` for up to `mutant_count` mutants of `ops`."""
    counts = rng.choices([1, 1, 2], k=mutant_count)
    mutants = [create_mutant(rng.choice(ops), rng, count) for count in counts]
    texts = [text for text in dict.fromkeys(mutants) if text]
    return list(zip(texts, map(get_our_error, texts), get_mlir_errors(texts), strict=True))
