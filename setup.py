"""Compiles `COMPILED_PACKAGES` with mypyc when a wheel is built. The rest is in pyproject.toml.

ONESHOT_BUILD=plain leaves the source as it is, and ONESHOT_BUILD=compiled fails where there is
no C compiler. ONESHOT_OPT_LEVEL=0 compiles soonest, and runs slower.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

# One compiled module imports another without a search of the file system, which speeds up start-up.
COMPILED_PACKAGES = ("ir", "analysis", "service/cli/opt")
UNCOMPILED_PATHS = (
    "ir/interpreter/",
    "ir/lowering/",
    "ir/execution_engine/",
    "ir/syntax/generate_tables.py",
    "ir/syntax/tables/",
    # pydantic reads the annotations of these TypedDicts, which mypyc would erase.
    "analysis/models/declared/schema.py",
    "analysis/report/schema.py",
    # Only text. Each process creates the strings of all compiled modules when it starts.
    "analysis/report/explanations/",
    # Entry points, and a module that few runs import.
    "service/cli/opt/__init__.py",
    "service/cli/opt/__main__.py",
    "service/cli/opt/expectations.py",
)
MODULES_PER_TRANSLATION_UNIT = 12
# The functions of mypyc's runtime that only error paths call. A slow path that rejoins the hot
# code must not be listed: GCC 12 then treats some of the loops after it as cold too.
COLD_FUNCTIONS = (
    "CPy_AddTraceback",
    "CPy_AttributeError",
    "CPy_TypeError",
    "CPy_TypeErrorTraceback",
)


def declare_cold_functions():
    """Return C declarations that move the paths to `COLD_FUNCTIONS` out of the hot code.

    Those paths would otherwise waste the instruction cache.
    """
    from mypyc.build import include_dir  # noqa: PLC0415 (slow to import)

    header = Path(include_dir(), "CPy.h").read_text(encoding="utf-8")
    names = [name for name in COLD_FUNCTIONS if f" {name}(" in header]
    return "#include <Python.h>\n#include <CPy.h>\n" + "".join(
        f"__typeof__({name}) {name} __attribute__((cold));\n" for name in names
    )


def merge_translation_units(sources):
    """Return `sources`, with mypyc's C files replaced by files that each include several.

    Each of those C files includes the same large header, which is then parsed less often.
    """
    modules = sorted(Path(path) for path in sources if Path(path).name.startswith("__native_"))
    units = []
    for index, group in enumerate(batched(modules, MODULES_PER_TRANSLATION_UNIT, strict=False)):
        unit = group[0].with_name(f"unit_{index}.c")
        includes = "".join(f'#include "{path.name}"\n' for path in group)
        unit.write_text(declare_cold_functions() + includes)
        units.append(str(unit))
    return units + [path for path in sources if Path(path) not in modules]


class ParallelBuild(build_ext):
    """mypyc makes one library of many C files, which setuptools would compile one at a time."""

    def build_extensions(self):
        compile_files = self.compiler.compile
        self.parallel = os.cpu_count()
        with ThreadPoolExecutor(os.cpu_count()) as pool:

            def compile_each(sources, **settings):
                units = merge_translation_units(sources)
                objects = pool.map(lambda path: compile_files([path], **settings), units)
                return [path for paths in objects for path in paths]

            self.compiler.compile = compile_each
            super().build_extensions()


def can_compile():
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    command = [*compiler, "-I", sysconfig.get_path("include"), "-c", "-o", os.devnull, "-xc", "-"]
    try:
        subprocess.run(command, input=b"#include <Python.h>\n", capture_output=True, check=True)
    except OSError, subprocess.CalledProcessError:
        return False
    return True


def create_extensions():
    build_kind = os.environ.get("ONESHOT_BUILD", "")
    if build_kind not in ("", "plain", "compiled"):
        sys.exit("ONESHOT_BUILD must be `plain` or `compiled`")
    # Metadata, source archives and editable installs need no C code.
    if build_kind == "plain" or not {"bdist_wheel", "build", "build_ext"} & set(sys.argv):
        return []
    if not can_compile():
        problem = "oneshot: found no C compiler with the Python headers"
        if build_kind == "compiled":
            sys.exit(problem)
        print(f"{problem}; installing the plain build, which is slower", file=sys.stderr)
        return []

    from mypyc.build import mypycify  # noqa: PLC0415 (slow to import)

    modules = sorted(
        path.as_posix()
        for package in COMPILED_PACKAGES
        for path in Path(package).rglob("*.py")
        if not path.as_posix().startswith(UNCOMPILED_PATHS)
    )
    compiled = mypycify(
        # Without our strict settings, so that a newer mypy's new warning cannot fail an install.
        ["--config-file=", "--ignore-missing-imports", "--cache-dir=build/mypy", *modules],
        opt_level=os.environ.get("ONESHOT_OPT_LEVEL", "2"),
        debug_level="0",
        multi_file=True,
        group_name="oneshot_bufferize",
        target_dir="build/c",
    )
    for extension in compiled:
        # Nor can a newer C compiler's. Without a PLT, each call into CPython saves a jump.
        extension.extra_compile_args = [*extension.extra_compile_args, "-Wno-error", "-fno-plt"]
    return compiled


setup(ext_modules=create_extensions(), cmdclass={"build_ext": ParallelBuild})
