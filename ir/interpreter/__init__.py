"""Runs tensor and memref programs with NumPy, and compares what two programs compute."""
