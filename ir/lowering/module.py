"""Lowers a program: its modules, functions and globals."""

from ir.core.attributes import UNIT, TypedAttr, get_string_attr, get_symbol_ref_attr
from ir.core.builder import add_body
from ir.core.cloning import clone_op
from ir.core.dense_elements import DenseElementsAttr, DenseResourceAttr, parse_dense_attr
from ir.core.diagnostics import IRError
from ir.core.interning import Attribute
from ir.core.llvm_types import (
    POINTER,
    VOID,
    LLVMFunctionType,
    StructType,
    get_array_type,
    get_llvm_function_type,
)
from ir.core.operation import NO_ATTRS, Operation, Region, Value
from ir.core.program import Program
from ir.core.symbols import is_public
from ir.core.types import FunctionType, Type, get_tensor_type
from ir.dialects import builtin, llvm, memref, ml_program
from ir.dialects.common.functions import (
    get_arg_or_result_attrs,
    get_function_type,
    is_external,
    set_arg_or_result_attrs,
)
from ir.dialects.llvm_syntax import get_llvm_signature
from ir.lowering import (
    affine,
    calls,
    control,
    math,
    printing,
    relayout,
    scalars,
    structured,
    transfers,
    vectors,
    views,
)
from ir.lowering import memref as memref_rules
from ir.lowering.function_builder import LLVMFunctionBuilder
from ir.lowering.runtime_symbols import ModuleSymbols, get_linkage_attrs
from ir.lowering.translation import FunctionLowering, Rule, create_lowering_error
from ir.lowering.types import convert_argument_type, convert_signature, convert_type

RULES: dict[str, Rule] = scalars.RULES | math.RULES | control.RULES | affine.RULES | calls.RULES
RULES |= memref_rules.RULES | views.RULES | structured.RULES | relayout.RULES
RULES |= vectors.RULES | transfers.RULES | printing.RULES
_C_INTERFACE = "llvm.emit_c_interface"


def lower_program(program: Program) -> Program:
    """Return `program` in the llvm dialect. The argument is not modified."""
    return Program(
        program.source,
        lower_module(program.module),
        program.resources,
        program.op_count,
        program.mlir_version,
    )


def lower_module(source: Operation, entry: Operation | None = None) -> Operation:
    """Return the lowered copy of `source`. With `entry`, also define `ENTRY`, which calls it."""
    module = Operation(builtin.MODULE, source.source_offset)
    module.attrs, module.location = source.attrs, source.location
    module_symbols = ModuleSymbols(source, add_body(module, []))
    for op in source.body.ops:
        module_symbols.builder.source_offset, module_symbols.builder.location = (
            op.source_offset,
            op.location,
        )
        try:
            _lower_symbol(module_symbols, op)
        except IRError as error:
            raise create_lowering_error(op, error) from None
    if entry is not None:
        emit_entry_function(module_symbols, entry)
    module_symbols.link_library()
    return module


def _lower_symbol(module_symbols: ModuleSymbols, op: Operation) -> None:
    definition, body = op.definition, module_symbols.builder.block
    if definition.function is not None or definition is ml_program.FUNC:
        _lower_function(module_symbols, op)
    elif definition is memref.GLOBAL:
        _lower_buffer_global(module_symbols, op)
    elif definition is ml_program.GLOBAL:
        _lower_scalar_global(module_symbols, op)
    elif definition is builtin.MODULE:
        body.insert(lower_module(op))
    elif definition is llvm.FUNC and not is_external(op):
        function = module_symbols.builder.create(llvm.FUNC, [], [], op.attrs)
        lowering = FunctionLowering(module_symbols, RULES, function, get_llvm_signature(op).inputs)
        lowering.lower_cfg(op.regions[0], lowering.entry.arguments, lowering.lower_op)
    elif definition.dialect == "llvm" and not op.op_operands and not op.results:
        body.insert(clone_op(op, {}))
    else:
        raise IRError("only functions and globals are supported outside a function")


# Functions.


