"""The BCG vaccine trials."""

import pandas as pd

from berm.analyses.meta.escalc import escalc

_COLUMNS = ["author", "year", "tpos", "tneg", "cpos", "cneg", "ablat", "alloc"]
_TRIALS = [
    ("Aronson", 1948, 4, 119, 11, 128, 44, "random"),
    ("Ferguson & Simes", 1949, 6, 300, 29, 274, 55, "random"),
    ("Rosenthal et al", 1960, 3, 228, 11, 209, 42, "random"),
    ("Hart & Sutherland", 1977, 62, 13536, 248, 12619, 52, "random"),
    ("Frimodt-Moller et al", 1973, 33, 5036, 47, 5761, 13, "alternate"),
    ("Stein & Aronson", 1953, 180, 1361, 372, 1079, 44, "alternate"),
    ("Vandiviere et al", 1973, 8, 2537, 10, 619, 19, "random"),
    ("TPT Madras", 1980, 505, 87886, 499, 87892, 13, "random"),
    ("Coetzee & Berjak", 1968, 29, 7470, 45, 7232, 27, "random"),
    ("Rosenthal et al", 1961, 17, 1699, 65, 1600, 42, "systematic"),
    ("Comstock et al", 1974, 186, 50448, 141, 27197, 18, "systematic"),
    ("Comstock & Webster", 1969, 5, 2493, 3, 2338, 33, "systematic"),
    ("Comstock et al", 1976, 27, 16886, 29, 17825, 33, "systematic"),
]


def bcg() -> pd.DataFrame:
    """13 trials of the BCG vaccine against tuberculosis.

    `study` is a distinct label. `tpos` and `tneg` count the vaccinated with and without tuberculosis, and `cpos` and
    `cneg` the controls. `ablat` is the absolute latitude, and `alloc` how treatment was allocated. `yi` is the log risk
    ratio and `vi` its sampling variance.

    The counts are from Colditz, Brewer, Berkey, Wilson, Burdick, Fineberg and Mosteller (1994), JAMA 271, 698-702,
    as tabulated in `dat.bcg` of the R package metadat.
    """
    trials = pd.DataFrame(_TRIALS, columns=_COLUMNS)
    trials.insert(0, "study", trials.author + " " + trials.year.astype(str))
    return escalc("RR", trials, ai="tpos", bi="tneg", ci="cpos", di="cneg").drop(columns="sei")
