"""The entry point."""

import argparse
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    argparse.ArgumentParser(prog="berm").parse_args(argv)
    return 0
