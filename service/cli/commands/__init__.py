"""The `oneshot` command. Each subcommand is a module of this package, imported only if it runs.

To add one, list it in `COMMANDS` and define `configure_parser(parser)`,
`run_command_line(arguments)`, which returns the exit code, and `FAILURE_EXIT_CODE`, which is used
when it raises an error.
"""

import argparse
import gc
import re
import sys
from argparse import Action, ArgumentParser, Namespace
from importlib import import_module
from typing import Any, override

COMMANDS = {
    "serve": "Start the HTTP service.",
    "bufferize": "Turn tensor IR into buffer IR.",
    "analyze": "Show which operands need a copy, and why, without rewriting.",
    "explain": "Describe the code of a finding, a warning or a gate rule.",
    "draft-models": "Draft declarations for the ops that have no model, for review.",
    "check": "Check programs against a copy budget, for CI.",
    "diff": "List the copies that a change to a program adds, removes or resizes.",
    "verify": "Check a bufferization by running both programs.",
    "lower": "Turn buffer IR into MLIR's llvm dialect, or into LLVM IR.",
    "run": "Execute a function of a tensor or buffer program.",
}
# argparse takes these for flags, unlike other negative numbers.
_NEGATIVE_NON_FINITE = ("-inf", "-infinity", "-nan")


class _CommandParser(ArgumentParser):
    """The parser of one subcommand."""

    def __init__(self, name: str) -> None:
        super().__init__(f"oneshot {name}", description=COMMANDS[name], allow_abbrev=False)

    @override
    def add_argument(self, *names: str, **settings: Any) -> Action:
        """Add the argument through its group, which skips the validation of its help text.

        That validation imports the modules for color and terminal size, a sixth of start-up.
        """
        group = self._optionals if names[0].startswith("-") else self._positionals
        return group.add_argument(*names, **settings)


def main() -> None:
    gc.disable()  # The imports alone would trigger dozens of garbage collections.
    from service.process import run_command  # noqa: PLC0415

    # oneshot has no translations, and argparse's search for them would import `locale`.
    vars(argparse)["_"] = str
    name = sys.argv[1] if sys.argv[1:] and sys.argv[1] in COMMANDS else _parse_command_name()
    parser = _CommandParser(name)
    command = import_module(f"service.cli.commands.{name.replace('-', '_')}")
    command.configure_parser(parser)
    arguments = _parse_arguments(parser, sys.argv[2:])
    run_command("oneshot", lambda: command.run_command_line(arguments), command.FAILURE_EXIT_CODE)


def _parse_command_name() -> str:
    """Return the subcommand, or exit after printing the help, the version or a usage error."""
    from service.process import format_version  # noqa: PLC0415

    parser = ArgumentParser("oneshot", description="One-Shot Bufferization for MLIR tensor IR.")
    parser.add_argument("--version", action="version", version=format_version("oneshot"))
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, text in COMMANDS.items():
        choices.add_parser(name, help=text)
    return str(parser.parse_args(sys.argv[1:2]).command)


def _parse_arguments(parser: ArgumentParser, argv: list[str]) -> Namespace:
    """Parse `argv`, accepting `--flag=false` as mlir-opt does.

    Suggest the nearest flag for an unknown one.
    """
    end = argv.index("--") if "--" in argv else len(argv)
    flags: list[str] = []
    for argument in argv[:end]:
        if argument.lower() in _NEGATIVE_NON_FINITE and flags[-1:] == ["--arg"]:
            flags[-1] += f"={argument}"
        else:
            flags.append(_rewrite_boolean_flag(parser, argument))
    arguments, unknown = parser.parse_known_args(flags + argv[end:])
    if unknown:
        from difflib import get_close_matches  # noqa: PLC0415 (slow to import, rarely needed)

        flags = [argument.partition("=")[0] for argument in unknown if argument.startswith("-")]
        if not flags:
            parser.error(f"unexpected argument `{unknown[0]}`")
        known_flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", parser.format_help())
        nearest = get_close_matches(flags[0], known_flags, 1, 0.0)[0]
        parser.exit(2, f"oneshot: error: unknown flag `{flags[0]}`; did you mean `{nearest}`?\n")
    return arguments


def _rewrite_boolean_flag(parser: ArgumentParser, argument: str) -> str:
    """Rewrite `--flag=1` to `--flag` and `--flag=0` to `--no-flag`.

    Return any other `argument` unchanged.
    """
    flag, separator, text = argument.partition("=")
    if not (separator and flag.startswith("--")):
        return argument
    from analysis.interface.options import OPTION_SPECS, parse_boolean  # noqa: PLC0415 (start-up)
    from service.gate.settings import SETTINGS  # noqa: PLC0415

    name = flag.removeprefix("--").removeprefix("no-")
    key = name.replace("-", "_")
    definition = OPTION_SPECS.get(key) or SETTINGS.get(key)
    if definition is None or not isinstance(definition.default, bool):
        return argument
    value = parse_boolean(text)
    if value is None:
        parser.exit(2, f"oneshot: error: `{flag}` must be true, false, 1 or 0\n")
    return f"--{name}" if value == (flag == f"--{name}") else f"--no-{name}"
