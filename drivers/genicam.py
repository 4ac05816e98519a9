"""Camera settings over any GenICam node map. Vendor drivers supply only the node access."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Protocol, cast

from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import Bayer, CameraSettings, CameraState, Roi

NodeValue = str | float | int | bool

# Each of these that a camera has must take this value, or its counts are not proportional to light.
LINEAR: dict[str, NodeValue] = {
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
# Whole, unflipped frames, with no limit on their rate.
UNCAPPED: dict[str, NodeValue] = {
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
PROMPT_TRIGGER: dict[str, NodeValue] = {
    "TriggerActivation": "RisingEdge",
    "TriggerDelayEnabled": False,
    "TriggerDelay": 0.0,
    "TriggerDelayAbs": 0.0,
}
# No node says how many dB a step of a raw gain is, so its whole range is taken to be this many.
RAW_GAIN_RANGE_DB = 24.0
BAYER: dict[str, Bayer] = {"BayerRG": "RGGB", "BayerGR": "GRBG", "BayerGB": "GBRG", "BayerBG": "BGGR"}


class NodeError(LfrigError):
    """The camera refused a value."""


class Nodes(Protocol):
    """A camera's features, by their GenICam names."""

    def get(self, name: str) -> NodeValue | None:
        """None for a node that is absent or unreadable."""

    def set(self, name: str, value: NodeValue) -> None: ...

    def writable(self, name: str) -> bool: ...

    def limits(self, name: str) -> tuple[float, float, float]:
        """Minimum, maximum and step. The step is zero where there is none."""

    def choices(self, name: str) -> Sequence[str]: ...

    def dump(self) -> dict[str, str]:
        """Every readable feature's value, as text."""


