"""`Worker` and the services it runs."""
