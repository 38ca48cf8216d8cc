"""`python -m berm` is the `berm` command."""

import sys

from berm_cli.main import main

if __name__ == "__main__":
    sys.exit(main())
