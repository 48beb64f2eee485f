"""An op that is parsed, verified or printed from a cache must equal one that is not."""

import random
import textwrap

import pytest
from generators.focused.text_mutations import EXAMPLES
from helpers.support import parse_ir

from ir.core.diagnostics import IRError
from ir.core.operation import walk_pre_order
from ir.syntax.printer import PrintingFlags, print_program

INLINE = PrintingFlags(local_scope=True)


def parse_body(body, arguments="%a: f32, %b: f32, %i: index, %j: index, %m: memref<4x4xf32>"):
    function = parse_ir(f"func.func @f({arguments}) {{\n{body}\nreturn\n}}\n").module.body.first
    return function.body.ops[:-1]


def get_operand_names(op):
    return [value.name for value in op.operands]


def print_without_resources(program, flags):
    return print_program(program, flags).partition("\n{-#")[0].rstrip() + "\n"


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_repetitions_of_a_module_are_printed_like_the_first(path, generic):
    program = parse_ir(path.read_text())
    program.module.set_attr("sym_name", None)
    text = print_without_resources(program, PrintingFlags(generic=generic, local_scope=True))
    single = textwrap.indent(print_without_resources(parse_ir(text), INLINE), "  ")
    assert print_without_resources(parse_ir(text * 3), INLINE) == f"module {{\n{single * 3}}}\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", ' loc("f":{}:1)\n'])
def test_ops_that_differ_only_in_names_share_their_attributes(ending):
    lines = [f"%{n} = arith.cmpf olt, %a, %b : f32" + ending.format(n) for n in range(3)]
    first, second, _ = parse_body("".join(lines))
    assert second.attrs is first.attrs
    assert second.op_operands[1].source_offset - second.source_offset == len("arith.cmpf olt, %a, ")


def test_templates_resume_after_many_distinct_ops():
    numbers = [*range(100), *[7] * 20, 1000]
    ops = parse_body("".join(f"%{n} = arith.constant {k} : i32\n" for n, k in enumerate(numbers)))
    assert [op.attrs["value"].value for op in ops] == numbers
    assert ops[-2].attrs is ops[-3].attrs


def test_op_name_that_extends_the_predicted_name():
    names = ["arith.addf", "arith.maximumf"] * 2 + ["arith.addf", "arith.maximumf.x"]
    body = "".join(f"%{n} = {name} %a, %b : f32\n" for n, name in enumerate(names))
    with pytest.raises(IRError, match=r"arith\.maximumf\.x"):
        parse_body(body)


def test_percent_sign_in_a_string_is_not_an_operand():
    formats = ["%a", "%b", "%a", "%i"]
    ops = parse_body(
        "\n".join(f'%{n} = arith.negf %a {{x = "{f}"}} : f32' for n, f in enumerate(formats))
    )
    assert [op.attrs["x"].value for op in ops] == formats


def test_repeated_operand_does_not_affect_later_ops():
    pairs = ["%a, %a", "%a, %a", "%a, %b", "%b, %a"]
    body = "\n".join(f"%{n} = arith.subf {pair} : f32" for n, pair in enumerate(pairs))
    text = print_program(parse_ir(f"func.func @f(%a: f32, %b: f32) {{\n{body}\nreturn\n}}"))
    printed = [line.partition("subf ")[2] for line in text.splitlines() if "subf" in line]
    assert printed == [f"{p.replace('%a', '%arg0').replace('%b', '%arg1')} : f32" for p in pairs]


def test_affine_subscripts_merge_only_equal_names():
    subscripts = ["%i, %j", "%i, %i", "%j, %i", "%j, %j"]
    ops = parse_body(
        "\n".join(f"%{n} = affine.load %m[{s}] : memref<4x4xf32>" for n, s in enumerate(subscripts))
    )
    assert [get_operand_names(op)[1:] for op in ops] == [["%i", "%j"], ["%i"], ["%j", "%i"], ["%j"]]


@pytest.mark.parametrize("comment", ["", " // see loc(x)"])
def test_op_may_continue_on_the_next_line(comment):
    fill = f"linalg.fill ins(%a : f32) outs(%m : memref<4x4xf32>){comment}\n"
    ops = parse_body(fill * 3 + "{tag}\n" + fill)
    assert ["tag" in op.attrs for op in ops] == [False, False, True, False]


def test_operand_type_of_a_repeated_op_is_checked():
    body = "%0 = arith.extf %a : f32 to f64\n%1 = arith.extf %i : f32 to f64"
    with pytest.raises(IRError, match="'%i' expects different type than prior uses"):
        parse_body(body)


