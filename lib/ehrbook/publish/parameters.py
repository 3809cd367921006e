"""Checking a chapter's parameters, which papermill does not do.

A rule takes a parameter's name and value, and returns the value that was meant.
"""

import ast
import contextlib
import math
from collections.abc import Callable
from typing import Any

from ..checks import (
    InputError,
    check_choice,
    check_flag,
    check_number,
    check_whole,
    nearest,
)

Rule = Callable[[str, Any], Any]
_WORDS = {"true": True, "yes": True, "false": False, "no": False}


def _meant(value: Any) -> Any:
    """The number or truth value that a piece of text spells, if it does."""
    if isinstance(value, str):
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(value)
        return _WORDS.get(value.strip().lower(), value)
    return value


def whole(low: int, high: float = math.inf) -> Rule:
    """A whole number from `low` to `high`."""
    return lambda name, value: check_whole(name, _meant(value), low, high)


def number(low: float, high: float = math.inf) -> Rule:
    """A number from `low` to `high`."""
    return lambda name, value: check_number(name, _meant(value), low, high)


def choice(*options: str) -> Rule:
    """One of `options`."""
    return lambda name, value: check_choice(name, str(value), options)


def flag(name: str, value: Any) -> bool:
    """True or false."""
    meant = _meant(value)
    return check_flag(name, bool(meant) if meant in (0, 1) else meant)


def text(name: str, value: Any) -> str:
    """A name or a path, which papermill turns into a number if it looks like one."""
    if isinstance(value, list | tuple | dict):
        raise InputError(f"{name} must be one piece of text, not a list.")
    return "" if value is None else str(value)


def several(rule: Rule, allow_empty: bool = False) -> Rule:
    """A list, written ``[3,7]``, ``3,7`` or ``3``, whose items each follow `rule`."""

    def check(name: str, value: Any) -> list[Any]:
        if isinstance(value, str):
            value = [
                v.strip("'\"") for v in value.strip("[]() ").replace(",", " ").split()
            ]
        items = list(value) if isinstance(value, list | tuple) else [value]
        if not items and not allow_empty:
            raise InputError(f"{name} needs at least one value.")
        return list(dict.fromkeys(rule(name, item) for item in items))

    return check


def optional(rule: Rule) -> Rule:
    """None, which leaves the choice to the chapter, or a value that follows `rule`."""
    unset = ("", "none", "null")
    return lambda name, v: None if str(v).lower() in unset else rule(name, v)


def injected_names(cells: list[str]) -> list[str]:
    """The names that papermill set, given the source of the cells run so far."""
    trees = (ast.parse(cell) for cell in cells if cell.startswith("# Parameters\n"))
    assignments = (n for tree in trees for n in tree.body if isinstance(n, ast.Assign))
    return [ast.unparse(assignment.targets[0]) for assignment in assignments]


def check_parameters(namespace: dict[str, Any], rules: dict[str, Rule]) -> None:
    """Refuse unknown or invalid parameters, and put what was meant in `namespace`."""
    # IPython keeps the source of every cell that has run in `In`.
    for name in injected_names(namespace.get("In", [])):
        if name not in rules:
            raise InputError(
                f"This chapter has no parameter {name!r}. Did you mean "
                f"{nearest(name, rules)!r}? Its parameters are {', '.join(rules)}."
            )
    for name, rule in rules.items():
        if name not in namespace:
            raise InputError(f"{name} is not set: run the chapter's first code cell.")
        namespace[name] = rule(name, namespace[name])
