"""Which release's rules a design reads its formula and data by. A saved fit keeps those that it was fitted under."""

from collections.abc import Mapping
from typing import Any

# An entry of a design's `state`, and so of saved files: never change it. No call is spelled like this.
_MARK = "| rules of 0.2"


def with_rules_of_0_2(state: Mapping[str, Any]) -> dict[str, Any]:
    return {**state, _MARK: True}


def reads_as_0_2(state: Mapping[str, Any]) -> bool:
    """Whether later refusals and later readings are to be left out, since they would lose or change a saved model."""
    return _MARK in state


def rules_in(state: Mapping[str, Any]) -> dict[str, Any]:
    """A state with the same rules, which has learned nothing."""
    return with_rules_of_0_2({}) if reads_as_0_2(state) else {}
