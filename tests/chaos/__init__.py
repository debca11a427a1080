"""A mixed workload under faults, and a checker of what came of it. tests/chaos/README.md describes it."""
