"""Times each shape, option and pass at two sizes that are 10x apart."""

import math
from functools import partial

from helpers.server import ONESHOT, ONESHOT_OPT
from scripts.bench import shapes
from scripts.bench.harness import format_settings, run_command

from analysis.driver.pass_registry import PASS_NAMES
from analysis.interface.options import HEURISTICS, OPTION_SPECS

PASS = "--one-shot-bufferize=bufferize-function-boundaries"
MAX_GROWTH = 20  # For 10x the input. Quadratic work would take 100x the time.
_MAX_ROUNDS = 4  # A row that misses is measured again, and each size keeps its best time.
_TINY_SIZE = 20  # Its time must be start-up alone, without work that a budget caps.
# The options that need another option, or whose value is not one of a list of choices.
SPECIAL_SETTINGS = {
    "print_conflicts": {"print_conflicts": True, "test_analysis_only": True},
    "dump_alias_sets": {"dump_alias_sets": True, "test_analysis_only": True},
    "analysis_fuzzer_seed": {"analysis_fuzzer_seed": 7, "analysis_heuristic": "fuzzer"},
    "arena_mode": {"arena_mode": "arg", "arena": True},
    "buffer_alignment": {"buffer_alignment": 16},
    "library_paths": {"library_paths": "*/vendor/*"},
    "snapshot": {"snapshot": 1},
    "assume_dim": {"assume_dim": 16},
    "mlir_version": {"mlir_version": 24},
    "dialect_filter": {"dialect_filter": "tensor,bufferization"},
    "no_analysis_func_filter": {"no_analysis_func_filter": "main"},
}
SHAPE_BY_OPTION = {
    "dump_alias_sets": shapes.generate_conflicts,  # The output is quadratic in a set's size.
    "must_infer_memory_space": shapes.generate_memory_space_updates,  # No tensor in a signature.
}
BUFFER_PASS_PREFIXES = (
    "drop-equivalent",
    "buffer-",
    "static-memory",
    "canonicalize",
    "cse",
    "loop-invariant",
)


def list_option_settings():
    """Yield each option's name with each of its settings that is not the default."""
    for name, spec in OPTION_SPECS.items():
        if name in SPECIAL_SETTINGS:
            yield name, SPECIAL_SETTINGS[name]
        elif spec.choices:
            yield from ((name, {name: value}) for value in spec.choices if value != spec.default)
        else:
            yield name, {name: not spec.default}


def format_flag(word):
    name, _, value = word.partition("=")
    return {"true": f"--{name}", "false": f"--no-{name}"}.get(value, f"--{word}")


def create_actions(harness, settings, opt_flags=()):
    """Return, by interface, a function that bufferizes a file under `settings`."""
    words = format_settings(settings)
    return {
        "http": partial(harness.post_program, settings=settings),
        "oneshot": lambda path: run_command(
            [*ONESHOT, "bufferize", path, *map(format_flag, words)]
        ),
        "opt": lambda path: run_command([*ONESHOT_OPT, path, *opt_flags, " ".join([PASS, *words])]),
    }


def measure_growth(harness, name, shape, size, actions):
    """Print one row. The time of a tiny input is subtracted, so that start-up hides no growth."""
    cells, ratios = [], []
    for label, action in actions.items():
        paths = [harness.write_program(shape, n) for n in (_TINY_SIZE, size // 10, size)]
        times = [math.inf] * len(paths)
        for _ in range(_MAX_ROUNDS):
            times = [
                min(best, harness.measure_seconds(action, path, run_count))
                for best, path, run_count in zip(times, paths, (1, 2, 1), strict=True)
            ]
            if compute_growth(*times) <= MAX_GROWTH:
                break
        startup, small, large = times
        ratios.append(compute_growth(startup, small, large))
        cells.append(f"{label} {small * 1e3:5.0f} {large * 1e3:6.0f} ms {ratios[-1]:4.1f}x")
    harness.print_row(name, "  ".join(cells), max(ratios) <= MAX_GROWTH)


def compute_growth(startup, small, large):
    return (large - startup) / max(small - startup, small / 4)


def measure_shapes(harness):
    heuristics = [{"analysis_heuristic": name} for name in HEURISTICS[1:]]
    for shape, size in shapes.SHAPES.items():
        name = f"{shapes.get_shape_name(shape)}, {size} ops"
        measure_growth(harness, name, shape, size, create_actions(harness, {}))
        for settings in [*heuristics, {"optimize": True}, {"deallocate": True}]:
            actions = {"http": partial(harness.post_program, settings=settings)}
            measure_growth(harness, f"  {format_settings(settings)[0]}", shape, size, actions)
        actions = {"http": partial(harness.post_program, endpoint="analyze")}
        measure_growth(harness, "  /v1/analyze", shape, size // 2, actions)


def measure_options(harness):
    for name, settings in list_option_settings():
        shape = SHAPE_BY_OPTION.get(name, shapes.generate_mixed_ops)
        actions = create_actions(harness, settings)
        measure_growth(harness, format_settings(settings)[0], shape, 30_000, actions)


def measure_passes(harness):
    for name in PASS_NAMES:
        flags = [PASS, f"--{name}"] if name.startswith(BUFFER_PASS_PREFIXES) else [f"--{name}"]
        actions = {"opt": lambda path, flags=flags: run_command([*ONESHOT_OPT, path, *flags])}
        measure_growth(harness, f"--{name}", shapes.generate_mixed_ops, 30_000, actions)
