"""Cells as labels, and R's order of labels."""

import unicodedata
from numbers import Integral, Real

import numpy as np

from berm.formula.syntax import Number

LOGICAL_LEVELS = ["FALSE", "TRUE"]
# In the Unicode Collation Algorithm's order. Signs come before digits, and digits before letters.
_SIGNS = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}§@*/\\&#%‰`^°+±÷×<=>|~−≤≥¢$£¥€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_LETTER_RANKS = {ord(sign): f"\0{chr(rank)}" for rank, sign in enumerate(_SIGNS)}
_ACCENT_RANKS = {ord(accent): 0x3000 + rank for rank, accent in enumerate(_ACCENTS)}
_UNDECOMPOSED = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338"})


def collation_key(text: str) -> tuple[str, str, str]:
    """Sorts as R does in an English locale: by letter, then by accent, then lower case first."""
    letters = accented = text.casefold()
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", accented).translate(_UNDECOMPOSED)
        letters = "".join(character for character in decomposed if not unicodedata.combining(character))
        accented = decomposed.translate(_ACCENT_RANKS)
    return letters.translate(_LETTER_RANKS), accented, text.swapcase()


def label(value: object) -> str:
    """A cell as a level's name. 7 and 7.0 are one level, since pandas turns one into the other unasked."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return str(int(number) if number.is_integer() else Number(number))
    return str(value)
