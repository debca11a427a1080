"""`python -m relay_actors`: the `relay-actors` command."""

from .cli import main

if __name__ == "__main__":
    main()
