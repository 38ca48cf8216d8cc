"""`load`, for every kind of saved result."""

from collections.abc import Callable
from typing import Any

from berm.analyses.dta.result import DiagnosticAccuracy
from berm.analyses.dta.tables import Tables
from berm.analyses.many import pooled
from berm.analyses.sem import saving as sem
from berm.analyses.sem.result import SemFit
from berm.atomic import FileError, PathLike
from berm.fit import Fit
from berm.storage import container, fits

_READERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    fits.KIND: lambda saved: fits.restore(saved, Fit),
    "dta": lambda saved: DiagnosticAccuracy(fits.restore(saved, Fit), saved["dta_model"], Tables(**saved["tables"])),
    pooled.KIND: pooled.restore,
    sem.KIND: lambda saved: sem.restore(saved, SemFit),
}


def load(path: PathLike) -> Any:
    """The result that `save` wrote to `path`: a fit of `brm`, `brm_multiple`, `dta` or `sem`. No code in it runs."""
    kind, document = container.read(path)
    if kind not in _READERS:
        raise FileError(f"{path} holds a result of the kind '{kind}', which this berm does not know. Upgrade berm.")
    return _READERS[kind](document)
