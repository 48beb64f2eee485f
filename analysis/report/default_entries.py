"""The default values of the entries that a report can have thousands of.

Copying a dict and setting the fields that differ is about twice as fast as building it. The copies
share the lists of the default entry, so such a list must be replaced, never modified.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from analysis.report.schema import Buffer, BufferCost, Finding, Function, Label


def create_default_label() -> Label:
    return {
        "role": "source",
        "line": 0,
        "column": 0,
        "length": 0,
        "value": None,
        "message": "",
        "origin": None,
        "origin_stack": [],
        "origin_scope": None,
    }


def create_default_cost() -> BufferCost:
    return {
        "code": "",
        "message": "",
        "function": None,
        "line": 0,
        "column": 0,
        "bytes": None,
        "formula": None,
        "bytes_by_degree": None,
        "bytes_per_call": None,
        "executions": 1,
        "op": "",
        "buffer_op": "",
        "origin": None,
        "origin_stack": [],
        "origin_scope": None,
        "labels": [],
        "finding": 0,
        "fixes": [],
    }


def create_default_finding() -> Finding:
    return {
        "code": "",
        "message": "",
        "function": None,
        "line": 0,
        "column": 0,
        "count": 1,
        "bytes": 0,
        "formula": None,
        "bytes_allocated": 0,
        "copies": [],
        "allocations": [],
        "origin": None,
        "origin_stack": [],
        "origin_scope": None,
        "labels": [],
        "notes": [],
        "fixes": [],
    }


def create_default_buffer() -> Buffer:
    return {
        "line": 0,
        "column": 0,
        "bytes": None,
        "freed_after_line": None,
        "allocated_at_step": 0,
        "freed_at_step": None,
    }


def create_default_function() -> Function:
    return {
        "name": "",
        "symbol": "",
        "line": 0,
        "signature": "",
        "arguments": [],
        "equivalent_results": [],
        "alias_sets": [],
        "callees": [],
        "copies": 0,
        "dynamic_copies": 0,
        "bytes_copied": 0,
        "bytes_moved": 0,
        "has_dynamic_moves": False,
        "stack_bytes": 0,
        "peak_bytes": 0,
        "peak_buffers": [],
        "buffers": [],
        "result_owners": [],
    }
