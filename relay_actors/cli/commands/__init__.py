"""One module for each subcommand, with a `command` in it. main.py imports only the one that is run."""
