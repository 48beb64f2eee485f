"""`make bench`: times oneshot beside MLIR, and at two sizes that are 10x apart.

Each row is the best of a few runs. The exit status is 1 if a row misses its target.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from helpers.server import start_service
from helpers.support import MLIR_OPT
from scripts.bench import changes, comparisons, features, fixes, growth, memory, page
from scripts.bench.harness import Harness

SECTIONS = {
    "slow": comparisons.measure_slow_shapes,
    "models": comparisons.measure_models,
    "shapes": growth.measure_shapes,
    "options": growth.measure_options,
    "passes": growth.measure_passes,
    "changes": changes.measure_changes,
    "fixes": fixes.measure_fixes,
    "features": features.measure_features,
    "memory": memory.measure_memory,
    "page": page.measure_page,
    "large": comparisons.measure_large_inputs,
    "plot": comparisons.plot_growth,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="default: all but `plot`")
    parser.add_argument("--models", action="append", default=[], help="a model, or a directory")
    arguments = parser.parse_args()
    sections = [SECTIONS[name] for name in arguments.sections or SECTIONS.keys() - {"plot"}]
    needs_mlir = any(section.__module__ == comparisons.__name__ for section in sections)
    if not shutil.which("time") or (needs_mlir and not shutil.which(MLIR_OPT)):
        parser.error(f"install GNU time and, for the comparisons, {MLIR_OPT}")
    with (
        start_service(workers=os.cpu_count()) as server,
        tempfile.TemporaryDirectory() as directory,
    ):
        harness = Harness(server, Path(directory), arguments.models)
        for section in SECTIONS.values():
            if section in sections:
                section(harness)
    print(f"{harness.miss_count} rows miss their target")
    return int(harness.miss_count > 0)


if __name__ == "__main__":
    sys.exit(main())
