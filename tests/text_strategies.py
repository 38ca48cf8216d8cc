"""Text for property-based tests of everything that reads a formula or a prior."""

from hypothesis import strategies as st

ATOMS = [
    "x",
    "z",
    "a",
    "g",
    "l",
    "y",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e300",
    "TRUE",
    "T",
    "NULL",
    "Intercept",
    "'u'",
    "'\"'",
]
OPERATORS = ["+", "+", "+", "-", "*", "/", ":", "^", "|", "||", "%in%", "%%", "==", "<", "&", "~"]
FUNCTIONS = [
    "I",
    "scale",
    "poly",
    "bs",
    "factor",
    "ordered",
    "relevel",
    "as.numeric",
    "log",
    "exp",
    "round",
    "ifelse",
    "pmin",
    "mean",
    "sd",
    "c",
    "se",
]
KEYS = ["", "", "", "", "df = ", "degree = ", "knots = ", "Boundary.knots = ", "levels = ", "scale = ", "raw = "]


def _grow(inner):
    argument = st.builds("{}{}".format, st.sampled_from(KEYS), inner)
    more = st.lists(argument, max_size=2).map(lambda parts: "".join(f", {part}" for part in parts))
    return st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({}{})".format, st.sampled_from(FUNCTIONS), inner, more),
        st.builds(str.format, st.sampled_from(["({})", "({})", "-{}", "!{}", "({} | g)"]), inner),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), _grow, max_leaves=6)
_PIECES = [*ATOMS, *OPERATORS, *FUNCTIONS, *"(((())),,=`'\". \n", "1e999", "normal(", "lkj(", "Inf"]
ANY_TEXT = st.one_of(st.text(max_size=20), st.lists(st.sampled_from(_PIECES), max_size=10).map("".join), EXPRESSIONS)
