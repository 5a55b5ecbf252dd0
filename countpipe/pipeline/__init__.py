"""Dagster assets, checks, jobs and automation."""
