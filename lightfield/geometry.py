"""From pixels and disparity to millimetres.

Distances run along the axis from the lens's pupil. At distance Z the disparity is
`focal_px × baseline_mm / Z + infinity_px`.
"""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from lfrig.core.arguments import as_array, as_number, as_whole, wrong_argument
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import FrozenModel

_LEAST_SPREAD_PX = 1.0  # of the disparities that a law is fitted to


class Geometry(FrozenModel, extra="forbid"):
    """A lens at one setting of its focus. It is wrong once the lens is refocused."""

    focal_px: float = Field(gt=0, description="from the pupil to the sensor, in pixels")
    baseline_mm: float = Field(gt=0, description="between neighbouring views")
    infinity_px: float = Field(description="the disparity of what is infinitely far")
    grid: int = Field(default=5, ge=2, description="the views a side that the aperture is divided into")
    principal_px: tuple[float, float] | None = Field(
        default=None, description="(x, y) where the axis meets the picture; by default its middle"
    )
    # The lens's own figures, where they were typed. Distances do not depend on them.
    focal_mm: float | None = Field(default=None, gt=0, description="the focal length on the lens")
    f_number: float | None = Field(default=None, gt=0, description="that of the pupil")
    pixel_um: float | None = Field(default=None, gt=0, description="the sensor's pixel pitch")

    @classmethod
    def from_lens(
        cls, focal_mm: float, f_number: float, pixel_um: float, focus_mm: float, grid: int = 5
    ) -> "Geometry":
        """From the figures of a thin lens whose pupil the grid of views just fits.

        Args:
            focal_mm: The focal length written on the lens.
            f_number: That of the pupil, such as 1.4.
            pixel_um: The sensor's pixel pitch.
            focus_mm: From the lens to what is sharp. It may be `math.inf`.
            grid: The views a side.
        """
        focal_mm, f_number = _positive("focal_mm", focal_mm), _positive("f_number", f_number)
        pixel_um = _positive("pixel_um", pixel_um)
        if not (isinstance(focus_mm, float) and focus_mm == math.inf):
            focus_mm = _positive("focus_mm", focus_mm)
        if as_whole("grid", grid) < 2:
            raise wrong_argument("grid", "at least 2", grid)
        if focus_mm <= focal_mm:
            raise LfrigError(
                f"A {focal_mm:g} mm lens cannot focus at {focus_mm:g} mm. Give the distance in millimetres."
            )
        focal_px = 1000 / pixel_um / (1 / focal_mm - 1 / focus_mm)
        baseline_mm = focal_mm / f_number / math.sqrt(2) / grid
        return cls(
            focal_px=focal_px,
            baseline_mm=baseline_mm,
            infinity_px=-focal_px * baseline_mm / focus_mm,
            grid=grid,
            focal_mm=focal_mm,
            f_number=f_number,
            pixel_um=pixel_um,
        )

    @classmethod
    def from_measurements(
        cls,
        focal_px: float,
        distances_mm: Array | Sequence[float],
        disparities_px: Array | Sequence[float],
        principal_px: tuple[float, float] | None = None,
        grid: int = 5,
    ) -> "Geometry":
        """Fit the law to points of known distance.

        Args:
            focal_px: From a calibration of the camera.
            distances_mm: Of each point, along the axis.
            disparities_px: Of the same points. They must span at least one pixel per view.
            principal_px: (x, y), from the same calibration.
            grid: The views a side that the disparities were measured with.
        """
        focal_px = _positive("focal_px", focal_px)
        distances = as_array("distances_mm", distances_mm).ravel()
        disparities = as_array("disparities_px", disparities_px).ravel()
        if len(distances) != len(disparities) or not (
            np.all(distances > 0) and np.isfinite(disparities).all()
        ):
            raise LfrigError("Each point needs a distance above zero and a finite disparity.")
        if not len(distances) or np.ptp(disparities) < _LEAST_SPREAD_PX or not np.ptp(1 / distances):
            raise LfrigError("The points are all at about one distance. Add some nearer or farther.")
        slope, infinity_px = np.polyfit(1 / distances, disparities, 1)
        if slope <= 0:
            raise LfrigError(
                "Near points have less disparity than far ones. Calibrate the orientation first."
            )
        return cls(
            focal_px=focal_px,
            baseline_mm=slope / focal_px,
            infinity_px=infinity_px,
            grid=grid,
            principal_px=principal_px,
        )

    @property
    def focus_mm(self) -> float:
        """The distance that has no disparity."""
        return self.limits_mm(0)[0]

    def distance_mm(self, disparity_px: Array | float) -> Array:
        """The distance of a disparity: float32, of the same shape, and NaN at infinity and beyond.

        Args:
            disparity_px: A number or an array, in pixels per view.
        """
        beyond_infinity = np.asarray(disparity_px, np.float32) - np.float32(self.infinity_px)
        usable = np.where(beyond_infinity > 0, beyond_infinity, np.float32(np.nan))
        return np.asarray(np.float32(self.focal_px * self.baseline_mm) / usable)

    def disparity_px(self, distance_mm: Array | float) -> Array:
        """The disparity of a distance, in pixels per view.

        Args:
            distance_mm: A number or an array, along the lens's axis.
        """
        return np.asarray(self.focal_px * self.baseline_mm / np.asarray(distance_mm) + self.infinity_px)

    def limits_mm(self, disparity_px: float) -> tuple[float, float]:
        """The nearest and the farthest distance within a range of disparity. Either may be `math.inf`.

        Args:
            disparity_px: The largest disparity either way, such as `field.covered_px`.
        """
        near, far = (float(self.distance_mm(sign * abs(disparity_px))) for sign in (1, -1))
        return math.inf if math.isnan(near) else near, math.inf if math.isnan(far) else far

    def principal_point(self, height: int, width: int) -> tuple[float, float]:
        """(x, y) where the axis meets a picture, whose first pixel has its centre at (0, 0).

        Args:
            height: The picture's, in pixels.
            width: The picture's, in pixels.
        """
        return self.principal_px or ((width - 1) / 2, (height - 1) / 2)

    def points_mm(self, depth_mm: Array) -> Array:
        """Each pixel's point, as float32 (H, W, 3): x to the right, y down, and z away from the lens.

        Args:
            depth_mm: (H, W), as from `LightField.depth_mm`.
        """
        height, width = depth_mm.shape
        centre_x, centre_y = self.principal_point(height, width)
        across = (np.arange(width) - centre_x) / self.focal_px
        down = (np.arange(height)[:, None] - centre_y) / self.focal_px
        return np.dstack([across * depth_mm, down * depth_mm, depth_mm]).astype(np.float32)

    def cropped(self, left: float, top: float) -> "Geometry":
        """The geometry of a part of the picture. An unmeasured principal point stays unmeasured.

        Args:
            left: The first column of that part.
            top: Its first row.
        """
        if self.principal_px is None:
            return self
        x, y = self.principal_px
        return self.model_copy(update={"principal_px": (x - left, y - top)})

    def for_grid(self, grid: int) -> "Geometry":
        """The geometry of the same aperture, divided into another number of views.

        Args:
            grid: The new number of views a side.
        """
        step = self.grid / grid
        return self.model_copy(
            update={
                "baseline_mm": self.baseline_mm * step,
                "infinity_px": self.infinity_px * step,
                "grid": grid,
            }
        )


def _positive(name: str, value: object) -> float:
    if (number := as_number(name, value)) <= 0:
        raise wrong_argument(name, "above zero", value)
    return number
