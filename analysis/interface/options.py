"""The one definition of the options, for JSON, query strings, flags and `pyproject.toml`."""

from collections.abc import Mapping
from typing import Any, Final, NamedTuple, final

from ir.core.diagnostics import truncate_text
from ir.core.lazy_pattern import LazyPattern
from ir.core.versions import DEFAULT_VERSION, NEWEST_VERSION, OLDEST_VERSION

HEURISTICS: Final = ("bottom-up", "top-down", "bottom-up-from-terminators", "fuzzer")
INFER_LAYOUT: Final = "infer-layout-map"
IDENTITY_LAYOUT: Final = "identity-layout-map"
DYNAMIC_LAYOUT: Final = "fully-dynamic-layout-map"
ARENA_MODES: Final = ("allocate", "arg")
_BOOLEANS: Final = {"true": True, "1": True, "": True, "false": False, "0": False}
# One `name` or `name=value` of a pass. Braces and quotes may enclose spaces.
_PASS_OPTION: Final[LazyPattern] = LazyPattern(r"""(?:\{[^}]*\}|"[^"]*"|'[^']*'|\S)+""")
_DELETE_QUOTES: Final = str.maketrans("", "", "\"'{}")


class OptionError(ValueError):
    """An unknown option, an invalid value, or mutually exclusive options."""


@final
class OptionSpec:
    """Describes an option, whose type is that of `default`: bool, int, str or tuple of strings."""

    def __init__(
        self,
        name: str,
        default: Any,
        help: str,
        choices: tuple[str, ...] = (),
        is_mlir_option: bool = False,
        enables_pass: bool = False,
        mlir_passes_before: str = "",
        mlir_passes_after: str = "",
        new_name: str = "",
    ) -> None:
        self.name = name
        self.default = default
        self.help = help
        self.choices = choices
        # Whether MLIR's `--one-shot-bufferize` has the option.
        self.is_mlir_option = is_mlir_option
        self.enables_pass = enables_pass
        # The mlir-opt flags with the same effect, before or after `--one-shot-bufferize`.
        self.mlir_passes_before = mlir_passes_before
        self.mlir_passes_after = mlir_passes_after
        self.new_name = new_name  # The name since LLVM 23, if it differs.


# The spec of each field of `BufferizationOptions`, in order, without its name.
_FIELD_SPECS: Final[list[OptionSpec]] = []


def _define_option(default: Any, help: str, **details: Any) -> Any:
    """Record the spec of the next field of `BufferizationOptions`, and return its `default`."""
    _FIELD_SPECS.append(OptionSpec("", default, help, **details))
    return default


def _define_mlir_option(
    default: Any, help: str, choices: tuple[str, ...] = (), new_name: str = ""
) -> Any:
    """Define an option that MLIR's pass has under the same name."""
    return _define_option(default, help, choices=choices, is_mlir_option=True, new_name=new_name)


def _define_extra_option(default: Any, help: str, choices: tuple[str, ...] = ()) -> Any:
    """Define an option that MLIR does not have."""
    return _define_option(default, help, choices=choices)


def _define_pass_option(help: str, mlir_before: str = "", mlir_after: str = "") -> Any:
    """Define a Boolean option that adds passes to the pipeline."""
    return _define_option(
        False, help, enables_pass=True, mlir_passes_before=mlir_before, mlir_passes_after=mlir_after
    )


