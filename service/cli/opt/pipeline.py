"""Builds the passes that `--pass-pipeline` names."""

from collections.abc import Sequence

from analysis.driver.pass_manager import (
    Pass,
    PassFunction,
    PassInstrumentation,
    run_passes_unverified,
)
from analysis.interface.context import PassContext
from ir.core.diagnostics import truncate_text
from ir.core.operation import Operation
from ir.core.traits import ISOLATED, SYMBOL
from ir.dialects import builtin
from ir.syntax.lexer import IN_NAME, skip_characters
from service.cli.opt.flags import create_named_pass
from service.process import UserError

_MODULE_ANCHORS = ("builtin.module", "any")
_MODULE_PASSES = (
    "one-shot-bufferize",
    "drop-equivalent-buffer-results",
    "buffer-results-to-out-params",
    "mlprogram-pipeline-globals",
)


def parse_pipeline(text: str, instrumentations: Sequence[PassInstrumentation] = ()) -> list[Pass]:
    """Parse a textual pass pipeline, such as `builtin.module(func.func(cse), canonicalize)`.

    `instrumentations` observe the nested passes.
    """
    tokens = ["", *reversed(_split_tokens(text))]  # A stack; "" is the sentinel.
    anchor = _consume_token(tokens)
    if anchor not in _MODULE_ANCHORS or tokens[-1] != "(":
        raise UserError("expected the pass pipeline to be wrapped in `builtin.module(...)`")
    passes = _parse_pass_list(tokens, anchor, instrumentations)
    if tokens[-1]:
        raise _create_token_error(tokens[-1])
    return passes


def _split_tokens(text: str) -> list[str]:
    """Split `text` into names, options in braces, and single characters."""
    tokens: list[str] = []
    start = 0
    while start < len(text):
        end: int = skip_characters(text, start, IN_NAME)
        if end == start:
            end = _find_options_end(text, start) if text[start] == "{" else start + 1
        if not text[start].isspace():
            tokens.append(text[start:end])
        start = end
    return tokens


def _find_options_end(text: str, start: int) -> int:
    """Return the offset after the `}` that matches the `{` at `start`."""
    depth = 0
    for offset in range(start, len(text)):
        depth += 1 if text[offset] == "{" else -1 if text[offset] == "}" else 0
        if depth == 0:
            return offset + 1
    raise _create_token_error("{")


def _consume_token(tokens: list[str]) -> str:
    if not tokens[-1]:
        raise UserError("the pass pipeline ends too soon; are its parentheses balanced?")
    return tokens.pop()


def _create_token_error(token: str) -> UserError:
    return UserError(f"unexpected `{truncate_text(token)}` in the pass pipeline")


def _parse_pass_list(
    tokens: list[str], anchor: str, instrumentations: Sequence[PassInstrumentation]
) -> list[Pass]:
    passes: list[Pass] = []
    _consume_token(tokens)
    separator = _consume_token(tokens) if tokens[-1] == ")" else ","
    while separator == ",":
        passes += _parse_pipeline_element(tokens, anchor, instrumentations)
        separator = _consume_token(tokens)
    if separator != ")":
        raise _create_token_error(separator)
    return passes


def _parse_pipeline_element(
    tokens: list[str], anchor: str, instrumentations: Sequence[PassInstrumentation]
) -> list[Pass]:
    name = _consume_token(tokens)
    if not name[0].isalpha():
        raise _create_token_error(name)
    if tokens[-1] != "(":
        if name in _MODULE_PASSES and anchor not in _MODULE_ANCHORS:
            raise UserError(f"`{name}` runs on `builtin.module`, not on `{anchor}`")
        return [
            create_named_pass(
                name, _consume_token(tokens)[1:-1] if tokens[-1].startswith("{") else ""
            )
        ]
    if name == "builtin.module":
        passes = _parse_pass_list(tokens, name, instrumentations)
        return [_create_module_adaptor(passes, instrumentations)]
    if name not in ("func.func", "any"):
        raise UserError(f"passes can be nested under `builtin.module` or `func.func`, not `{name}`")
    passes = _parse_pass_list(tokens, "func.func", instrumentations)
    return [_create_function_adaptor(passes, name, instrumentations)]


def _create_function_adaptor(
    passes: list[Pass], anchor: str, instrumentations: Sequence[PassInstrumentation]
) -> Pass:
    """Return a pass that runs `passes` only on the top-level ops that match `anchor`.

    Function passes are independent across functions, so they run once on the module while the other
    ops are detached. Globals stay attached, since functions refer to them.
    """

    def is_visible(op: Operation) -> bool:
        if not op.regions:
            return op.definition.has_any_trait(SYMBOL)
        return op.definition.has_any_trait(ISOLATED) and anchor in (op.name, "any")

    def run_on_functions(context: PassContext) -> None:
        body = context.program.module.body
        detached = [(op, op.next) for op in body.ops if not is_visible(op)]
        for op, _ in detached:
            op.unlink()
        run_passes_unverified(passes, context, instrumentations)
        for op, next_op in reversed(detached):
            body.insert(op, next_op)

    return _create_adaptor(anchor, run_on_functions, passes)


def _create_module_adaptor(
    passes: list[Pass], instrumentations: Sequence[PassInstrumentation]
) -> Pass:
    def run_on_nested_modules(context: PassContext) -> None:
        outer = context.program.module
        op = outer.body.first
        while op is not None:
            if op.definition is builtin.MODULE:
                context.program.module = op
                run_passes_unverified(passes, context, instrumentations)
            op = op.next
        context.program.module = outer

    return _create_adaptor("builtin.module", run_on_nested_modules, passes)


def _create_adaptor(anchor: str, function: PassFunction, passes: list[Pass]) -> Pass:
    """Wrap `function`, which runs `passes` unverified, so that the outer pipeline verifies them."""
    return Pass(
        anchor, function, needs_verification=any(nested.needs_verification for nested in passes)
    )
