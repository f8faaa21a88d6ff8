"""The benchmark suite: a harness, and one module with one .cl file per family."""