def test_operand_that_the_text_does_not_type_is_verified_each_time():
    load = "%{} = memref.load %m[%i, {}] : memref<4x4xf32>\n"
    with pytest.raises(IRError, match="operand #2 must be"):
        parse_body(load.format(0, "%j") + load.format(1, "%a") + load.format(2, "%j"))


def test_attribute_after_a_shared_prefix_stays_with_its_op():
    loop = "scf.if %c {{\n}} {}\n"
    ops = parse_body("".join(map(loop.format, ["{x}", "", "{y}"])), "%c: i1")
    assert [list(op.attrs) for op in ops] == [["x"], [], ["y"]]


def test_each_use_of_a_large_alias_counts_against_the_limit():
    aliases = '#a0 = "' + "x" * 1000 + '"\n'
    aliases += "".join(f"#a{n + 1} = [{', '.join([f'#a{n}'] * 8)}]\n" for n in range(2))
    uses = "".join(f"%{n} = arith.constant {{x = #a2}} 1 : i32\n" for n in range(20_000))
    with pytest.raises(IRError, match="the text that aliases add"):
        parse_ir(aliases + uses)


def test_generated_names_avoid_hints_of_the_same_form():
    symbols = ["g", "g_0", "g_1", "g_01", "g_1_2", "arg0"]
    globals_text = "".join(
        f"ml_program.global private mutable @{s}(0 : i32) : i32\n" for s in symbols
    )
    for seed in range(50):
        hints = random.Random(seed).choices(symbols, k=12)
        loads = "".join(f"%{n} = ml_program.global_load @{s} : i32\n" for n, s in enumerate(hints))
        program = parse_ir(f"{globals_text}func.func @f(%x: i1) {{\n{loads}return\n}}")
        print_program(program)
        expected, suffix = ["%arg0"], 0
        for hint in hints:
            name = "%" + hint
            while name in expected:
                name, suffix = f"%{hint}_{suffix}", suffix + 1
            expected.append(name)
        ops = walk_pre_order(program.module)
        assert [op.result.printed_name for op in ops if op.results] == expected[1:]


def create_generate_function(name, prologue="%x = arith.constant 1.0 : f32"):
    return f"""func.func @{name}() {{
      {prologue}
      %t = tensor.generate {{
      ^bb0(%i: index):
        %y = arith.addf %x, %x : f32
        tensor.yield %y : f32
      }} : tensor<4xf32>
      return
    }}
    """


def list_source_spans(op):
    """Return the names in `op` and all source offsets, relative to that of `op`."""
    spans = []
    for nested in walk_pre_order(op):
        arguments = [value for region in nested.regions for value in region.blocks[0].arguments]
        spans += [(nested.name, nested.source_offset), ("end", nested.source_end_offset)]
        spans += [(value.name, value.source_offset) for value in arguments + nested.results]
        spans += [(use.value.name, use.source_offset) for use in nested.op_operands]
    return [(name, offset - op.source_offset) for name, offset in spans]


def test_repeated_region_has_its_own_offsets_and_outer_values():
    program = parse_ir(create_generate_function("f") + create_generate_function("g"))
    first, second = program.module.body.ops
    assert list_source_spans(second) == list_source_spans(first)
    constant, generate, _ = second.body.ops
    assert generate.body.first.operands == [constant.result] * 2
    assert program.op_count == 12


@pytest.mark.parametrize(
    ("prologue", "message"),
    [
        ("", "undeclared SSA value name `%x`"),
        ("%x = arith.constant 1 : i32", "must be"),
        ("%x = arith.constant 1.0 : f32 %y = arith.negf %x : f32", "redefinition of .* '%y'"),
        ("%x = arith.constant 1.0 : f32 %i = arith.negf %x : f32", "redefinition of .* '%i'"),
    ],
)
def test_names_of_a_repeated_region_are_checked(prologue, message):
    with pytest.raises(IRError, match=message):
        parse_ir(create_generate_function("f") + create_generate_function("g", prologue))


@pytest.mark.parametrize("ending", [" {tag}", "\n{tag}", " // comment\n{tag}"])
def test_predicted_op_may_be_longer_than_its_template(ending):
    fill = "linalg.fill ins(%a : f32) outs(%m : memref<4x4xf32>)"
    ops = parse_body(f"{fill}\n" * 4 + f"{fill}{ending}\n{fill}")
    assert ["tag" in op.attrs for op in ops] == [False] * 4 + [True, False]


def test_generic_op_does_not_match_the_template_of_its_custom_form():
    lines = [f"%m{index} = memref.alloc(%i) : memref<?xf32>" for index in range(3)]
    lines += ['%m3 = "memref.alloc"(%i) : memref<?xf32>', "%c = arith.addf %a, %b : f32"]
    with pytest.raises(IRError):
        parse_body("\n".join(lines))
