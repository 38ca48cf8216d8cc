"""`berm fit`: `brm`."""

from argparse import ArgumentParser, Namespace

from berm_cli import options
from berm_cli.paths import UsageError
from berm_cli.result import Result

SUMMARY = "fit a model, and print its summary"
EXAMPLE = "berm fit 'rt ~ cond + (cond | id)' trials.csv --prior 'prior(normal(0, 50), class = b)' --save fit.nc"
TABLES = ("estimates", "priors", "draws")


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_priors(parser)
    options.add_sampling(parser)
    parser.add_argument("--reuse", **options.FLAG, help="do not sample if --save's file already holds this very fit")
    options.add_prob(parser)
    options.add_robust(parser)
    options.add_output(parser, TABLES)


def run(args: Namespace) -> Result:
    import berm
    from berm_cli import inputs, summaries

    if args.reuse and not args.save:
        raise UsageError("--reuse needs --save, which names the file.")
    inputs.check_save(args)
    file = args.save if args.reuse else None
    fit = berm.brm(**inputs.model(args), prior=inputs.priors(args), **options.sampling(args), file=file)
    if args.save and not args.reuse:
        fit.save(args.save)
    summaries.tell_seed(args, fit.sampling.seed)
    return summaries.summarise(fit, args.prob, bool(args.robust))