# Not a dataclass: importing `dataclasses` would add a fifth to the start-up time of a command.
class BufferizationOptions(NamedTuple):
    """The defaults are those of the service and of `oneshot`; see also `MLIR_DEFAULTS`."""

    bufferize_function_boundaries: bool = _define_mlir_option(
        True, "Turn tensors in function signatures, calls and returns into buffers too."
    )
    function_boundary_type_conversion: str = _define_mlir_option(
        INFER_LAYOUT,
        "The layout of buffers in function signatures.",
        (INFER_LAYOUT, IDENTITY_LAYOUT, DYNAMIC_LAYOUT),
    )
    unknown_type_conversion: str = _define_mlir_option(
        DYNAMIC_LAYOUT,
        "The layout of a buffer whose layout cannot be inferred.",
        (DYNAMIC_LAYOUT, IDENTITY_LAYOUT),
    )
    allow_return_allocs_from_loops: bool = _define_mlir_option(
        False, "Accept loops that yield another buffer than they were given."
    )
    allow_unknown_ops: bool = _define_mlir_option(False, "Leave ops that have no model on tensors.")
    analysis_heuristic: str = _define_mlir_option(
        "bottom-up", "The order of the decisions.", HEURISTICS
    )
    analysis_fuzzer_seed: int = _define_mlir_option(0, "The seed of the `fuzzer` heuristic.")
    buffer_alignment: int = _define_mlir_option(
        64, "The alignment of new buffers in bytes; 0 leaves it out."
    )
    check_parallel_regions: bool = _define_mlir_option(
        True,
        "Give each thread of a parallel region its own copy of a tensor that it writes.",
        new_name="may_have_parallel_regions",
    )
    copy_before_write: bool = _define_mlir_option(
        False, "Skip the analysis, and copy before every write."
    )
    dialect_filter: tuple[str, ...] = _define_mlir_option(
        (), "Bufferize only the ops of these dialects."
    )
    no_analysis_func_filter: tuple[str, ...] = _define_mlir_option(
        (), "Do not analyze these functions; copy before every write in them."
    )
    must_infer_memory_space: bool = _define_mlir_option(
        False, "Make it an error if a buffer's memory space cannot be inferred."
    )
    use_encoding_for_memory_space: bool = _define_mlir_option(
        False, "Use a tensor's encoding as its buffer's memory space."
    )
    test_analysis_only: bool = _define_mlir_option(
        False, "Annotate the tensor IR instead of bufferizing it."
    )
    print_conflicts: bool = _define_mlir_option(False, "In the annotated IR, mark each conflict.")
    dump_alias_sets: bool = _define_mlir_option(
        False, "In the annotated IR, list each value's alias set."
    )
    print_generic: bool = _define_extra_option(False, "Print every op in generic form.")
    print_debuginfo: bool = _define_extra_option(False, "Print the location of every op.")
    nested_modules: bool = _define_extra_option(
        True, "Bufferize the functions of nested modules, which MLIR skips."
    )
    optimize: bool = _define_pass_option("Depart from MLIR's decisions to copy and allocate less.")
    keep_layouts: bool = _define_extra_option(
        False, "With `optimize`, keep every transposition and broadcast in its own buffer."
    )
    deallocate: bool = _define_pass_option(
        "Free each buffer that does not escape after its last use."
    )
    out_params: bool = _define_pass_option(
        "Turn buffer results into arguments that the caller allocates."
    )
    use_alloca: bool = _define_pass_option("Put buffers that do not escape on the stack.")
    arena: bool = _define_pass_option(
        "Put buffers that do not escape at planned offsets of one allocation. Implies `deallocate`."
    )
    arena_mode: str = _define_extra_option(
        "allocate",
        "With `arena`: whether a function allocates its arena, or takes it as its first argument.",
        ARENA_MODES,
    )
    cleanup: bool = _define_pass_option(
        "Fold casts, and drop self-copies and dead code from the result.",
        mlir_after="--canonicalize --cse --canonicalize",
    )
    eliminate_empty_tensors: bool = _define_pass_option(
        "Before the analysis, replace `tensor.empty` by the slice that its value ends up in.",
        mlir_before="--eliminate-empty-tensors",
    )
    generalize_pad: bool = _define_pass_option(
        "Before the analysis, turn each `tensor.pad` into a fill and an `insert_slice`."
    )
    mlir_version: int = _define_extra_option(
        0,
        f"The LLVM release, {OLDEST_VERSION} to {NEWEST_VERSION}, whose syntax is printed and "
        "whose decisions are followed; 0 infers it from the input.",
    )
    snapshot: int = _define_extra_option(
        0, "In a file of pass dumps, the number of the dump to use, from 1; 0 is the last."
    )
    assume_dim: int = _define_extra_option(
        0, "In the report, the value of every dynamic size and trip count; 0 keeps them symbolic."
    )
    library_paths: tuple[str, ...] = _define_extra_option(
        (
            "*/site-packages/*",
            "*/dist-packages/*",
            "*/lib/python3*/*",
            "*/Python3*/Lib/*",
            "<frozen *>",
            "<string>",
            "<eval_with_key>*",
        ),
        "Glob patterns for the source files that the report skips to find your own line of code.",
    )
    detail: str = _define_extra_option(
        "summary", "The level of detail of the report.", ("summary", "full")
    )


