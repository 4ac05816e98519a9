"""Aperture patterns as users type or save them."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.formats.images import decoding


def read_patterns(path: Path) -> Array:
    """(N, V, V) from .npy, or from text with V numbers to a line and the patterns one below another."""
    with decoding(path, "a table of numbers alone, with a line for each row of regions"):
        if path.suffix.lower() == ".npy":
            values = np.load(path).astype(np.float32)
        else:
            text = path.read_text(encoding="utf-8-sig").replace('"', "")
            # Where fields end with semicolons or tabs, a comma is a decimal point.
            lines = (text.replace(",", ".") if re.search("[;\t]", text) else text).splitlines()
            lines = list(dropwhile(lambda line: not re.match(r"[\s,;]*[\d.]", line), lines))  # a title
            values = np.loadtxt([re.sub("[,;]", " ", line) for line in lines], np.float32, ndmin=2)
    return checked_patterns(values, str(path))


def checked_patterns(values: Array, source: str) -> Array:
    """(N, V, V), from that or from (N × V, V)."""
    side = values.shape[-1] if values.ndim else 0
    whole_squares = values.size > 0 and side > 0 and values.size % side**2 == 0
    rows_match = values.ndim < 3 or values.shape[-2] == side
    if not (whole_squares and rows_match) or not np.all((values >= 0) & (values <= 1)):
        raise LfrigError(f"{source} must hold square patterns of transmittances from 0 to 1.")
    patterns: Array = values.reshape(-1, side, side)
    if not patterns.any(axis=(1, 2)).all():
        raise LfrigError(f"A pattern in {source} passes no light. Remove it.")
    return patterns
