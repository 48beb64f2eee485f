"""Every reason for which the gate can fail, with the page that `oneshot explain` prints for it."""


class Rule:
    def __init__(self, code: str, checked: bool, title: str, description: str, remedy: str) -> None:
        self.code = code
        self.checked = checked  # If false, the gate could not decide, and the exit status is 2.
        self.title = title
        self.description = description
        self.remedy = remedy

    @property
    def text(self) -> str:
        """The page, as Markdown that is also readable as plain text."""
        from textwrap import fill  # noqa: PLC0415 (start-up counts)

        paragraphs = (self.description, self.remedy, f"Exit status: {1 if self.checked else 2}.")
        return "\n\n".join(fill(text, 88, break_on_hyphens=False) for text in paragraphs)


_REDUCE_COPIES = "`oneshot analyze FILE` gives the cause of each copy, and its fixes."
_ALL_RULES = [
    Rule(
        "max-copies",
        True,
        "There are more copies than the budget allows",
        "The file, or a function together with its callees, has more copy ops than `max-copies`. "
        "Every spelling of a copy counts, except a copy of a view onto itself.",
        _REDUCE_COPIES,
    ),
    Rule(
        "max-copy-bytes",
        True,
        "More bytes are copied than the budget allows",
        "The file, or one call of a function, copies more bytes than `max-copy-bytes`. The size "
        "of each copy is multiplied by trip counts and by call counts.",
        _REDUCE_COPIES,
    ),
    Rule(
        "max-moved-bytes",
        True,
        "More bytes are moved than the budget allows",
        "The copies, transpositions and other layout changes of the file, or of one call of a "
        "function, write more bytes than `max-moved-bytes`.",
        "`oneshot analyze FILE` lists them. `optimize` folds most transpositions and broadcasts.",
    ),
    Rule(
        "max-peak-bytes",
        True,
        "More memory is in use at once than the budget allows",
        "The peak heap usage plus the peak stack usage of a call exceeds `max-peak-bytes`.",
        "No buffer is freed unless `deallocate` is set. `optimize` also reuses buffers.",
    ),
    Rule(
        "argument-written",
        True,
        "A read-only argument is written in place",
        "An op uses the buffer of an argument that `read-only` names as its destination, so the "
        "caller's data is overwritten.",
        "Give the op another destination, or mark the argument `{bufferization.writable = false}`.",
    ),
    Rule(
        "miscompile",
        True,
        "MLIR can miscompile this line",
        "oneshot's output is correct, but MLIR can compute a wrong value from the same program.",
        "The message ends with a code, whose page `oneshot explain` prints. To accept the warning, "
        "record it in a baseline, or pass `--ignore-warning CODE`.",
    ),
    Rule(
        "regression",
        True,
        "A function copies more than the baseline records",
        "A function has more copies, or its copies move more bytes, than the baseline records. "
        "A function that is not recorded may have no copy.",
        f"{_REDUCE_COPIES} To accept the new cost, run with `--update-baseline`.",
    ),
    Rule(
        "not-equivalent",
        True,
        "The buffer program computes other values than the tensor program",
        "With `verify`, both programs were executed on the same inputs, and their results differ.",
        "`oneshot verify FILE` prints the inputs. Check what oneshot takes on trust: `restrict`, "
        "`bufferization.access` and declared models.",
    ),
    Rule(
        "unreadable",
        False,
        "A file or directory cannot be read",
        "The file cannot be opened or decompressed, or the directory cannot be listed.",
        "Repair the file or its permissions, or add it to `exclude`.",
    ),
    Rule(
        "no-files",
        False,
        "A path matches no program",
        "The path does not exist, or it contains no `.mlir` file that is not excluded.",
        "Correct the path, or `exclude`.",
    ),
    Rule(
        "missing-file",
        False,
        "A file in the baseline was not compared with it",
        "The baseline records a file under a searched path, but the file was deleted, renamed or "
        "excluded, or another `pyproject.toml` now applies to it.",
        "Restore the file, name it on the command line, or drop its record with "
        "`--update-baseline`.",
    ),
    Rule(
        "empty-file",
        False,
        "The file contains no operation",
        "The file has only whitespace, comments, aliases or empty modules. That is valid IR and "
        "within any budget, but it usually means that an export failed.",
        "Regenerate the file, or add it to `exclude`.",
    ),
    Rule(
        "invalid-ir",
        False,
        "The program was rejected",
        "The program failed to parse, to verify or to bufferize.",
        "`oneshot bufferize FILE` prints the whole diagnostic.",
    ),
    Rule(
        "left-on-tensors",
        False,
        "Ops stay on tensors, so their copies are not counted",
        "An op has no bufferization model, or the options exclude its dialect.",
        "Declare the op with `--models`, or set `allow-left-on-tensors`.",
    ),
    Rule(
        "unmeasured-op",
        False,
        "An unknown op on buffers may have a cost that is not counted",
        "An op that has no definition or declaration may copy or allocate, and a limit or a "
        "baseline covers that cost. It may do both if it defines a buffer or a pointer, or takes "
        "one and defines a handle. It may copy if it takes one together with a second buffer, a "
        "handle, a symbol or a loaded value, or if its result is stored. An op on one buffer "
        "alone, such as a print, passes.",
        "Declare the op with `--models`: `stored_to` on an operand states a copy, `allocates` on a "
        "result an allocation, and a declaration with neither that the op has no such cost. "
        "`allow-left-on-tensors` accepts the op without a declaration.",
    ),
    Rule(
        "open-budget",
        False,
        "A budget depends on run-time values",
        "The cost has a dynamic size, trip count or recursion depth as a factor, or a `read-only` "
        "argument belongs to a function that is not analyzed. A peak is also open if an unknown "
        "op returns a memref and takes none, until `models` declares that op.",
        "`assume-dim` gives every dynamic factor a value. A baseline compares dynamic costs "
        "without one.",
    ),
    Rule(
        "unmatched-budget",
        False,
        "A budget names a function or an argument that does not exist",
        "The `function` of a budget, or a `read-only` pattern, matches nothing in the file. This "
        "is an error so that a renaming cannot disable a budget.",
        "Correct the name, or restrict the budget with `files`.",
    ),
    Rule(
        "baseline-mismatch",
        False,
        "The baseline was recorded with other options",
        "The bufferization options or the declared models differ from those that the baseline "
        "records for this file, so the costs are not comparable.",
        "Use the recorded options, or record the new ones with `--update-baseline`.",
    ),
    Rule(
        "changed-factor",
        False,
        "A factor of a cost has no exact formula, and may differ from that of the baseline",
        "A copy or a layout change repeats in a loop with no counter or in a recursion, or depends "
        "on a bound or a size that is loaded, or that formulas only approximate, such as a "
        "difference or a minimum. The code that determines that factor has changed, so the cost "
        "may have risen.",
        "Review the change, and accept it with `--update-baseline`. A loop with constant bounds, "
        "or from 0 to an argument with a constant step, needs no such review.",
    ),
    Rule(
        "version-mismatch",
        False,
        "The server runs another version of oneshot",
        "Versions differ in what they count, so the result from `--server` would not be "
        "comparable with local budgets and baselines.",
        "Install the same version on both sides, or leave out `--server`.",
    ),
    Rule(
        "not-verified",
        False,
        "Executing the programs did not show whether they agree",
        "With `verify`, a program could not be executed, or no result could be compared.",
        "`oneshot verify FILE` gives the reason.",
    ),
    Rule(
        "no-answer",
        False,
        "The service or the worker returned no result",
        "The server was unreachable or refused the request, or the worker process died, usually "
        "for lack of memory.",
        "Check `--server` and ONESHOT_TOKEN, or lower `--jobs`.",
    ),
]
RULES = {rule.code: rule for rule in _ALL_RULES}
