"""brms's names for columns and levels, kept distinct where its cleaning would merge two."""

import re
from collections import Counter
from collections.abc import Sequence

_CLEAN = str.maketrans({"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"})


def clean(text: str) -> str:
    return re.sub(r"""[\s()\[\],"'?`]""", "", text).translate(_CLEAN)


def distinct(names: Sequence[str], alternatives: Sequence[str]) -> tuple[str, ...]:
    """Where names clash, one that is its own alternative stays and the others take theirs, numbered if need be."""
    counts = Counter(names)
    taken = {name for name in names if counts[name] == 1}
    result = list(names)
    clashing = [i for i, name in enumerate(names) if counts[name] > 1]
    for i in sorted(clashing, key=lambda i: names[i] != alternatives[i]):
        result[i], number = alternatives[i], 1
        while result[i] in taken:
            number += 1
            result[i] = f"{alternatives[i]}_{number}"
        taken.add(result[i])
    return tuple(result)


def column_name(variable: str, suffix: str) -> tuple[str, str]:
    """A column's name, and its alternative with the gaps kept as underscores."""
    spaced = re.sub(r"\s", "_", f"{variable} {suffix}" if suffix else variable)
    return clean(variable + suffix), clean(spaced)


def level_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Group levels as they appear in `r_group[level,coef]`."""
    dotted = [re.sub(r"\s", ".", label) for label in labels]
    return distinct(dotted, [label.replace(" ", "_") for label in labels])
