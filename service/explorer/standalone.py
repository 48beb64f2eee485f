"""Renders the explorer as one read-only HTML file that makes no network requests."""

import gc
import re
from base64 import b64encode
from hashlib import sha256
from typing import Any

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest
from analysis.interface.options import BufferizationOptions, clear_annotation_options
from analysis.interface.yield_mismatch import YIELD_NOT_EQUIVALENT
from analysis.report.schema import Report
from ir.core.diagnostics import IRError, replace_unprintable
from service.cli.files import split_output
from service.encoding import to_json
from service.explorer.elision import elide_constants
from service.explorer.page import STATIC_DIRECTORY, STYLE_SHEETS, build_security_policy, render_page

_ENTRY = "standalone.js"
# A module at a `data:` URL has no base URL, so its imports must go through the import map.
_RELATIVE_IMPORT = re.compile(r'(?<= from ")(?:\./|\.\./vendor/)([\w-]+\.js)(?=";)')


def render_standalone_page(job: CompileRequest, report: Report) -> str:
    """Return the HTML for `job`, given the `report` that `run_analysis` produced for it."""
    options = clear_annotation_options(job.options)
    output = _build_output_state(job, options)
    if "diagnostics" in output and (assumed_options := _get_assumed_options(report, options)):
        options = options._replace(**assumed_options)
        if "ir" in (assumed_output := _build_output_state(job, options)):
            output |= assumed_output | {"assumed_options": assumed_options}
    name = replace_unprintable(job.source.name)
    source, column_shifts = elide_constants(job.source.text)
    state = {
        "name": name,
        "source": source,
        "column_shifts": [shift._asdict() for shift in column_shifts],
        "report": report,
        "output": output,
        "plans": [
            _build_memory_plan(job, options._replace(optimize=optimize, deallocate=True))
            for optimize in (False, True)
        ],
        "arena": _build_memory_plan(job, options._replace(arena=True)),
    }
    data = to_json(state).decode().replace("<", "\\u003c")  # Prevents `</script>` in the data.
    nonce = sha256(data.encode()).hexdigest()  # `data` cannot contain its own hash.
    styles = "".join(
        (STATIC_DIRECTORY / sheet).read_text(encoding="utf-8") for sheet in STYLE_SHEETS
    )
    security_policy = build_security_policy(
        f"script-src 'nonce-{nonce}'", f"style-src 'nonce-{nonce}'"
    )
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{security_policy}">',
        f'<style nonce="{nonce}">{styles}</style>',
        f'<script type="importmap" nonce="{nonce}">{_build_import_map()}</script>',
        f'<script type="module" nonce="{nonce}">import "{_ENTRY}";</script>',
        f'<script type="application/json" id="state">{data}</script>',
        f"<!--\n{(STATIC_DIRECTORY / 'vendor' / 'LICENSES.txt').read_text(encoding='utf-8')}-->",
    ]
    return render_page(f"{name} - oneshot", head)


def _get_assumed_options(report: Report, options: BufferizationOptions) -> dict[str, Any]:
    """Return the changes to `options` with which bufferization accepts what `report` describes."""
    assumed: dict[str, Any] = {}
    if any(finding["code"] == YIELD_NOT_EQUIVALENT for finding in report["findings"]):
        assumed["allow_return_allocs_from_loops"] = True
    if report["left_on_tensors"] and not options.allow_unknown_ops:
        assumed["allow_unknown_ops"] = True
    for number, snapshot in enumerate(report.get("snapshots", [])[:-1], start=1):
        if snapshot["is_reported"] and not options.snapshot:
            assumed["snapshot"] = number
    return assumed


def _build_output_state(job: CompileRequest, options: BufferizationOptions) -> dict[str, Any]:
    gc.collect()  # The collector is disabled, and the previous run's IR holds the constants.
    try:
        compile_result = run_bufferization(
            job._replace(options=options._replace(detail="full")), report=False
        )
    except IRError as error:
        return {
            "diagnostics": [
                diagnostic.to_dict() for diagnostic in job.source.create_diagnostics(error)
            ]
        }
    return {
        "ir": elide_constants("".join(split_output(compile_result.text_chunks)))[0],
        "line_map": compile_result.line_map,
    }


def _build_memory_plan(job: CompileRequest, options: BufferizationOptions) -> dict[str, Any]:
    gc.collect()
    try:
        report = run_bufferization(job._replace(options=options._replace(detail="summary"))).report
    except IRError as error:
        return {"failure": replace_unprintable(error.message)}
    return {
        "summary": report["summary"],
        "functions": report["functions"],
        "findings": report["findings"],
    }


def _build_import_map() -> str:
    files = {path.name: path for path in STATIC_DIRECTORY.glob("*/*.js")}
    imports: dict[str, str] = {}
    pending = [_ENTRY]
    while pending:
        if (name := pending.pop()) not in imports:
            text = files[name].read_text(encoding="utf-8")
            pending += _RELATIVE_IMPORT.findall(text)
            module = b64encode(_RELATIVE_IMPORT.sub(r"\1", text).encode()).decode()
            imports[name] = f"data:text/javascript;base64,{module}"
    return to_json({"imports": imports}).decode()
