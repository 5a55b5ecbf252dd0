"""Metrics, baselines and scoring a counter on a table."""
