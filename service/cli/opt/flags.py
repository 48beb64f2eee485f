"""Parses a command line by LLVM's rules: flags take one or two dashes, and others name passes."""

from analysis.driver.pass_manager import Pass
from analysis.driver.pass_registry import PASS_NAMES, create_pass
from analysis.interface.options import OPTION_SPECS, parse_boolean
from ir.core.diagnostics import truncate_text
from service.process import UserError

SPLIT_MARKER = "// -----"

# Flag name to metavar and help text. A metavar in brackets marks an optional value.
_FLAGS = {
    "o": ("FILE", "Write the result there; it is left as it was if the run fails."),
    "pass-pipeline": ("TEXT", "The passes, as in 'builtin.module(cse,canonicalize)'."),
    "models": ("FILE", "Declarations of your own ops and tensor-like types; repeatable."),
    "mlir-version": ("N", "The LLVM release to print for and follow; by default, the input's."),
    "split-input-file": ("[MARKER]", f"Treat each chunk between `{SPLIT_MARKER}` on its own."),
    "output-split-marker": ("MARKER", "What to print between the chunks' results."),
    "verify-diagnostics": ("[only-expected]", "Check diagnostics against `expected-*` comments."),
    "allow-unregistered-dialect": ("", "Accept ops, types and attributes of unknown dialects."),
    "mlir-print-op-generic": ("", "Print every op in generic form."),
    "mlir-print-local-scope": ("", "Print no aliases."),
    "mlir-print-debuginfo": ("", "Print locations."),
    "mlir-elide-elementsattrs-if-larger": ("N", "Omit constants of more than N elements."),
    "mlir-elide-resource-strings-if-larger": ("N", "Omit resources of more than N characters."),
    "mlir-print-ir-before": ("PASS,...", "Dump the IR before these passes, to standard error."),
    "mlir-print-ir-after": ("PASS,...", "Dump the IR after these passes."),
    "mlir-print-ir-before-all": ("", "Dump the IR before each pass."),
    "mlir-print-ir-after-all": ("", "Dump the IR after each pass."),
    "mlir-print-ir-after-change": ("", "Omit the dump after a pass that changed nothing."),
    "mlir-timing": ("", "Report the time of each pass, to standard error."),
    "mlir-timing-display": ("tree|list", "Order that report by pipeline, or by time."),
    "verify-each": ("", "Verify the IR after each pass, and not only after the last."),
    "verify-roundtrip": ("", "Check that the input is unchanged by printing and parsing it."),
    "list-passes": ("", "Print the names of the passes."),
    "mlir-disable-threading": ("", "Accepted, and has no effect."),
    "version": ("", "Print the version, and which build this is."),
    "help": ("", "Print this text."),
}


class CommandLine:
    def __init__(self, arguments: list[str]) -> None:
        self.flags: dict[str, str] = {}  # An enabled boolean flag has an empty value.
        self.passes: list[tuple[str, str]] = []  # Pass name and option string.
        self.model_paths: list[str] = []
        inputs: list[str] = []
        remaining = iter(arguments)
        for argument in remaining:
            if argument == "--":
                inputs.extend(remaining)
            elif argument == "-" or not argument.startswith("-"):
                inputs.append(argument)
            else:
                name, equals, value = argument.lstrip("-").partition("=")
                name = "help" if name == "h" else name
                if name not in _FLAGS:
                    self.passes.append((name, value))
                elif equals or not _FLAGS[name][0][:1].isalpha():
                    self._set_flag(name, value)
                else:
                    self._set_flag(name, next(remaining, None))
        if len(inputs) > 1:
            raise UserError(
                f"expected one input file, but '{truncate_text(inputs[1])}' is a second"
            )
        if self.passes and "pass-pipeline" in self.flags:
            raise UserError(f"`--pass-pipeline` cannot be used with `--{self.passes[0][0]}`")
        if self.flags.get("verify-diagnostics", "") not in ("", "all", "only-expected"):
            raise UserError("`--verify-diagnostics` takes `all` or `only-expected`")
        if self.flags.get("mlir-timing-display", "tree") not in ("tree", "list"):
            raise UserError("`--mlir-timing-display` takes `tree` or `list`")
        self.input = inputs[0] if inputs else "-"

    def _set_flag(self, name: str, value: str | None) -> None:
        if value is None:
            raise UserError(f"`-{name}` requires a value")
        metavar = _FLAGS[name][0]
        if metavar == "N" and not (value.isdecimal() and len(value) < 20):
            raise UserError(f"`--{name}` must be a number")
        if name == "models":
            self.model_paths.append(value)
        elif metavar.endswith("...") and name in self.flags:
            self.flags[name] += f",{value}"
        elif metavar:
            self.flags[name] = value
        elif (enabled := parse_boolean(value)) is None:
            raise UserError(f"`--{name}` must be true or false")
        elif enabled:
            self.flags[name] = ""
        else:
            self.flags.pop(name, None)


def create_named_pass(name: str, options: str) -> Pass:
    if name not in PASS_NAMES:
        raise _create_unknown_flag_error(name, list(PASS_NAMES))
    return create_pass(name, options)


def _create_unknown_flag_error(name: str, passes: list[str]) -> UserError:
    from difflib import get_close_matches  # noqa: PLC0415 (slow to import, rarely needed)

    name = truncate_text(name, 80)
    close_matches = get_close_matches(name, [*passes, *_FLAGS], 1, 0.75)
    hint = (
        f"did you mean `--{close_matches[0]}`?"
        if close_matches
        else "`--help` lists those that it has"
    )
    return UserError(f"oneshot-opt has no pass or flag `--{name}`; {hint}")


def format_help(passes: list[str]) -> str:
    lines = ["usage: oneshot-opt [flags] [passes] [FILE]", "", "Flags, with one dash or two:"]
    for name, (value, text) in _FLAGS.items():
        lines.append(f"  {'-' * min(len(name), 2) + name + ' ' + value:<44}{text}")
    lines += ["", "Passes, run in the order given:", *[f"  --{name}" for name in passes]]
    lines += ["", 'Options of --one-shot-bufferize="NAME NAME=VALUE ...":']
    for spec in OPTION_SPECS.values():
        choices = "=" + "|".join(spec.choices) if spec.choices else ""
        lines += [f"  {spec.name.replace('_', '-')}{choices}", f"      {spec.help}"]
    return "\n".join(lines)
