"""Resolves debug locations to lines of the user's source code, and totals the copies by line."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from ir.core import locations
from ir.core.attributes import unquote_string
from ir.core.diagnostics import IRError, replace_unprintable, truncate_text
from ir.core.locations import Location

if TYPE_CHECKING:
    from analysis.report.schema import Attribution, BufferCost, Origin, OriginTotal

# Without these bounds, n ops along one chain of call sites would need O(n^2) space.
MAX_FRAMES: Final = 64
_MAX_NAME_LENGTH: Final = 200
_SOURCE_LINE_WIDTH: Final = 100

# Returns the text of a file's line, or None. The commands supply one; the service has none.
type LineReader = Callable[[str, int], str | None]


@final
class ResolvedLocation:
    """The frames of a location, the innermost first, and its name scope."""

    def __init__(self, frames: list[Origin], user_frame: Origin | None, scope: str | None) -> None:
        self.frames = frames
        self.user_frame = user_frame
        self.scope = scope
        # A model that is installed as a package has only library frames.
        self.origin: Origin | None = user_frame or (frames[0] if frames else None)


@final
class OriginResolver:
    """Resolves each node of the location graph at most once, and only on demand."""

    def __init__(self, library_paths: tuple[str, ...]) -> None:
        """`library_paths` are glob patterns for the files that are not the user's own code."""
        self._library_paths = library_paths
        self._unknown = ResolvedLocation([], None, None)
        self._resolved: dict[Location, ResolvedLocation] = {}
        self._is_library_by_file: dict[str, bool] = {}

    def describe_location(self, location: Location | None) -> Attribution:
        resolved = self.resolve_location(location)
        return {
            "origin": resolved.origin,
            "origin_stack": resolved.frames,
            "origin_scope": resolved.scope,
        }

    def resolve_location(self, root: Location | None) -> ResolvedLocation:
        if root is None:
            return self._unknown
        resolved, stack = self._resolved, [root]
        while stack:
            location = stack[-1]
            if location in resolved:
                stack.pop()
            elif missing := [child for child in location.children if child not in resolved]:
                stack += missing
            else:
                children = [resolved[child] for child in location.children]
                resolved[location] = self._combine_children(location, children)
        return resolved[root]

    def _combine_children(
        self, location: Location, children: list[ResolvedLocation]
    ) -> ResolvedLocation:
        position = location.position
        if position is not None:
            frame: Origin = {
                "file": position.file,
                "line": position.line,
                "column": position.column,
            }
            is_library = self._is_library_file(position.file)
            return ResolvedLocation([frame], None if is_library else frame, None)
        if location.kind == locations.NAME:
            return _apply_name(location, children[0] if children else self._unknown)
        if location.kind == locations.CALL_SITE:
            return _join_call_site(children[0], children[1])
        return _select_best_part(children) if children else self._unknown

    def _is_library_file(self, file: str) -> bool:
        is_library = self._is_library_by_file.get(file)
        if is_library is None:
            from fnmatch import fnmatchcase  # noqa: PLC0415 (start-up counts)

            path = file.replace("\\", "/")
            is_library = self._is_library_by_file[file] = any(
                fnmatchcase(path, pattern) or fnmatchcase("/" + path, pattern)
                for pattern in self._library_paths
            )
        return is_library


def _apply_name(location: Location, child: ResolvedLocation) -> ResolvedLocation:
    """Resolve `"name"(child)`. Around a file position, a name without `/` is a function's."""
    name = truncate_text(unquote_string(location.prefix), _MAX_NAME_LENGTH)
    if child.frames and "/" not in name and location.children[0].resolve_alias().position:
        frame = child.frames[0].copy()
        frame["function"] = name
        return ResolvedLocation([frame], None if child.user_frame is None else frame, None)
    return ResolvedLocation(child.frames, child.user_frame, child.scope or name or None)


def _join_call_site(callee: ResolvedLocation, caller: ResolvedLocation) -> ResolvedLocation:
    start = int(callee.frames[-1:] == caller.frames[:1])  # A recursive frame is listed once.
    frames = callee.frames + caller.frames[start : start + MAX_FRAMES - len(callee.frames)]
    scope = callee.scope or caller.scope
    if callee.scope and caller.scope:
        scope = f"{caller.scope}/{callee.scope}"[-_MAX_NAME_LENGTH:]
    return ResolvedLocation(frames, callee.user_frame or caller.user_frame, scope)


def _select_best_part(parts: list[ResolvedLocation]) -> ResolvedLocation:
    """Return the first of the fused `parts` that has a user frame, or else any frame."""
    best = min(parts, key=lambda part: (part.user_frame is None, not part.frames))
    scopes = [part.scope for part in parts if part.scope]
    if best.scope or not scopes:
        return best
    return ResolvedLocation(best.frames, best.user_frame, scopes[0])


def compute_origin_totals(copies: list[BufferCost]) -> list[OriginTotal]:
    """Total `copies` by source line, in descending order of cost. A dynamic cost ranks first."""
    totals: dict[tuple[str, int], OriginTotal] = {}
    for copy in copies:
        origin = copy["origin"]
        if origin is None:
            continue
        file, line, size = origin["file"], origin["line"], copy["bytes"]
        total = totals.get((file, line))
        if total is None:
            total = totals[file, line] = {
                "file": file,
                "line": line,
                "copies": 0,
                "bytes_copied": 0,
                "dynamic_copies": 0,
            }
        total["copies"] += 1
        total["bytes_copied"] += size or 0
        total["dynamic_copies"] += int(size is None)
    return sorted(
        totals.values(),
        key=lambda total: (not total["dynamic_copies"], -total["bytes_copied"], -total["copies"]),
    )


def format_origin(origin: Origin) -> str:
    return f"{origin['file']}:{origin['line']}:{origin['column']}"


def format_source_line(read_line: LineReader | None, file: str, line: int) -> str:
    """Return `line` of `file`, trimmed and escaped, or "" if `read_line` cannot supply it."""
    text = None if read_line is None else read_line(file, line)
    return replace_unprintable(truncate_text((text or "").strip(), _SOURCE_LINE_WIDTH))


def resolve_error_origins(error: IRError, library_paths: tuple[str, ...]) -> None:
    """Set `origin` of `error` and of its additional errors, from their `location`."""
    resolver = OriginResolver(library_paths)
    for current in [error, *error.additional_errors]:
        current.origin = resolver.resolve_location(current.location).origin
