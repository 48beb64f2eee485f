"""The flags for the bufferization options and the declarations."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction

from analysis.interface.options import OPTION_SPECS


def add_option_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--models",
        action="append",
        metavar="FILE",
        help="declarations of your own ops and types; may be repeated",
    )
    parser.add_argument("--isolated", action="store_true", help="ignore `[tool.oneshot]`")
    group = parser.add_argument_group("bufferization options", argument_default=SUPPRESS)
    for spec in OPTION_SPECS.values():
        flag, text = "--" + spec.name.replace("_", "-"), spec.help.replace("%", "%%")
        if isinstance(spec.default, bool):
            text += " On by default." if spec.default else ""
            aliases = ["--" + spec.new_name.replace("_", "-")] if spec.new_name else []
            group.add_argument(flag, *aliases, action=BooleanOptionalAction, help=text)
        elif isinstance(spec.default, tuple):
            group.add_argument(flag, metavar="A,B", help=text)
        else:
            value = "|".join(spec.choices) or "N"
            group.add_argument(flag, metavar=value, help=f"{text} Default: {spec.default}.")
