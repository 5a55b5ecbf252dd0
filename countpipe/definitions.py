"""The Dagster code location."""

from countpipe.pipeline.catalogue import build_definitions

defs = build_definitions()
