"""SPSS, Stata and SAS files, whose value labels may name categories or annotate a measurement."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from berm.errors import BermError, DataError, listed
from berm.io.data.labels import label
from berm.io.data.notes import note_ambiguity, option

_READERS = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport", ".por": "read_por"}
_DURATION_FORMAT = re.compile(r"(?i)(?:[DM]?TIME|HHMM|MMSS|HOUR)[\d.]*")  # of SPSS and SAS, which store seconds


@dataclass(frozen=True)
class Variable:
    values: pd.Series
    labels: Mapping[Any, str] = field(default_factory=dict)
    measure: str | None = None  # as SPSS declares it


def read_variables(path: Path, kind: str) -> dict[str, Variable]:
    import pyreadstat

    read = getattr(pyreadstat, _READERS.get(path.suffix.lower(), "read_sav"))
    try:
        frame, about = read(str(path))  # what the file declares missing comes as NaN
        formats = about.original_variable_types
        if durations := [name for name in frame.columns if _DURATION_FORMAT.fullmatch(formats.get(name) or "")]:
            seconds, _ = read(str(path), disable_datetime_conversion=True)  # as times of day they wrap at 24 h
            frame = frame.assign(**{name: pd.to_timedelta(seconds[name], unit="s") for name in durations})
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OSError, UnicodeError, OverflowError) as error:
        raise DataError(f"Cannot read {path} as {kind}: {error}.") from None
    return {
        name: Variable(series, about.variable_value_labels.get(name, {}), about.variable_measure.get(name))
        for name, series in frame.items()
    }


def labelled_frame(
    variables: Mapping[str, Variable], na: Sequence[str], labels: Sequence[str], codes: Sequence[str]
) -> pd.DataFrame:
    if both := sorted({*labels} & {*codes}):
        raise BermError(f"{listed(both)} cannot be read both as labels and as codes.")
    frame = pd.DataFrame({name: variable.values for name, variable in variables.items()})
    for name, variable in variables.items():
        names, measure = variable.labels, variable.measure
        if not pd.api.types.is_scalar(next(iter(variable.values.dropna()), None)):  # a column of lists
            continue
        values = frame[name].dropna().unique()
        absent = [value for value in values if label(value) in ("", *na) or names.get(value) in na]
        frame[name] = series = frame[name].mask(frame[name].isin(absent))
        values = sorted(series.dropna().unique())
        labelled = [value for value in values if value in names]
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
            note_ambiguity(frame, name, "number", message)
    return frame


def _levels(values: Sequence[Any], names: Mapping[Any, str]) -> dict[Any, str]:
    """A level for each code. Codes that share a label stay apart."""
    texts = {value: names.get(value, "").strip() or label(value) for value in values}
    uses = Counter(texts.values())
    return {value: text if uses[text] == 1 else f"{text} ({label(value)})" for value, text in texts.items()}