class NodeSettings:
    """Applies lfrig's settings to a camera, and remembers how to put it back.

    Args:
        nodes: The camera's features.
        serial: Its serial number.
        model: Its model name.
        black_level: The black level to set if it is zero, in the vendor's unit.
    """

    def __init__(self, nodes: Nodes, serial: str, model: str, black_level: float) -> None:
        self._nodes, self._serial, self._model, self._black_level = nodes, serial, model, black_level
        self._undo: list[tuple[str, NodeValue]] = []

    def apply(self, wanted: CameraSettings) -> CameraState:
        """Set the nearest values that the camera has, and return them. The order of the steps matters."""
        # Undoing first keeps the list short, and replays only steps that were legal in their order.
        self.restore()
        for _ in self._each("TriggerSelector"):  # one that another program left on would block every frame
            self._set("TriggerMode", "Off")
        self._set("TriggerSelector", "FrameStart")
        self._set_fastest_and_deepest()
        pixel_format, depth = self._pixel_format(wanted.bits)
        self._set("PixelFormat", pixel_format)
        linear = self._make_linear()
        roi = self._place(wanted.roi)
        exposure_name = self._name("ExposureTime", "ExposureTimeAbs")
        exposure_us = self._set_nearest(exposure_name, wanted.exposure_ms * 1000)
        gain_db = self._set_gain(wanted.gain_db)
        trigger = self._set_trigger(wanted.trigger)
        self._require(linear | trigger)
        # Offsets and flips may have changed the mosaic's name.
        pixel_format = str(self._nodes.get("PixelFormat"))
        return CameraState(
            serial=self._serial,
            model=self._model,
            exposure_ms=exposure_us / 1000,
            gain_db=gain_db,
            bits=wanted.bits,
            roi=roi,
            bayer=BAYER.get(_family(pixel_format)),
            saturation=self._saturation(depth),
        )

    def restore(self) -> None:
        """Undo every change, the last one first."""
        while self._undo:
            name, value = self._undo.pop()
            try:
                if self._nodes.writable(name):
                    self._nodes.set(name, value)
            except NodeError as error:
                logging.getLogger(__name__).warning("Not restored: %s", str(error))

    def _make_linear(self) -> dict[str, NodeValue]:
        """Turn off all that bends the counts. Returns the values that the camera must keep."""
        for name, value in (LINEAR | UNCAPPED).items():
            self._set(name, value)
        required = dict(LINEAR)
        has_gamma_switch = any(self._nodes.get(name) is not None for name in ("GammaEnable", "GammaEnabled"))
        if not has_gamma_switch:
            required["Gamma"] = 1.0
            self._set("Gamma", 1.0)
        for _ in self._each("BalanceRatioSelector"):  # automatic white balance leaves its last ratios behind
            self._set(self._name("BalanceRatio", "BalanceRatioAbs"), 1.0)
        black_level = self._name("BlackLevel", "BlackLevelRaw")
        if self._nodes.get(black_level) == 0:
            self._set_nearest(black_level, self._black_level)
        return required

    def _set_trigger(self, source: str) -> dict[str, NodeValue]:
        """Make each trigger from `source` start a frame. Returns the values that the camera must keep."""
        sources = self._nodes.choices("TriggerSource")
        if source not in sources:
            raise LfrigError(f"The camera has no trigger {source}. Choose one of {', '.join(sources)}.")
        required: dict[str, NodeValue] = {
            "TriggerSelector": "FrameStart",
            "TriggerSource": source,
            "TriggerMode": "On",
        }
        # Models differ in when they offer the overlap, so it is tried before and after each step.
        self._set("TriggerOverlap", "ReadOut")
        for name, value in required.items():
            self._set(name, value)
            self._set("TriggerOverlap", "ReadOut")
        for name, value in PROMPT_TRIGGER.items():
            self._set(name, value)
        return required

    def _require(self, values: dict[str, NodeValue]) -> None:
        for name, value in values.items():
            if self._nodes.get(name) not in (None, value):
                raise LfrigError(
                    f"The camera's {name} is stuck at {self._nodes.get(name)}, which spoils measurements. "
                    "Load its default user set in the vendor's viewer, or power-cycle it."
                )

    def _name(self, *names: str) -> str:
        """The first of these names that the camera has. The later ones are those of older models."""
        return next((name for name in names if self._nodes.get(name) is not None), names[0])

    def _offered(self, name: str) -> Sequence[str]:
        return () if self._nodes.get(name) is None else self._nodes.choices(name)

    def _each(self, selector: str) -> Iterator[None]:
        """Selects each choice in turn."""
        for choice in self._offered(selector):
            self._set(selector, choice)
            yield

    def _set_fastest_and_deepest(self) -> None:
        """Set the shutter, the converter and the link, which keep whatever the last program set."""
        shutter = self._name("SensorShutterMode", "ShutterMode")
        # With a global reset, lower rows are exposed for longer.
        offered = self._offered(shutter)
        self._set(shutter, next((mode for mode in ("Global", "Rolling") if mode in offered), None))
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

    def _set(self, name: str, value: NodeValue | None) -> None:
        """Set a node if the camera has it and allows it, and note how to undo that."""
        before = self._nodes.get(name)
        if value is not None and before is not None and before != value and self._nodes.writable(name):
            self._nodes.set(name, value)
            self._undo.append((name, before))

    def _set_nearest(self, name: str, value: float, multiple: int = 1) -> float:
        """Set the nearest value that the node allows, in steps that are multiples of `multiple`."""
        if self._nodes.get(name) is None:
            raise LfrigError(
                f"The camera has no {name} setting. lfrig needs a camera with standard GenICam names."
            )
        low, high, step = self._nodes.limits(name)
        if step % multiple:
            step *= multiple
        value = min(max(value, low), high)
        if step:
            value = low + min(round((value - low) / step), (high - low) // step) * step
        self._set(name, int(value) if isinstance(self._nodes.get(name), int) else float(value))
        return float(cast(float, self._nodes.get(name)))

    def _place(self, roi: Roi | None) -> Roi:
        """Set the ROI, and return the one that the camera took. Even offsets keep the Bayer layout."""
        left, top, width, height = roi or (0, 0, 10**6, 10**6)
        self._set("OffsetX", 0)
        self._set("OffsetY", 0)
        width, height = int(self._set_nearest("Width", width)), int(self._set_nearest("Height", height))
        return (
            int(self._set_nearest("OffsetX", left, multiple=2)),
            int(self._set_nearest("OffsetY", top, multiple=2)),
            width,
            height,
        )

    def _pixel_format(self, bits: int) -> tuple[str, int]:
        """The name and the bit depth of a raw, unpacked format."""
        offered = self._nodes.choices("PixelFormat")
        current = _family(str(self._nodes.get("PixelFormat")))
        current_first = sorted(BAYER, key=lambda family: family != current)
        # Mono comes last, since a colour camera computes it from its mosaic.
        for family in (*current_first, "Mono"):
            for depth in (8,) if bits == 8 else (16, 12, 10):
                if f"{family}{depth}" in offered:
                    return f"{family}{depth}", depth
        raise LfrigError(
            f"The camera has no raw {bits}-bit format, only {', '.join(offered)}. Choose another bit depth."
        )

    def _saturation(self, depth: int) -> int:
        """The highest count. 16-bit formats hold fewer real bits, at the top of the word."""
        if depth < 16:
            return (1 << depth) - 1
        real_bits = _bit_count(str(self._nodes.get("AdcBitDepth") or "Bit12"))
        return ((1 << real_bits) - 1) << (16 - real_bits)


def _family(pixel_format: str) -> str:
    """A Bayer format's name without its depth: "BayerRG" for "BayerRG12p"."""
    return pixel_format[: len("BayerRG")]


def _bit_count(choice: str) -> int:
    return int("".join(filter(str.isdigit, choice)) or 12)
