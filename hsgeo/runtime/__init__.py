"""Parallel execution, progress, JIT compilation and array types."""
