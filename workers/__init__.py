"""Apps to run with `relay-actors worker`, and to copy from."""
