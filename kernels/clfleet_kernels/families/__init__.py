"""The benchmarks. Each module lists its own in BENCHMARKS."""
