"""`berm predict`: a fit's `predict` and `fitted`."""

from argparse import ArgumentParser, Namespace

from berm_cli import options
from berm_cli.paths import Input, UsageError
from berm_cli.result import Result

SUMMARY = "predict the fitted rows, or new ones, from a saved fit"
EXAMPLE = "berm predict fit.nc --newdata planned.csv --re-formula NA --method epred --output means.csv"


def configure(parser: ArgumentParser) -> None:
    options.add_saved(parser)
    parser.add_argument("--newdata", dest="data", type=Input, metavar="FILE", help="(default: the fitted rows)")
    parser.add_argument(
        "--method",
        choices=("predict", "epred", "linpred"),
        default="predict",
        help="new responses (the default), their expected value, or the linear predictor",
    )
    parser.add_argument("--re-formula", metavar="TERMS", help="the group terms to use, such as '(1 | id)'; NA for none")
    parser.add_argument("--allow-new-levels", **options.FLAG, help="draw the effects of groups that were not fitted")
    parser.add_argument("--ndraws", type=int, metavar="N", help="use a random subset of the draws")
    parser.add_argument("--seed", type=int, metavar="N", help="(default: one that follows from the fit's)")
    parser.add_argument("--resp", help="one of several responses")
    parser.add_argument("--dpar", help="a distributional parameter, such as sigma")
    parser.add_argument("--nlpar", help="a non-linear parameter")
    options.add_prob(parser)
    options.add_robust(parser)
    options.add_reading(parser)
    options.add_output(parser)


def run(args: Namespace) -> Result:
    import numpy as np
    import pandas as pd

    from berm import Fit
    from berm.inference.estimates import central_interval
    from berm_cli import inputs

    if (reading := options.given(args, *options.READING)) and not args.data:
        raise UsageError(f"--{next(iter(reading))} needs --newdata.")
    if not isinstance(fit := inputs.saved_fit(args), Fit):
        raise UsageError("A structural equation model predicts no rows. Use 'berm summary --table scores'.")
    newdata = inputs.new_data(args, fit) if args.data else None
    names = ("re_formula", "allow_new_levels", "ndraws", "seed", "resp", "dpar", "nlpar", "robust")
    settings = options.given(args, *names)
    settings["probs"] = [round(p, 15) for p in central_interval(args.prob)]  # so 0.025, to the last bit
    if args.method == "predict":
        table = pd.DataFrame(fit.predict(newdata, **settings))
    else:
        table = pd.DataFrame(fit.fitted(newdata, scale="response" if args.method == "epred" else "linear", **settings))
    if table.columns.nlevels > 1:
        table.columns = [f"{statistic}.{label}" for label, statistic in table.columns]
    # Rows count from 1, as in berm's messages. An incomplete row that the fit left out leaves a gap.
    rows = fit.kept if newdata is None else np.arange(len(table))
    return Result({"predictions": lambda: table.set_axis(rows + 1).rename_axis("row")})
