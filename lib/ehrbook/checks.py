"""The one error for bad input, and the checks on parameters that raise it."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A refusal of the user's data or parameter, which says what is wrong and where."""


def nearest(word: object, valid: Iterable[str]) -> str:
    """The valid spelling closest to `word`."""
    by_lower = {option.lower(): option for option in valid}
    return by_lower[difflib.get_close_matches(str(word).lower(), by_lower, 1, 0)[0]]


def check_choice(name: str, value: object, options: Iterable[str]) -> str:
    """Return `value` if it is one of `options`."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    raise InputError(
        f"{name}={value!r} is not one of {', '.join(options)}. "
        f"Did you mean {nearest(value, options)!r}?"
    )


def check_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return `value` if it is a finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not low <= number <= high:
        span = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(
            f"{name}={value} is out of range: it must be {span}. "
            f"The nearest valid value is {low if number < low else high}."
        )
    return number


def check_whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    number = check_number(name, value, low, high)
    if not isinstance(value, Integral) and not number.is_integer():
        raise InputError(
            f"{name}={value} must be a whole number. "
            f"The nearest valid value is {round(number)}."
        )
    return int(value)


def check_seed(value: Any) -> int:
    """Return `value` if every random generator that we use accepts it as a seed."""
    return check_whole("seed", value, 0, 2**31 - 1)


def check_flag(name: str, value: object) -> bool:
    """Return `value` if it is true or false. The text "false" would count as true."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value
