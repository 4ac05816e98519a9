"""Plain descriptions of the camera and the panel, shared by drivers, calibrations and files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Bayer = Literal["RGGB", "GRBG", "GBRG", "BGGR"]
Roi = tuple[int, int, int, int]  # left, top, width, height


class FrozenModel(BaseModel):
    """A pydantic model that cannot be changed, and whose numbers are finite."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class CameraSettings(FrozenModel, extra="forbid"):
    """What is asked of a camera."""

    exposure_ms: float = Field(default=40.0, gt=0, le=30_000)
    gain_db: float = Field(default=0.0, ge=-20, le=60)
    bits: Literal[8, 16] = 16
    roi: Roi | None = None
    trigger: str = Field(
        default="Software", description='or the input line that the panel drives, such as "Line0"'
    )


class CameraState(FrozenModel):
    """What a camera reports that it does."""

    serial: str
    model: str
    exposure_ms: float
    gain_db: float
    bits: Literal[8, 16]
    roi: Roi
    bayer: Bayer | None
    saturation: int = Field(description="counts in a full pixel")
    rolling_ms: float = Field(
        default=0.0, description="how much later the last row is exposed than the first"
    )

    @property
    def shape(self) -> tuple[int, int]:
        return self.roi[3], self.roi[2]

    @property
    def busy_s(self) -> float:
        """From a trigger until the last row has closed."""
        return (self.exposure_ms + self.rolling_ms) / 1000

    @property
    def frame_bytes(self) -> int:
        return self.roi[2] * self.roi[3] * self.bits // 8


class PanelInfo(FrozenModel):
    """A panel's name, its size in pixels and its refresh rate."""

    identity: str
    width: int = 1280
    height: int = 1024
    refresh_hz: float = 60.0


def colour_sites(bayer: Bayer) -> list[list[int]]:
    """The colour (0 red, 1 green, 2 blue) of each pixel of a mosaic, indexed by [y % 2][x % 2]."""
    return [["RGB".index(letter) for letter in pair] for pair in (bayer[:2], bayer[2:])]