def _name_field_specs() -> dict[str, OptionSpec]:
    specs = dict(zip(BufferizationOptions._fields, _FIELD_SPECS, strict=True))
    for name, spec in specs.items():
        spec.name = name
    return specs


OPTION_SPECS: Final[dict[str, OptionSpec]] = _name_field_specs()
_OPTIONS_BY_NEW_NAME: Final[dict[str, str]] = {
    spec.new_name: spec.name for spec in OPTION_SPECS.values() if spec.new_name
}
DEFAULTS: Final[BufferizationOptions] = BufferizationOptions()
MLIR_DEFAULTS: Final[BufferizationOptions] = BufferizationOptions(
    bufferize_function_boundaries=False, nested_modules=False
)


def get_option_spec(key: str) -> OptionSpec | None:
    """Return the option that `key` names, with `-` or `_`, in any LLVM release."""
    name = key.replace("-", "_")
    return OPTION_SPECS.get(_OPTIONS_BY_NEW_NAME.get(name, name))


def parse_options(
    settings: Mapping[str, Any], base: BufferizationOptions = DEFAULTS
) -> BufferizationOptions:
    """Return `base` with `settings` applied. Names use `-` or `_`; values are typed or text."""
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        spec = get_option_spec(key)
        if spec is None:
            raise OptionError(_format_unknown_option_error(key))
        changes[spec.name] = _convert_option_value(spec, key, value)
    options = base._replace(**changes) if changes else base
    if options.copy_before_write and options.test_analysis_only and not base.test_analysis_only:
        # As in MLIR. An interface that always analyzes has `test_analysis_only` in its `base`.
        raise OptionError("`copy-before-write` cannot be used with `test-analysis-only`")
    _verify_option_combination(options)
    return options


def clear_annotation_options(options: BufferizationOptions) -> BufferizationOptions:
    """Return `options` without the options that annotate the tensor IR instead of rewriting it."""
    return options._replace(test_analysis_only=False, print_conflicts=False, dump_alias_sets=False)


def has_extra_passes(options: BufferizationOptions) -> bool:
    """Return whether `options` enables a pass besides the analysis and the rewrite."""
    return bool(_get_enabled_passes(options))


def inserts_deallocations(options: BufferizationOptions) -> bool:
    return options.deallocate or options.arena


def _get_enabled_passes(options: BufferizationOptions) -> list[OptionSpec]:
    specs = OPTION_SPECS.values()
    return [spec for spec in specs if spec.enables_pass and getattr(options, spec.name)]


def is_list_option(key: str) -> bool:
    """Return whether the option `key` takes a list, so that repeating it adds elements."""
    spec = OPTION_SPECS.get(key.replace("-", "_"))
    return spec is not None and isinstance(spec.default, tuple)


def split_pass_options(text: str) -> dict[str, str]:
    """Split `text`, in mlir-opt's syntax, into names and values: `a b=1 c=x,y d={x, y}`."""
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    settings: dict[str, str] = {}
    is_quoted = text.translate(_DELETE_QUOTES) != text
    for word in _PASS_OPTION.findall(text) if is_quoted else text.split():
        key, _, quoted = word.partition("=")
        value = quoted.translate(_DELETE_QUOTES).strip()
        is_repeated_list = key in settings and is_list_option(key)
        settings[key] = f"{settings[key]},{value}" if is_repeated_list else value
    return settings


def parse_boolean(text: str) -> bool | None:
    """Parse `true`, `false`, `1` or `0` in any case; "" is true. Return None for other text."""
    return _BOOLEANS.get(text.lower())


def parse_pass_option(key: str, text: str, default: Any) -> Any:
    """Parse `text`, the value of the pass option `key`, as the type of `default`: bool or int."""
    return _convert_option_value(OptionSpec(key, default, ""), key, text)


