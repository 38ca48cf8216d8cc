"""What a Bayesian structural equation model puts in a file.

Its rows are saved written out, with the priors in use, so that later defaults cannot change it.
"""

from typing import Any, TypeVar

from berm.analyses.sem.moments import Moments
from berm.analyses.sem.posterior import SemPosterior
from berm.analyses.sem.ram import Ram
from berm.analyses.sem.spec import SemSpec
from berm.analyses.sem.structure import Row, Structure
from berm.atomic import FileError, PathLike
from berm.design.data import Data
from berm.design.origin import Keep
from berm.formula.parser import parse
from berm.io.saved import container, fits, models, tables

KIND = "sem"
AnyFit = TypeVar("AnyFit", bound=SemPosterior)


def save(fit: SemPosterior, path: PathLike, keep: Keep = None) -> None:
    from berm.inference.idata import draws_tree

    structure, moments = fit.ram.structure, fit.ram.moments
    model = {
        "text": structure.text,
        "rows": [[row.lhs, row.op, row.rhs, row.label, row.fixed, row.same_as] for row in structure.rows],
        "observed": list(structure.observed),
        "exogenous": list(structure.exogenous),
        "latent": list(structure.latent),
        "defined": [[name, str(models.in_full(node))] for name, node in structure.defined.items()],
        "priors": models.describe_priors(fit.spec.priors),
        "parameters": list(fit.spec.names),
        "values": moments.values,
        **tables.describe(fit.ram.frame, fit.ram.origin.keeping(keep, fit.ram.frame), structure.observed),
        "kept": fit.ram.kept,
    }
    tree = None if fit.sampled is None else draws_tree(fit)
    container.write(path, KIND, fits.describe_sampling(fit) | {"model": model}, tree)


def restore(document: dict[str, Any], cls: type[AnyFit], data: Data | None = None) -> AnyFit:
    model = document["model"]
    structure = Structure(
        model["text"],
        tuple(Row(*row) for row in model["rows"]),
        tuple(model["observed"]),
        tuple(model["exogenous"]),
        tuple(model["latent"]),
        {name: parse(text) for name, text in model["defined"]},
    )
    moments = Moments(model["values"], len(structure.exogenous))
    frame, origin = tables.completed(model["data"], tables.restore_origin(model), data, structure.observed)
    spec = SemSpec(Ram(structure, moments, frame, model["kept"], origin), models.restore_priors(model["priors"]))
    if list(spec.names) != model["parameters"]:
        version = document["versions"].get("berm")
        raise FileError(f"The fit was saved by berm {version} and cannot be loaded: its parameters now differ.")
    return fits.with_sampling(spec, document, cls)
