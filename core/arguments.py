"""Checks of what scripts pass to the public interface, so that a wrong type is named where it is passed."""

import os
import reprlib
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError


def wrong_argument(name: str, wanted: str, value: object) -> LfrigError:
    return LfrigError(f"`{name}` must be {wanted}, not {reprlib.repr(value)} ({type(value).__name__}).")


def require_type(name: str, value: object, kinds: Any, wanted: str) -> None:
    """`kinds` is what `isinstance` takes, and `wanted` says it in words."""
    if not isinstance(value, kinds):
        raise wrong_argument(name, wanted, value)


def require_callable(name: str, value: object) -> None:
    if not callable(value):
        raise wrong_argument(name, "a function", value)


def as_path(name: str, value: object) -> Path:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise wrong_argument(name, "a path", value)
    return Path(text)


def as_whole(name: str, value: object) -> int:
    """Python's or NumPy's integers, but not True or False."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong_argument(name, "a whole number", value)
    return int(value)


def as_number(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise wrong_argument(name, "a finite number", value)
    return float(value)


def as_flag(name: str, value: object) -> bool:
    """Text is refused, since "no" would count as true."""
    if not isinstance(value, Integral | np.bool_):
        raise wrong_argument(name, "True or False", value)
    return bool(value)


def as_array(name: str, value: object) -> Array:
    """Of real numbers. An array is not copied."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        raise wrong_argument(name, "an array of numbers, with parts of equal size", value) from None
    if array.dtype.kind not in "biuf":
        raise wrong_argument(name, "an array of numbers", value)
    return array