def has_mlir_equivalent(name: str) -> bool:
    """Return whether mlir-opt has an option or passes for the option `name`, with `-` or `_`."""
    spec = OPTION_SPECS.get(name.replace("-", "_"))
    return (
        spec is None
        or spec.is_mlir_option
        or bool(spec.mlir_passes_before or spec.mlir_passes_after)
    )


def format_mlir_opt_flags(
    options: BufferizationOptions, default_version: int = DEFAULT_VERSION
) -> str:
    """Return the flags that reproduce `options` in mlir-opt, omitting what MLIR does not have.

    They are for the release `options.mlir_version` or, if that is unset, `default_version`.
    """
    mlir_version = options.mlir_version or default_version
    if options.copy_before_write:  # MLIR rejects this option together with annotations.
        options = clear_annotation_options(options)
    settings: list[str] = []
    for name, spec in OPTION_SPECS.items():
        value = getattr(options, name)
        if spec.is_mlir_option and value != getattr(MLIR_DEFAULTS, name):
            text = ",".join(value) if isinstance(value, tuple) else str(value).lower()
            key = spec.new_name if spec.new_name and mlir_version >= 23 else name
            settings.append(key.replace("_", "-") + ("" if value is True else f"={text}"))
    passes = _get_enabled_passes(options)
    flags = [spec.mlir_passes_before for spec in passes]
    flags.append("--one-shot-bufferize" + (f'="{" ".join(settings)}"' if settings else ""))
    if not options.test_analysis_only:  # Folding would erase annotated ops.
        flags += [spec.mlir_passes_after for spec in passes]
    flags.append("--mlir-print-op-generic" if options.print_generic else "")
    flags.append("--mlir-print-debuginfo" if options.print_debuginfo else "")
    return " ".join([flag for flag in flags if flag])


def _format_unknown_option_error(key: str) -> str:
    from difflib import get_close_matches  # noqa: PLC0415 (slow to import, rarely needed)

    key = truncate_text(key, 60)
    names = [name.replace("_", "-") if "-" in key else name for name in OPTION_SPECS]
    return f"unknown option `{key}`; did you mean `{get_close_matches(key, names, 1, 0.0)[0]}`?"


def _convert_option_value(spec: OptionSpec, key: str, value: Any) -> Any:
    if isinstance(spec.default, bool):
        value = parse_boolean(value) if isinstance(value, str) else value
        is_valid, expected = isinstance(value, bool), "true or false"
    elif isinstance(spec.default, int):
        is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 20
        value = int(value) if is_digits else value
        is_valid, expected = (
            type(value) is int and 0 <= value < 1 << 32,
            "a number from 0 to 2^32 - 1",
        )
    elif isinstance(spec.default, tuple):
        value = value.replace(",", " ").split() if isinstance(value, str) else value
        is_valid = isinstance(value, (list, tuple)) and all(isinstance(word, str) for word in value)
        value, expected = tuple(value) if is_valid else value, "a list of names"
    else:
        is_valid, expected = value in spec.choices, "one of " + ", ".join(spec.choices)
    if not is_valid:
        raise OptionError(f"option `{key}` must be {expected}")
    return value


def _verify_option_combination(options: BufferizationOptions) -> None:
    if (options.print_conflicts or options.dump_alias_sets) and not options.test_analysis_only:
        raise OptionError("`print-conflicts` and `dump-alias-sets` require `test-analysis-only`")
    if options.no_analysis_func_filter and not options.bufferize_function_boundaries:
        raise OptionError("`no-analysis-func-filter` requires `bufferize-function-boundaries`")
    if options.must_infer_memory_space and options.use_encoding_for_memory_space:
        raise OptionError(
            "only one of `must-infer-memory-space` and `use-encoding-for-memory-space` is allowed"
        )
    if options.mlir_version and not OLDEST_VERSION <= options.mlir_version <= NEWEST_VERSION:
        raise OptionError(f"`mlir-version` must be from {OLDEST_VERSION} to {NEWEST_VERSION}")
    if options.arena_mode == "arg" and not options.arena:
        raise OptionError("`arena-mode=arg` requires `arena`")
    if options.buffer_alignment & (options.buffer_alignment - 1):
        raise OptionError("`buffer-alignment` must be 0 or a power of two")
