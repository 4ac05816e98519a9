"""FLIR cameras through Teledyne's PySpin.

The SDK refuses to shut down while any Python reference to a camera or an image lives, so none is kept
in a local variable past its use, and SDK errors are never chained: their tracebacks hold such references.
"""

import functools
import importlib.util
import traceback
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from lfrig.core.errors import LfrigError
from lfrig.drivers.genicam import NodeError, Settings, Value
from lfrig.drivers.protocols import DeviceLostError, Exposure, FrameError
from lfrig.lightfield.instrument import CameraSettings, CameraState

INSTALL = "Install Teledyne's Spinnaker SDK and its spinnaker_python wheel (for Python 3.10 or 3.12)"
IN_USE, ACCESS_DENIED, TIMEOUT = -1004, -1005, -1011
BLACK_LEVEL_PERCENT = 1.0
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def load_sdk() -> Any:
    try:
        sdk = importlib.import_module("PySpin")
    except ImportError as error:
        sdk, cause = None, str(error)
    if hasattr(sdk, "System"):
        return sdk
    if sdk or importlib.util.find_spec("pyspin"):
        raise LfrigError(
            f"PyPI's pyspin is a terminal spinner, not the camera SDK. Run `pip uninstall pyspin`. {INSTALL}."
        )
    raise LfrigError(f"PySpin cannot be loaded ({cause}). {INSTALL}.")


def list_cameras() -> dict[str, str]:
    """Serial to model."""
    sdk = load_sdk()
    system = sdk.System.GetInstance()
    cameras = system.GetCameras()
    try:
        return dict(_identity(sdk, cameras.GetByIndex(index)) for index in range(cameras.GetSize()))
    finally:
        cameras.Clear()
        system.ReleaseInstance()


def _identity(sdk: Any, camera: Any) -> tuple[str, str]:
    nodes = _Nodes(sdk, camera.GetTLDeviceNodeMap())
    return str(nodes.get("DeviceSerialNumber")), str(nodes.get("DeviceModelName"))


class _Nodes:
    def __init__(self, sdk: Any, node_map: Any) -> None:
        self._sdk, self._map = sdk, node_map
        self._pointers = {
            sdk.intfIEnumeration: sdk.CEnumerationPtr,
            sdk.intfIFloat: sdk.CFloatPtr,
            sdk.intfIInteger: sdk.CIntegerPtr,
            sdk.intfIBoolean: sdk.CBooleanPtr,
            sdk.intfIString: sdk.CStringPtr,
        }

    def _typed(self, name: str) -> tuple[Any, int]:
        node = self._map.GetNode(name)
        kind = node.GetPrincipalInterfaceType()
        return self._pointers[kind](node), kind

    def get(self, name: str) -> Value | None:
        node = self._map.GetNode(name)
        if node is None or not self._sdk.IsReadable(node):
            return None
        node, kind = self._typed(name)
        value: Value = (
            node.GetCurrentEntry().GetSymbolic() if kind == self._sdk.intfIEnumeration else node.GetValue()
        )
        return value

    def set(self, name: str, value: Value) -> None:
        node, kind = self._typed(name)
        try:
            if kind != self._sdk.intfIEnumeration:
                node.SetValue(value)
            elif value in self.choices(name):
                node.SetIntValue(node.GetEntryByName(value).GetValue())
        except self._sdk.SpinnakerException as error:
            raise NodeError(f"The camera refused {name} = {value}: {error}") from None

    def writable(self, name: str) -> bool:
        return bool(self._sdk.IsWritable(self._map.GetNode(name)))

    def limits(self, name: str) -> tuple[float, float, float]:
        node, kind = self._typed(name)
        return node.GetMin(), node.GetMax(), node.GetInc() if kind == self._sdk.intfIInteger else 0

    def choices(self, name: str) -> Sequence[str]:
        entries = map(self._sdk.CEnumEntryPtr, self._typed(name)[0].GetEntries())
        return [entry.GetSymbolic() for entry in entries if self._sdk.IsReadable(entry)]


def _translated(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(method)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        camera: Any = arguments[0]
        try:
            return method(*arguments, **options)
        except camera.sdk.SpinnakerException as error:
            traceback.clear_frames(error.__traceback__)
            failure = camera.explain(error.errorcode, str(error))
        raise failure

    return call


class SpinnakerCamera:
    def __init__(self, serial: str) -> None:
        self.sdk, self._serial = load_sdk(), serial
        self._model = list_cameras().get(serial)
        if self._model is None:
            raise DeviceLostError(
                f"No FLIR camera has the serial {serial}. Check its cable, or choose another in Setup."
            )
        self._system = self.sdk.System.GetInstance()
        self._cameras = self._system.GetCameras()
        self._camera = self._cameras.GetBySerial(serial)
        self._settings: Settings | None = None
        try:
            self._initialise()
        except BaseException:
            self.close()
            raise

    @_translated
    def _initialise(self) -> None:
        self._camera.Init()
        _Nodes(self.sdk, self._camera.GetTLStreamNodeMap()).set("StreamBufferHandlingMode", "OldestFirst")
        nodes = _Nodes(self.sdk, self._camera.GetNodeMap())
        self._settings = Settings(nodes, self._serial, str(self._model), BLACK_LEVEL_PERCENT)

    @property
    def state(self) -> CameraState:
        return self._state

    @_translated
    def configure(self, settings: CameraSettings) -> CameraState:
        self._require_cable()
        assert self._settings
        self._state = self._settings.apply(settings)
        return self._state

    @_translated
    def start(self) -> None:
        self._camera.BeginAcquisition()

    @_translated
    def stop(self) -> None:
        if self._camera.IsValid() and self._camera.IsStreaming():
            self._camera.EndAcquisition()

    @_translated
    def trigger(self) -> None:
        self.sdk.CCommandPtr(self._camera.GetNodeMap().GetNode("TriggerSoftware")).Execute()

    @_translated
    def read(self, timeout_s: float) -> Exposure:
        image = self._camera.GetNextImage(max(1, round(timeout_s * 1000)))
        try:
            if image.IsIncomplete():
                raise FrameError("the frame arrived incomplete")
            return Exposure(np.array(image.GetNDArray()), image.GetFrameID(), image.GetTimeStamp() / 1e9)
        finally:
            image.Release()
            del image

    def close(self) -> None:
        if self._camera is None:
            return
        try:
            self._hand_back()
        except DeviceLostError:
            pass  # an unplugged camera forgets its settings by itself
        finally:
            self._camera = self._settings = None
            self._cameras.Clear()
            self._system.ReleaseInstance()

    @_translated
    def _hand_back(self) -> None:
        if self._camera.IsInitialized():
            self.stop()
            if self._settings and self._camera.IsValid():
                self._settings.restore()
            self._camera.DeInit()

    def _require_cable(self) -> None:
        if not self._camera.IsValid():
            raise self.explain(0, "")

    def explain(self, code: int, message: str) -> Exception:
        # A pulled cable can look like any other error.
        if not self._camera.IsValid():
            return DeviceLostError(f"The camera {self._serial} was disconnected. Plug it back in.")
        if code == TIMEOUT:
            return FrameError("no frame arrived")
        if code in (IN_USE, ACCESS_DENIED):
            return LfrigError(f"The camera {self._serial} is in use. Close SpinView or whatever else has it.")
        return DeviceLostError(
            f"The camera {self._serial} failed ({message}). Replug it, and run `lfrig doctor`."
        )