def _lower_function(module_symbols: ModuleSymbols, op: Operation) -> None:
    type, name = get_function_type(op), op.get_str_attr("sym_name")
    attrs = {key: value for key, value in op.attrs.items() if key in ("no_inline", "llvm.linkage")}
    if "llvm.linkage" in attrs:
        attrs["linkage"] = attrs.pop("llvm.linkage")
    elif not is_public(op) and not (is_external(op) and _C_INTERFACE not in op.attrs):
        attrs |= get_linkage_attrs("private")
    function = module_symbols.declare_function(name, convert_signature(type), **attrs)
    _copy_arg_and_result_attrs(op, function, type)
    if is_external(op) and _C_INTERFACE not in op.attrs:
        function.add_region(Region())
        return
    lowering = FunctionLowering(module_symbols, RULES, function, convert_signature(type).inputs)
    if is_external(op):
        _call_c_interface(lowering, name, type)
        return
    lowering.lower_cfg(
        op.regions[0],
        calls.pack_arguments(lowering, type.inputs, lowering.entry.arguments),
        lowering.lower_op,
    )
    if _C_INTERFACE in op.attrs:
        _emit_c_interface_wrapper(module_symbols, name, type)


def _copy_arg_and_result_attrs(op: Operation, function: Operation, type: FunctionType) -> None:
    """Copy to `function` the attributes of each argument or result that lowers to one value."""
    attrs = []
    for index, input in enumerate(type.inputs):
        count = len(convert_argument_type(input))
        attrs += (
            [_get_preserved_attrs(op, "arg_attrs", index)] if count == 1 else [NO_ATTRS] * count
        )
    set_arg_or_result_attrs(function, "arg_attrs", attrs)
    if len(type.results) == 1 and not type.results[0].is_buffer:
        set_arg_or_result_attrs(function, "res_attrs", [_get_preserved_attrs(op, "res_attrs", 0)])


def _get_preserved_attrs(op: Operation, key: str, index: int) -> dict[str, Attribute]:
    attrs = get_arg_or_result_attrs(op, key, index)
    return {name: attrs[name] for name in attrs if not name.startswith("bufferization.")}


def _get_c_interface(name: str, type: FunctionType) -> tuple[str, LLVMFunctionType, bool]:
    """Return the name and type of the C interface, and whether it has a result pointer.

    Descriptors are passed by pointer. A struct result is written through the first argument.
    """
    result = convert_signature(type).result
    inputs = [POINTER if input.is_buffer else convert_type(input) for input in type.inputs]
    if isinstance(result, StructType):
        return f"_mlir_ciface_{name}", get_llvm_function_type([POINTER, *inputs], VOID), True
    return f"_mlir_ciface_{name}", get_llvm_function_type(inputs, result), False


def _call_c_interface(lowering: FunctionLowering, name: str, type: FunctionType) -> None:
    c_name, c_type, has_result_pointer = _get_c_interface(name, type)
    result = convert_signature(type).result
    arguments = [lowering.emit_entry_alloca(result)] if has_result_pointer else []
    for input, part in zip(
        type.inputs,
        calls.pack_arguments(lowering, type.inputs, lowering.entry.arguments),
        strict=True,
    ):
        value = part if isinstance(part, Value) else part.pack(lowering)
        arguments.append(lowering.emit_entry_alloca(value.type) if input.is_buffer else value)
        if input.is_buffer:
            lowering.store(value, arguments[-1])
    call = lowering.emit_call(get_symbol_ref_attr(c_name), c_type, arguments)
    lowering.emit_void_op(
        "return", [lowering.load(arguments[0], result)] if has_result_pointer else call.results
    )
    _declare_unique_function(lowering.module_symbols, c_name, c_type).add_region(Region())


def _emit_c_interface_wrapper(module_symbols: ModuleSymbols, name: str, type: FunctionType) -> None:
    c_name, c_type, has_result_pointer = _get_c_interface(name, type)
    lowering = FunctionLowering(
        module_symbols,
        RULES,
        _declare_unique_function(module_symbols, c_name, c_type),
        c_type.inputs,
    )
    fields: list[Value] = []
    for input, argument in zip(
        type.inputs, lowering.entry.arguments[has_result_pointer:], strict=True
    ):
        fields += calls.unpack_argument(
            lowering,
            input,
            lowering.load(argument, convert_type(input)) if input.is_buffer else argument,
        )
    call = lowering.emit_call(get_symbol_ref_attr(name), convert_signature(type), fields)
    if has_result_pointer:
        lowering.store(call.result, lowering.entry.arguments[0])
    lowering.emit_void_op("return", [] if has_result_pointer else call.results)


