"""The entry point: parse, run one command, and turn whatever goes wrong into a message and an exit code."""

import argparse
import errno
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from enum import IntEnum
from typing import NoReturn

from berm_cli import terminal
from berm_cli.commands import COMMANDS
from berm_cli.paths import UsageError, check_paths


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130  # as a shell reports SIGINT
    CLOSED_PIPE = 141  # and SIGPIPE


_EPILOG = (
    "'berm COMMAND --help' lists a command's options. Exit codes: 0 done; 1 failed, as on a full disk; 2 bad input; "
    "3 did not converge (the results are still written); 130 interrupted; 141 closed pipe."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Without the usage, whose twenty lines would bury the message."""
        raise UsageError(f"{message}\n'{self.prog} --help' lists the options.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        terminal.write(f"berm {version('berm')}\n")
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    description = "brms-style Bayesian mixed models, meta-analysis and Bayes factors."
    parser = _Parser(prog="berm", description=description, epilog=_EPILOG, allow_abbrev=False)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        own = subparsers.add_parser(
            name,
            help=command.SUMMARY,
            description=command.SUMMARY,
            epilog=f"example:\n  {command.EXAMPLE}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or a new option could break a script
        )
        command.configure(own)
        own.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with `argv`, by default the process's own, and return its exit code."""
    try:
        terminal.use_utf8()
        try:
            args = make_parser().parse_args(argv)
        except SystemExit:  # after the help or the version
            terminal.write("")  # flushes, while a closed pipe can still be handled
            return Exit.DONE
        check_paths(args)
        return _run(args)
    except UsageError as error:
        return _stop(Exit.BAD_INPUT, f"error: {error}")
    except KeyboardInterrupt:
        return _stop(Exit.INTERRUPTED, "interrupted")
    except BrokenPipeError:
        return Exit.CLOSED_PIPE
    except OSError as error:
        return _stop(Exit.FAILED, f"error: {error}")
    except MemoryError:
        return _stop(Exit.FAILED, "error: There is not enough memory.")


def _run(args: argparse.Namespace) -> Exit:
    from berm import BermError, BermWarning, ConvergenceWarning
    from berm_cli.output import render

    try:
        # What a library prints must not mix with the results.
        with terminal.shown_warnings(BermWarning) as warned, redirect_stdout(sys.stderr):
            text = render(args.run(args), args)
    except BermError as error:
        is_machine = getattr(error.__context__, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
        return _stop(Exit.FAILED if is_machine else Exit.BAD_INPUT, f"error: {error}")
    terminal.write(text)
    return Exit.NOT_CONVERGED if ConvergenceWarning in warned.values() else Exit.DONE


def _stop(code: Exit, message: str) -> Exit:
    terminal.tell(message)
    return code
