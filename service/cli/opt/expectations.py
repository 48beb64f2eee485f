"""`--verify-diagnostics`: match diagnostics against `expected-error {{...}}` comments."""

import re
from typing import NamedTuple

from ir.core.diagnostics import Diagnostic, IRError, Source

_EXPECTATION = re.compile(
    r"expected-(error|note|remark|warning)(-re)? *(?:@([+-]\d{1,9}|above|below|unknown))?"
    r" *\{\{([^\r\n]*)\}\}[ \t]*(?![^\r\n])"
)


class _Expectation(NamedTuple):
    severity: str
    text: str
    pattern: re.Pattern[str]
    line: int | None  # None matches any line.
    position: int

    def matches(self, diagnostic: Diagnostic) -> bool:
        return (
            self.severity == diagnostic.severity
            and self.line in (None, diagnostic.line)
            and self.pattern.search(diagnostic.message) is not None
        )


def find_mismatches(
    source: Source, diagnostics: list[Diagnostic], only_expected: bool
) -> list[Diagnostic]:
    """Return an error for each expectation in `source` that none of `diagnostics` matches.

    Unless `only_expected` is set, also return one for each unexpected diagnostic. A note need not
    be expected, since oneshot attaches notes that MLIR does not.
    """
    try:
        expected = _parse_expectations(source)
    except IRError as error:
        return source.create_diagnostics(error)
    errors = [
        _create_unexpected_error(diagnostic)
        for diagnostic in diagnostics
        if not only_expected
        and diagnostic.severity != "note"
        and not any(expectation.matches(diagnostic) for expectation in expected)
    ]
    for expectation in expected:
        if not any(map(expectation.matches, diagnostics)):
            message = f'expected {expectation.severity} "{expectation.text}" was not produced'
            errors.append(source.create_diagnostic("error", message, expectation.position))
    return errors


def _create_unexpected_error(diagnostic: Diagnostic) -> Diagnostic:
    message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
    return Diagnostic(
        "error", message, diagnostic.line, diagnostic.column, diagnostic.excerpt, diagnostic.caret
    )


def _parse_expectations(source: Source) -> list[_Expectation]:
    matches = {
        source.get_line_and_column(m.start())[0]: m for m in _EXPECTATION.finditer(source.text)
    }
    expected = []
    for line, match in matches.items():
        severity, is_regex, line_designator, text = match.groups()
        target: int | None = None
        # Find the nearest line that is not itself an expectation.
        if line_designator in (
            "above",
            "below",
        ):
            target = line
            while target in matches:
                target += 1 if line_designator == "below" else -1
        elif line_designator != "unknown":
            target = line + int(line_designator or 0)
        pattern = _compile_pattern(text, match.start()) if is_regex else re.compile(re.escape(text))
        expected.append(_Expectation(severity, text, pattern, target, match.start()))
    return expected


def _compile_pattern(text: str, position: int) -> re.Pattern[str]:
    """Compile `text`, which is literal except for regular expressions between `{{` and `}}`."""
    parts = re.split(r"\{\{(.*?)\}\}", text)
    try:
        return re.compile(
            "".join(f"({p})" if index % 2 else re.escape(p) for index, p in enumerate(parts))
        )
    except re.error as error:
        raise IRError(f"invalid regex: {error}", position) from None