def _declare_unique_function(
    module_symbols: ModuleSymbols, name: str, type: LLVMFunctionType
) -> Operation:
    if module_symbols.create_unique_name(name) != name:
        raise IRError(f"the name `{name}` is already defined")
    return module_symbols.declare_function(name, type)


ENTRY = "oneshot.entry"


def emit_entry_function(module_symbols: ModuleSymbols, function: Operation) -> None:
    """Define `ENTRY`, which calls `function`.

    Its parameter is an array of pointers: one per argument, then one per result.
    """
    type = get_function_type(function)
    lowering = FunctionLowering(
        module_symbols,
        RULES,
        _declare_unique_function(module_symbols, ENTRY, get_llvm_function_type([POINTER], VOID)),
        [POINTER],
    )
    count = len(type.inputs) + len(type.results)
    addresses = [
        lowering.load(lowering.emit_gep(lowering.entry.arguments[0], POINTER, n), POINTER)
        for n in range(count)
    ]
    fields: list[Value] = []
    for input, address in zip(type.inputs, addresses, strict=False):
        fields += calls.unpack_argument(
            lowering, input, lowering.load(address, convert_type(input))
        )
    call = lowering.emit_call(
        get_symbol_ref_attr(function.get_str_attr("sym_name")), convert_signature(type), fields
    )
    results = calls.unpack_call_results(lowering, call, len(type.results))
    for result, address in zip(results, addresses[len(type.inputs) :], strict=True):
        lowering.store(result, address)
    lowering.emit_void_op("return", [])


# Globals.


def _emit_global(
    module_symbols: ModuleSymbols,
    op: Operation,
    type: Type,
    value: Attribute | None,
    constant: bool,
) -> None:
    """Emit the global for `op`. It is external if `value` is None, and zeroed if it is `UNIT`."""
    attrs: dict[str, Attribute] = {
        "sym_name": get_string_attr(op.get_str_attr("sym_name")),
        "global_type": type,
    }
    attrs |= get_linkage_attrs("external" if value is None or is_public(op) else "private")
    attrs |= {"constant": UNIT} if constant else {}
    attrs |= {"alignment": op.attrs["alignment"]} if "alignment" in op.attrs else {}
    attrs |= {"value": value} if isinstance(value, TypedAttr) else {}
    global_op = module_symbols.builder.create(llvm.GLOBAL, [], [], attrs)
    if value is UNIT:
        builder = LLVMFunctionBuilder(global_op, [])
        builder.emit_void_op("return", [builder.emit_value("mlir.zero", [], type)])
    else:
        global_op.add_region(Region())


def _lower_buffer_global(module_symbols: ModuleSymbols, op: Operation) -> None:
    buffer, value = memref.get_global_type(op), op.attrs.get("initial_value")
    if buffer.layout is not None:
        raise IRError("a global must have the identity layout")
    if not (
        value is None or value is UNIT or isinstance(value, DenseElementsAttr | DenseResourceAttr)
    ):
        raise IRError("the initial value is not a dense constant")
    type = convert_type(buffer.element_type)
    for size in reversed(buffer.shape or (1,)):
        type = get_array_type(size, type)
    if value is not None and buffer.get_element_count() == 0:
        value = UNIT
    elif isinstance(value, DenseElementsAttr) and not buffer.shape:
        value = parse_dense_attr(value.literal, get_tensor_type((1,), buffer.element_type))
    _emit_global(module_symbols, op, type, value, "constant" in op.attrs)


def _lower_scalar_global(module_symbols: ModuleSymbols, op: Operation) -> None:
    type, value = convert_type(ml_program.get_global_type(op)), op.attrs.get("value", UNIT)
    if ml_program.is_extern(value):
        _emit_global(module_symbols, op, type, None, False)
    else:
        value = value if value is UNIT else scalars.convert_constant_attr(value)
        _emit_global(module_symbols, op, type, value, "is_mutable" not in op.attrs)
