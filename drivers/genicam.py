"""Camera settings over any GenICam node map. Vendor drivers supply only the node access."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Protocol, cast

from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import Bayer, CameraSettings, CameraState, Roi

Value = str | float | int | bool

# Whatever of these a camera has must read back so, or its counts are not proportional to light.
LINEAR: dict[str, Value] = {
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "pgrExposureCompensationAuto": "Off",
    "ExposureMode": "Timed",
    "GammaEnable": False,
    "GammaEnabled": False,
    "LUTEnable": False,
    "IspEnable": False,
    "SharpnessEnabled": False,
    "HueEnabled": False,
    "SaturationEnabled": False,
    "TestPattern": "Off",
}
UNCAPPED: dict[str, Value] = {
    "AcquisitionMode": "Continuous",
    "AcquisitionFrameRateAuto": "Off",
    "AcquisitionFrameRateEnable": False,
    "AcquisitionFrameRateEnabled": False,
    "ReverseX": False,
    "ReverseY": False,
    "BinningHorizontal": 1,
    "BinningVertical": 1,
    "DecimationHorizontal": 1,
    "DecimationVertical": 1,
}
PROMPT_TRIGGER: dict[str, Value] = {
    "TriggerActivation": "RisingEdge",
    "TriggerDelayEnabled": False,
    "TriggerDelay": 0.0,
    "TriggerDelayAbs": 0.0,
}
# A raw gain's law differs by sensor, and no node gives it. Its range is called this many dB.
RAW_GAIN_RANGE_DB = 24.0
BAYER: dict[str, Bayer] = {"BayerRG": "RGGB", "BayerGR": "GRBG", "BayerGB": "GBRG", "BayerBG": "BGGR"}


class NodeError(LfrigError):
    """The camera refused a value."""


class Nodes(Protocol):
    def get(self, name: str) -> Value | None:
        """None for a node that is absent or unreadable."""

    def set(self, name: str, value: Value) -> None: ...

    def writable(self, name: str) -> bool: ...

    def limits(self, name: str) -> tuple[float, float, float]:
        """Minimum, maximum and step. The step is zero where there is none."""

    def choices(self, name: str) -> Sequence[str]: ...

    def dump(self) -> dict[str, str]:
        """Every readable feature's value, as text."""


