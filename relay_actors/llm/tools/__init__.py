"""What a model can call, and where tools come from."""
