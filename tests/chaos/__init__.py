"""A mixed workload under faults, and a checker of what came of it. docs/contributing/chaos.md describes it."""
