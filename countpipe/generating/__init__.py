"""Generated pictures: shapes, bare surfaces, and the scenes that train the shipped counters."""
