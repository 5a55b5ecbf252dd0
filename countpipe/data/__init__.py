"""Photos, downloads, label readers, the count table, splits and balancing."""
