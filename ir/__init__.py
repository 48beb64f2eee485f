"""MLIR's intermediate representation. Nothing here knows about bufferization."""

# Compiled code imports these packages without a search of the file system, but searches for one
# that it first meets as the parent of a module. Every command needs them.
# ruff: noqa: F401
from ir import analysis, core, dialects, reader, syntax, transforms
from ir.dialects import common
