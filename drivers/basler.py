"""Basler cameras through pypylon."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from lfrig.core.errors import LfrigError
from lfrig.drivers.clock import Clock
from lfrig.drivers.genicam import NodeError, NodeSettings, NodeValue
from lfrig.drivers.protocols import DeviceLostError, Exposure, FrameError, IncompleteFrameError
from lfrig.lightfield.instrument import CameraSettings, CameraState

BLACK_LEVEL_COUNTS = 8.0
_ARMING_S = 0.1  # a trigger straight after the start is lost
_clock = Clock()


def load_sdk() -> Any:
    try:
        from pypylon import pylon
    except ImportError:
        raise LfrigError('Basler cameras need pypylon. Install it with `pip install ".[basler]"`.') from None
    return pylon


def _devices() -> Sequence[Any]:
    """All cameras, which broadcasts on the network. With PYLON_CAMEMU set, only the emulated ones."""
    factory = load_sdk().TlFactory.GetInstance()
    source = factory.CreateTl("BaslerCamEmu") if os.environ.get("PYLON_CAMEMU") else factory
    return list(source.EnumerateDevices())


def list_cameras() -> dict[str, str]:
    """The model of each camera, by its serial number."""
    return {device.GetSerialNumber(): device.GetModelName() for device in _devices()}


def _poll(ready: Callable[[], bool], timeout_s: float) -> bool:
    """Whether `ready` became true in time. pylon's own timed wait can hang for ever on a busy computer."""
    deadline = _clock.now() + timeout_s
    while not (answer := ready()) and _clock.now() < deadline:
        _clock.sleep_until(_clock.now() + 0.001)
    return answer


class _PylonNodes:
    """pylon's node map as `genicam.Nodes`."""

    def __init__(self, node_map: Any) -> None:
        from pypylon import genicam

        self._genicam, self._map = genicam, node_map

    def get(self, name: str) -> NodeValue | None:
        try:
            node = self._map.GetNode(name)
        except self._genicam.LogicalErrorException:
            return None
        value: NodeValue | None = node.GetValue() if self._genicam.IsReadable(node) else None
        return value

    def set(self, name: str, value: NodeValue) -> None:
        try:
            self._map.GetNode(name).SetValue(value)
        except self._genicam.GenericException as error:
            raise NodeError(f"The camera refused {name} = {value}: {str(error).splitlines()[0]}") from None

    def writable(self, name: str) -> bool:
        return bool(self._genicam.IsWritable(self._map.GetNode(name)))

    def limits(self, name: str) -> tuple[float, float, float]:
        node = self._map.GetNode(name)
        return node.GetMin(), node.GetMax(), node.GetInc() if isinstance(node.GetMin(), int) else 0

    def choices(self, name: str) -> Sequence[str]:
        return list(self._map.GetNode(name).GetSymbolics())

    def dump(self) -> dict[str, str]:
        values = {}
        for node in self._map.GetNodes():
            with suppress(self._genicam.GenericException):
                if (
                    node.GetNode().IsFeature()
                    and hasattr(node, "GetValue")
                    and self._genicam.IsReadable(node)
                ):
                    values[node.GetNode().GetName()] = str(node.ToString())
        return values


class BaslerCamera:
    """The `Camera` with this serial number. Closing it restores the settings that it had."""

    def __init__(self, serial: str) -> None:
        self._pylon, self._serial = load_sdk(), serial
        found = [device for device in _devices() if device.GetSerialNumber() == serial]
        if not found:
            raise DeviceLostError(
                f"No Basler camera has the serial {serial}. Check its cable, or choose another in Setup."
            )
        self.camera = self._pylon.InstantCamera()
        with self._translated():
            self.camera.Attach(self._pylon.TlFactory.GetInstance().CreateDevice(found[0]))
            self.camera.Open()
        self._nodes = _PylonNodes(self.camera.GetNodeMap())
        self._settings = NodeSettings(self._nodes, serial, found[0].GetModelName(), BLACK_LEVEL_COUNTS)
        self._ticks_per_s = float(self._nodes.get("GevTimestampTickFrequency") or 1e9)  # USB models count ns

    @property
    def state(self) -> CameraState:
        return self._state

    def configure(self, settings: CameraSettings) -> CameraState:
        with self._translated():
            self._state = self._settings.apply(settings)
        return self._state

    def start(self) -> None:
        with self._translated():
            self.camera.StartGrabbing(self._pylon.GrabStrategy_OneByOne)
        _clock.sleep_until(_clock.now() + _ARMING_S)

    def stop(self) -> None:
        with self._translated():
            self.camera.StopGrabbing()

    def trigger(self) -> None:
        with self._translated():
            if self.camera.CanWaitForFrameTriggerReady():
                _poll(
                    lambda: self.camera.WaitForFrameTriggerReady(0, self._pylon.TimeoutHandling_Return),
                    _ARMING_S,
                )
            self.camera.ExecuteSoftwareTrigger()

    def read(self, timeout_s: float) -> Exposure:
        with self._translated():
            arrived = _poll(lambda: self.camera.GetGrabResultWaitObject().Wait(0), timeout_s)
            self._require_cable()
            if not arrived:
                raise FrameError("no frame arrived")
            result = self.camera.RetrieveResult(0, self._pylon.TimeoutHandling_ThrowException)
            try:
                if not result.GrabSucceeded():
                    raise IncompleteFrameError
                frame_id = result.GetImageNumber() + result.GetNumberOfSkippedImages()
                ticks = result.GetTimeStamp()  # zero if the camera has no clock
                return Exposure(result.GetArray(), frame_id, ticks / self._ticks_per_s if ticks else None)
            finally:
                result.Release()

    def nodes(self) -> dict[str, str]:
        """Every readable feature."""
        with self._translated():
            return self._nodes.dump()

    def close(self) -> None:
        with suppress(self._pylon.GenericException), ExitStack() as steps:  # each runs, whichever raises
            steps.callback(self.camera.DestroyDevice)
            if self.camera.IsOpen() and not self.camera.IsCameraDeviceRemoved():
                steps.callback(self._settings.restore)
                steps.callback(self.camera.StopGrabbing)

    def _require_cable(self) -> None:
        if self.camera.IsCameraDeviceRemoved():
            raise DeviceLostError(f"The camera {self._serial} was disconnected. Plug it back in.") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """Turn pylon's errors into lfrig's."""
        try:
            yield
        except (self._pylon.GenericException, NodeError) as error:
            self._require_cable()
            if isinstance(error, NodeError):
                raise
            if isinstance(error, self._pylon.TimeoutException):
                raise FrameError("no frame arrived") from None
            cause = str(error).splitlines()[0]
            raise DeviceLostError(
                f"The camera {self._serial} failed ({cause}). Close other programs that use it."
            ) from None
