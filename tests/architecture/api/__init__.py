"""The public API as a table: each name, and the promises that it makes. `scripts/api-snapshot` writes it down."""
