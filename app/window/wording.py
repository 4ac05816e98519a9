"""Numbers as the window writes them."""

import math

from lfrig.lightfield.geometry import Geometry


def signed(value: float, decimals: int) -> str:
    """With its sign, unless it rounds to zero."""
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"


def distance(millimetres: float) -> str:
    """NaN, which stands for infinity and beyond, is written as infinity."""
    if not math.isfinite(millimetres):
        return "∞"
    return f"{millimetres:.0f} mm" if millimetres < 10_000 else f"{millimetres / 1000:.1f} m"


def depth_limits(geometry: Geometry | None, covered_px: float | None) -> str:
    """Where the lens is focused, and between which distances a decoder that covers ± `covered_px` works."""
    if geometry is None:
        return "Distances need the lens's figures."
    focus = f"Focused at {distance(geometry.focus_mm)}."
    if covered_px is None:
        return focus
    near, far = geometry.limits_mm(covered_px)
    return f"{focus} The decoder covers {distance(near)} to {distance(far)}."
