"""Benchmarks. Run them with scripts/bench; docs/reference/benchmarks.md gives the method and the figures."""
