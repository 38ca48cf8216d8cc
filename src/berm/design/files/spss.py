"""SPSS files, whose value labels may name categories or annotate a measurement."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from berm.design.factors import label
from berm.design.files.doubts import option, record_doubt
from berm.errors import BermError, DataError, listed


def read_spss(path: Path, na: Sequence[str], labels: Sequence[str], codes: Sequence[str]) -> pd.DataFrame:
    import pyreadstat

    if both := sorted({*labels} & {*codes}):
        raise BermError(f"{listed(both)} cannot be read both as labels and as codes.")
    try:
        frame, about = pyreadstat.read_sav(str(path))  # what the file declares missing comes as NaN
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OSError, UnicodeError) as error:
        raise DataError(f"Cannot read {path} as an SPSS file: {error}.") from None
    for name in frame.columns:
        names = about.variable_value_labels.get(name, {})
        values = sorted(frame[name].dropna().unique())
        absent = [value for value in values if label(value) in ("", *na) or names.get(value) in na]
        frame[name] = series = frame[name].mask(frame[name].isin(absent))
        values = sorted(series.dropna().unique())
        labelled = [value for value in values if value in names]
        measure = about.variable_measure.get(name)
        if name in codes or not (labelled or name in labels):
            continue
        if name in labels or (len(labelled) == len(values) and measure != "scale"):
            levels = _levels(values, names)
            frame[name] = pd.Categorical(series.map(levels), list(levels.values()), ordered=measure == "ordinal")
        elif pd.api.types.is_numeric_dtype(series):
            cause = "is declared a scale, but has" if measure == "scale" else "has, for only some of its values,"
            shown = listed((f"{label(value)} = {names[value]!r}" for value in labelled), 3)
            message = (
                f"'{name}' {cause} value labels ({shown}). For its numbers, use {option('codes', name)}; "
                f"for categories, {option('labels', name)}. If a code means missing, name it with na= or --na."
            )
            record_doubt(frame, name, "number", message)
    return frame


def _levels(values: Sequence[Any], names: Mapping[Any, str]) -> dict[Any, str]:
    """A level for each code. Codes that share a label stay apart."""
    texts = {value: names.get(value, "").strip() or label(value) for value in values}
    uses = Counter(texts.values())
    return {value: text if uses[text] == 1 else f"{text} ({label(value)})" for value, text in texts.items()}
