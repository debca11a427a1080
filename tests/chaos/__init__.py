"""A mixed workload under faults, and a checker of what came of it. docs/chaos.md describes it."""
