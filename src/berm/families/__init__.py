"""Response distributions, each declared once."""

from berm.errors import BermError, UnsupportedError
from berm.families import log_normal, normal
from berm.families.base import Family

FAMILIES = {family.name: family for family in (normal.FAMILY, log_normal.FAMILY)}


def brmsfamily(name: str | Family, link: str | None = None) -> Family:
    """A family by its name in brms."""
    if isinstance(name, Family):
        return brmsfamily(name.name, link or name.link)
    if not isinstance(name, str):
        raise BermError(f'A family is a name such as "gaussian" or a call such as gaussian(), not {name!r}.')
    family = FAMILIES.get({"normal": "gaussian"}.get(name.lower(), name.lower()))
    if family is None:
        raise UnsupportedError(f"The family '{name}' is not supported. berm has {' and '.join(FAMILIES)}.")
    if link not in (None, family.link):
        raise UnsupportedError(f"The link '{link}' is not supported: {family.name} takes '{family.link}'.")
    return family


def gaussian(link: str = "identity") -> Family:
    return brmsfamily("gaussian", link)


def lognormal(link: str = "identity") -> Family:
    return brmsfamily("lognormal", link)
