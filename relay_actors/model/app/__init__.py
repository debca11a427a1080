"""`App`, and the definitions and typed handles that its decorators make."""
