"""Turning a printed mask: by hand, or on a Thorlabs ELL14."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Ask, Prompt
from lfrig.drivers.protocols import DeviceLostError

TOLERANCE_DEGREES = 0.5


class HandMount:
    """A `Mount` that asks the operator to turn the mask."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def turn_to(self, degrees: int) -> None:
        where = "to the left" if degrees else "up"
        self._ask(
            Prompt("turn", f"Turn the mask until its arrow points {where}, seen from behind the camera.")
        )

    def close(self) -> None:
        """There is nothing to release."""


class Ell14Mount:
    """A Thorlabs ELL14 as a `Mount`. Its home position is pattern A.

    Args:
        port: Its serial port.
        clockwise: Whether its angle rises clockwise, seen from behind the camera.
    """

    def __init__(self, port: str, clockwise: bool = False) -> None:
        try:
            import tl_elliptec
        except ImportError:
            raise LfrigError(
                'The ELL14 needs tl-elliptec. Install it with `pip install ".[mount]"`.'
            ) from None
        self._sdk, self._port = tl_elliptec, port
        self._sign = -1 if clockwise else 1
        with self._translated():
            self._bus = tl_elliptec.ElliptecBus(port)
        try:
            with self._translated():
                self._stage = tl_elliptec.ELL14(self._bus)
                self._stage.home()
        except LfrigError:
            self.close()
            raise

    def turn_to(self, degrees: int) -> None:
        target = self._sign * degrees % 360
        with self._translated():
            reached = self._stage.move_absolute(target)
            reached = self._stage.get_position() if reached is None else reached
        error_degrees = math.remainder(reached - target, 360)
        if abs(error_degrees) > TOLERANCE_DEGREES:
            raise DeviceLostError(
                f"The ELL14 stopped at {reached:.1f}° instead of {target}°. Check that it turns freely."
            )

    def close(self) -> None:
        self._bus.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (OSError, self._sdk.ElliptecError) as error:
            raise DeviceLostError(
                f"The ELL14 on {self._port} failed ({error}). Check its cable, power and load."
            ) from None
