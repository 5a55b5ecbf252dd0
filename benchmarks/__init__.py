"""Measurements. Run each from the repository's root, as in ``uv run python -m benchmarks.accuracy DATA``."""
