"""Photos, downloads, label readers, the count table, balancing and generated pictures."""
