"""Benchmarks. Run them with scripts/bench; docs/benchmarks.md gives the method and the figures."""
