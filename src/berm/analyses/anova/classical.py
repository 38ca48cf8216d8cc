"""Type III F tests of an ANOVA's terms, one least-squares fit for each error stratum.

Every term of the within factorial has a stratum: each subject's orthonormal contrasts for that term. The subjects'
means are the stratum of the empty term.
"""

import math
from functools import reduce

import numpy as np
import pandas as pd
from scipy import stats

from berm.analyses.anova.design import AnovaDesign
from berm.analyses.anova.terms import factorial, term_name
from berm.arrays import Array
from berm.errors import DataError

_COLUMNS = ["F", "df1", "df2", "p", "eta2_p", "epsilon_GG", "p_GG"]
_ROUNDING = 1e-9  # of a variable's sd


def f_tests(design: AnovaDesign) -> pd.DataFrame:
    """One row a term. The Greenhouse-Geisser columns are missing for terms that need no sphericity."""
    frame, cells = complete_rows(design), _cells(design)
    people = frame.index[::cells]
    if people.empty:
        raise _too_few(design, 0)
    groups = {
        term: design.columns(term)[design.frame.index.get_indexer(people)] for term in ((), *factorial(design.between))
    }
    wide = {name: _standardised(frame[name]).reshape(-1, cells) for name in (design.dv, *design.covariates)}
    rows: dict[str, list[float]] = {}
    for within in ((), *factorial(design.within)):
        parts = [
            design.coding((name,)) if name in within else np.ones((len(design.levels(name)), 1))
            for name in design.within
        ]
        contrasts: Array = reduce(np.kron, [np.ones((1, 1)), *parts])
        blocks = {
            term_name(term + within): np.kron(codes, np.eye(contrasts.shape[1])) for term, codes in groups.items()
        }
        for name in design.covariates:
            if np.abs(values := wide[name] @ contrasts).max() > _ROUNDING:
                blocks[name] = values.reshape(-1, 1)
        # A covariate that varies within subjects is in several strata, and keeps its test from the last.
        rows |= _stratum(design, wide[design.dv] @ contrasts, blocks)
    return pd.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS).drop(index="")


def complete_rows(design: AnovaDesign) -> pd.DataFrame:
    """The rows of the subjects who have every cell, ordered by subject and then by cell."""
    frame = design.frame
    if not design.within:
        return frame
    counts = frame.groupby(design.subject, observed=True)[design.dv].transform("size")
    return frame[counts == _cells(design)].sort_values([design.subject, *design.within])


def f_test_notes(design: AnovaDesign, tests: pd.DataFrame) -> list[str]:
    notes = ["F tests use type III sums of squares; eta2_p is partial eta squared."]
    if tests["p_GG"].notna().any():
        notes.append("p assumes sphericity, and p_GG has the Greenhouse-Geisser correction.")
    if design.within:
        everyone, complete = (rows[design.subject].nunique() for rows in (design.frame, complete_rows(design)))
        if complete < everyone:
            notes.append(f"F tests use the {complete} subjects with every cell; Bayes factors use all {everyone}.")
    return notes


def _stratum(design: AnovaDesign, scores: Array, blocks: dict[str, Array]) -> dict[str, list[float]]:
    """`scores` is subjects by contrasts, and `blocks` holds each term's columns for its flattened form."""
    from statsmodels.regression.linear_model import OLS

    matrix, (people, width) = np.hstack(list(blocks.values())), scores.shape
    if len(matrix) <= matrix.shape[1] or np.linalg.matrix_rank(matrix) < matrix.shape[1]:
        raise _too_few(design, people)
    fit = OLS(scores.ravel(), matrix).fit()
    if fit.scale < _ROUNDING**2:  # F would be a ratio of rounding errors
        return {term: [np.nan, block.shape[1], fit.df_resid, *[np.nan] * 4] for term, block in blocks.items()}
    residuals = fit.resid.reshape(scores.shape)
    spread = residuals.T @ residuals
    epsilon = np.trace(spread) ** 2 / (width * np.sum(spread**2)) if width > 1 else np.nan
    owners = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    rows = {}
    for term in blocks:
        test = fit.f_test(np.eye(len(owners))[owners == term])
        f, df1, df2 = float(test.fvalue), round(test.df_num), round(test.df_denom)
        corrected = stats.f.sf(f, epsilon * df1, epsilon * df2)
        rows[term] = [f, df1, df2, float(test.pvalue), f * df1 / (f * df1 + df2), epsilon, corrected]
    return rows


def _cells(design: AnovaDesign) -> int:
    return math.prod(len(design.levels(name)) for name in design.within)


def _standardised(column: pd.Series) -> Array:
    values = column.to_numpy(float)
    return (values - values.mean()) / (values.std() or 1.0)


def _too_few(design: AnovaDesign, people: int) -> DataError:
    who = "subjects with every cell" if design.within else "observations"
    return DataError(
        f"The {people} {who} cannot support F tests, which need every group, more data than coefficients, and no "
        "covariate that the factors determine. The Bayes factors stand without them: use classical=False."
    )