class Settings:
    """Applies lfrig's settings, and remembers how to put the camera back."""

    def __init__(self, nodes: Nodes, serial: str, model: str, black_level: float) -> None:
        self._nodes, self._serial, self._model, self._black_level = nodes, serial, model, black_level
        self._undo: list[tuple[str, Value]] = []

    def apply(self, wanted: CameraSettings) -> CameraState:
        nodes = self._nodes
        # Undoing first keeps the list short, and replays only steps that were legal in their order.
        self.restore()
        for _ in self._each("TriggerSelector"):  # one that another program left on would block every frame
            self._set("TriggerMode", "Off")
        self._set("TriggerSelector", "FrameStart")
        self._set_fastest_and_deepest()
        pixel_format, depth = self._pixel_format(wanted.bits)
        self._set("PixelFormat", pixel_format)
        for name, value in (LINEAR | UNCAPPED).items():
            self._set(name, value)
        switched = any(nodes.get(name) is not None for name in ("GammaEnable", "GammaEnabled"))
        linear = LINEAR if switched else LINEAR | {"Gamma": 1.0}
        self._set("Gamma", linear.get("Gamma"))
        for _ in self._each("BalanceRatioSelector"):  # automatic white balance leaves its last ratios behind
            self._set(self._name("BalanceRatio", "BalanceRatioAbs"), 1.0)
        if nodes.get(black_level := self._name("BlackLevel", "BlackLevelRaw")) == 0:
            self._set_nearest(black_level, self._black_level)
        roi = self._place(wanted.roi)
        exposure_us = self._set_nearest(
            self._name("ExposureTime", "ExposureTimeAbs"), wanted.exposure_ms * 1000
        )
        gain_db = self._set_gain(wanted.gain_db)
        trigger: dict[str, Value] = {
            "TriggerSelector": "FrameStart",
            "TriggerSource": wanted.trigger,
            "TriggerMode": "On",
        }
        if wanted.trigger not in nodes.choices("TriggerSource"):
            raise LfrigError(
                f"The camera has no trigger {wanted.trigger}. "
                f"Choose one of {', '.join(nodes.choices('TriggerSource'))}."
            )
        for name, value in trigger.items():
            self._set("TriggerOverlap", "ReadOut")
            self._set(name, value)
        self._set("TriggerOverlap", "ReadOut")  # older models offer it only once the mode is on
        for name, value in PROMPT_TRIGGER.items():
            self._set(name, value)
        for name, value in (linear | trigger).items():
            if nodes.get(name) not in (None, value):
                raise LfrigError(
                    f"The camera's {name} is stuck at {nodes.get(name)}, which spoils measurements. "
                    "Load its default user set in the vendor's viewer, or power-cycle it."
                )
        # Offsets and flips may have changed the mosaic's name.
        pixel_format = str(nodes.get("PixelFormat"))
        return CameraState(
            serial=self._serial,
            model=self._model,
            exposure_ms=exposure_us / 1000,
            gain_db=gain_db,
            bits=wanted.bits,
            roi=roi,
            bayer=BAYER.get(pixel_format[:7]),
            saturation=self._saturation(depth),
        )

    def restore(self) -> None:
        while self._undo:
            name, value = self._undo.pop()
            try:
                if self._nodes.writable(name):
                    self._nodes.set(name, value)
            except NodeError as error:
                logging.getLogger(__name__).warning("Not restored: %s", str(error))

    def _name(self, *names: str) -> str:
        """The first that this camera has. Basler's older GigE models have the later ones."""
        return next((name for name in names if self._nodes.get(name) is not None), names[0])

    def _offered(self, name: str) -> Sequence[str]:
        return () if self._nodes.get(name) is None else self._nodes.choices(name)

    def _each(self, selector: str) -> Iterator[None]:
        """Selects each choice in turn."""
        for choice in self._offered(selector):
            self._set(selector, choice)
            yield

    def _set_fastest_and_deepest(self) -> None:
        """These keep whatever the last program set."""
        shutter = self._name("SensorShutterMode", "ShutterMode")
        # With a global reset, lower rows are exposed for longer.
        self._set(
            shutter, next((mode for mode in ("Global", "Rolling") if mode in self._offered(shutter)), None)
        )
        self._set("AdcBitDepth", max(self._offered("AdcBitDepth"), key=_bit_count, default=None))
        if self._nodes.get("DeviceLinkThroughputLimit") is not None:
            self._set_nearest("DeviceLinkThroughputLimit", math.inf)

    def _set_gain(self, gain_db: float) -> float:
        name = self._name("Gain", "GainAbs", "GainRaw")
        if name != "GainRaw":
            return self._set_nearest(name, gain_db)
        low, high, _ = self._nodes.limits(name)
        steps_per_db = max(high - low, 1) / RAW_GAIN_RANGE_DB
        return (self._set_nearest(name, low + gain_db * steps_per_db) - low) / steps_per_db

    def _set(self, name: str, value: Value | None) -> None:
        before = self._nodes.get(name)
        if value is not None and before is not None and before != value and self._nodes.writable(name):
            self._nodes.set(name, value)
            self._undo.append((name, before))

    def _set_nearest(self, name: str, value: float, multiple: int = 0) -> float:
        if self._nodes.get(name) is None:
            raise LfrigError(
                f"The camera has no {name} setting. lfrig needs a camera with standard GenICam names."
            )
        low, high, step = self._nodes.limits(name)
        step = step if multiple == 0 or step % multiple == 0 else step * multiple
        value = min(max(value, low), high)
        if step:
            value = low + min(round((value - low) / step), (high - low) // step) * step
        self._set(name, int(value) if isinstance(self._nodes.get(name), int) else float(value))
        return float(cast(float, self._nodes.get(name)))

    def _place(self, roi: Roi | None) -> Roi:
        """Even offsets keep the mosaic's phase."""
        left, top, width, height = roi or (0, 0, 10**6, 10**6)
        self._set("OffsetX", 0)
        self._set("OffsetY", 0)
        width, height = int(self._set_nearest("Width", width, 1)), int(self._set_nearest("Height", height, 1))
        return (
            int(self._set_nearest("OffsetX", left, 2)),
            int(self._set_nearest("OffsetY", top, 2)),
            width,
            height,
        )

    def _pixel_format(self, bits: int) -> tuple[str, int]:
        """Raw and unpacked. A colour camera's Mono is computed from its mosaic, so Bayer comes first."""
        offered = self._nodes.choices("PixelFormat")
        current = str(self._nodes.get("PixelFormat"))[:7]
        for family in sorted([*BAYER, "Mono"], key=lambda name: name != current):
            for depth in (8,) if bits == 8 else (16, 12, 10):
                if f"{family}{depth}" in offered:
                    return f"{family}{depth}", depth
        raise LfrigError(
            f"The camera has no raw {bits}-bit format, only {', '.join(offered)}. Choose another bit depth."
        )

    def _saturation(self, depth: int) -> int:
        """16-bit formats hold fewer real bits, at the top of the word."""
        if depth < 16:
            return (1 << depth) - 1
        return 65536 - (1 << (16 - _bit_count(str(self._nodes.get("AdcBitDepth") or "Bit12"))))


def _bit_count(choice: str) -> int:
    return int("".join(filter(str.isdigit, choice)) or 12)
