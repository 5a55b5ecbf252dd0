"""CountBench (Paiss et al. 2023): its records and photos, and the object that each caption counts."""
