"""The commands for whoever runs a namespace: one a module, over the public API."""
