"""Counts as files: rows, totals, and labels that can be corrected and trained on."""
