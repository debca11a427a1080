"""The `relay-actors` command."""
