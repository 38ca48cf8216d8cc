"""`berm priors`: `get_prior`."""

from argparse import ArgumentParser, Namespace

from berm_cli import options
from berm_cli.result import Result

SUMMARY = "list the parameters of a model that take a prior, with their defaults"
EXAMPLE = "berm priors 'rt ~ cond + (cond | id)' trials.csv --output priors.csv"


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_output(parser)


def run(args: Namespace) -> Result:
    import berm
    from berm_cli import inputs

    return Result({"priors": lambda: berm.get_prior(**inputs.model(args))})
