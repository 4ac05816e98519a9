"""FLIR cameras through Teledyne's PySpin.

The SDK refuses to shut down while any Python reference to a camera or an image lives, so none is kept
in a local variable past its use, and SDK errors are never chained: their tracebacks hold such references.
"""

import functools
import importlib.util
import logging
import math
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, ParamSpec, TypeVar

import numpy as np

from lfrig.core.errors import LfrigError
from lfrig.drivers.genicam import NodeError, NodeSettings, NodeValue
from lfrig.drivers.protocols import DeviceLostError, Exposure, FrameError, IncompleteFrameError
from lfrig.lightfield.instrument import CameraSettings, CameraState

INSTALL = "Install Teledyne's Spinnaker SDK and its spinnaker_python wheel (for Python 3.10 or 3.12)"
NOT_STARTED, IN_USE, ACCESS_DENIED, TIMEOUT = -1002, -1004, -1005, -1011
BLACK_LEVEL_PERCENT = 1.0
_NUMPY_SIGNS = ("numpy", "_array_api", "compiled against")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def load_sdk() -> Any:
    try:
        sdk = importlib.import_module("PySpin")
    except Exception as error:  # an extension built for another NumPy fails in several ways
        sdk, cause = None, " ".join(str(error).split())[:200]
    if hasattr(sdk, "System"):
        return sdk
    if sdk is None and any(sign in cause.lower() for sign in _NUMPY_SIGNS):
        needed = "numpy>=2" if np.__version__.startswith("1.") else "numpy<2"
        raise LfrigError(
            f"PySpin was built for another NumPy than {np.__version__} ({cause}). "
            f'In lfrig\'s folder, run `pip install . "{needed}"`: in one command, so that all else fits.'
        )
    if sdk or importlib.util.find_spec("pyspin"):
        raise LfrigError(
            f"PyPI's pyspin is a terminal spinner, not the camera SDK. Run `pip uninstall pyspin`. {INSTALL}."
        )
    raise LfrigError(f"PySpin cannot be loaded ({cause}). {INSTALL}.")


class _SharedSystem:
    """The SDK's one System. Its users are counted here, since Setup may search while a camera is open."""

    def __init__(self) -> None:
        self._lock, self._users = threading.RLock(), 0
        self._system: Any = None

    @contextmanager
    def cameras(self, sdk: Any) -> Iterator[Any]:
        """The SDK's CameraList, for the length of a `with` block."""
        with ExitStack() as stack:
            with self._lock:
                if not self._users:
                    self._system = sdk.System.GetInstance()
                self._users += 1
            stack.callback(_attempt, sdk, self._leave)
            cameras = self._system.GetCameras()
            stack.callback(_attempt, sdk, cameras.Clear)
            yield cameras

    def _leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and not self._system.IsInUse():  # the user's own code may hold a camera
                self._system.ReleaseInstance()


_shared_system = _SharedSystem()


def _attempt(sdk: Any, step: Callable[[], object]) -> None:
    """Run one step of closing. A failure is only logged, so that the later steps still run."""
    try:
        step()
    except sdk.SpinnakerException as error:
        traceback.clear_frames(error.__traceback__)
        logging.getLogger(__name__).warning("While letting go of the camera: %s", str(error))


def list_cameras() -> dict[str, str]:
    """The model of each camera, by its serial number."""
    sdk = load_sdk()
    try:
        with _shared_system.cameras(sdk) as cameras:
            return _identities(sdk, cameras)
    except sdk.SpinnakerException as error:
        traceback.clear_frames(error.__traceback__)
        cause = str(error)
    raise DeviceLostError(f"The search for FLIR cameras failed ({cause}). Replug the camera, and try again.")


def _identities(sdk: Any, cameras: Any) -> dict[str, str]:
    return dict(_identity(sdk, cameras.GetByIndex(index)) for index in range(cameras.GetSize()))


def _identity(sdk: Any, camera: Any) -> tuple[str, str]:
    nodes = _SpinnakerNodes(sdk, camera.GetTLDeviceNodeMap())
    return str(nodes.get("DeviceSerialNumber")), str(nodes.get("DeviceModelName"))


class _SpinnakerNodes:
    """One of Spinnaker's node maps as `genicam.Nodes`."""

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

    def get(self, name: str) -> NodeValue | None:
        node = self._map.GetNode(name)
        if node is None or not self._sdk.IsReadable(node):
            return None
        node, kind = self._typed(name)
        value: NodeValue = (
            node.GetCurrentEntry().GetSymbolic() if kind == self._sdk.intfIEnumeration else node.GetValue()
        )
        return value

    def set(self, name: str, value: NodeValue) -> None:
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

    def dump(self) -> dict[str, str]:
        values = {}
        for node in self._map.GetNodes():
            with suppress(self._sdk.SpinnakerException):
                if node.GetPrincipalInterfaceType() in self._pointers and self._sdk.IsReadable(node):
                    values[node.GetName()] = str(self.get(node.GetName()))
        return values


def _translated(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a camera's method raise lfrig's errors in place of the SDK's."""

    @functools.wraps(method)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        camera: Any = arguments[0]
        try:
            return method(*arguments, **options)
        except camera.sdk.SpinnakerException as error:
            traceback.clear_frames(error.__traceback__)
            failure = camera.explain(error.errorcode, str(error))
        except NodeError:
            camera.require_cable()
            raise
        raise failure

    return call


class SpinnakerCamera:
    """The `Camera` with this serial number. Closing it restores the settings that it had."""

    def __init__(self, serial: str) -> None:
        self.sdk, self._serial = load_sdk(), serial
        self._camera: Any = None
        self._cleanup = ExitStack()
        try:
            self._initialise()
        except BaseException:
            self.close()
            raise

    @_translated
    def _initialise(self) -> None:
        cameras = self._cleanup.enter_context(_shared_system.cameras(self.sdk))
        model = _identities(self.sdk, cameras).get(self._serial)
        if model is None:
            raise DeviceLostError(
                f"No FLIR camera has the serial {self._serial}. Check its cable, or choose another in Setup."
            )
        self._camera = cameras.GetBySerial(self._serial)
        self._cleanup.callback(setattr, self, "_camera", None)
        self._camera.Init()
        self._cleanup.callback(_attempt, self.sdk, lambda: self._camera.DeInit())
        _SpinnakerNodes(self.sdk, self._camera.GetTLStreamNodeMap()).set(
            "StreamBufferHandlingMode", "OldestFirst"
        )
        nodes = _SpinnakerNodes(self.sdk, self._camera.GetNodeMap())
        self._settings = NodeSettings(nodes, self._serial, model, BLACK_LEVEL_PERCENT)
        self._cleanup.callback(_attempt, self.sdk, self._restore)
        self._cleanup.callback(_attempt, self.sdk, self._end_acquisition)

    @property
    def state(self) -> CameraState:
        return self._state

    @_translated
    def configure(self, settings: CameraSettings) -> CameraState:
        self.require_cable()
        self._state = self._settings.apply(settings)
        return self._state

    @_translated
    def start(self) -> None:
        self._camera.BeginAcquisition()

    @_translated
    def stop(self) -> None:
        self._end_acquisition()

    @_translated
    def trigger(self) -> None:
        self.sdk.CCommandPtr(self._camera.GetNodeMap().GetNode("TriggerSoftware")).Execute()

    @_translated
    def read(self, timeout_s: float) -> Exposure:
        image = self._camera.GetNextImage(math.ceil(timeout_s * 1000))
        try:
            if image.IsIncomplete():
                raise IncompleteFrameError
            timestamp_ns = image.GetTimeStamp()  # zero if the camera has no clock
            timestamp_s = timestamp_ns / 1e9 if timestamp_ns else None
            return Exposure(np.array(image.GetNDArray()), image.GetFrameID(), timestamp_s)
        finally:
            image.Release()
            del image

    @_translated
    def nodes(self) -> dict[str, str]:
        """Every readable feature of the camera and of its link."""
        values: dict[str, str] = {}
        for name in ("GetTLDeviceNodeMap", "GetTLStreamNodeMap", "GetNodeMap"):
            values |= _SpinnakerNodes(self.sdk, getattr(self._camera, name)()).dump()
        return values

    def close(self) -> None:
        self._cleanup.close()

    def _end_acquisition(self) -> None:
        try:
            if self._camera is not None and self._camera.IsStreaming():
                self._camera.EndAcquisition()
        except self.sdk.SpinnakerException as error:
            traceback.clear_frames(error.__traceback__)
            if error.errorcode != NOT_STARTED and self._plugged_in:  # otherwise it has stopped by itself
                raise

    def _restore(self) -> None:
        if self._plugged_in:  # an unplugged camera forgets its settings by itself
            self._settings.restore()

    @property
    def _plugged_in(self) -> bool:
        # The pointer's own `IsValid` says only that it points somewhere.
        return self._camera is not None and bool(self._camera.get().IsValid())

    def require_cable(self) -> None:
        if not self._plugged_in:
            raise self.explain(0, "") from None

    def explain(self, code: int, message: str) -> Exception:
        """lfrig's error for one of the SDK's. The cable is checked first, since its loss can give any."""
        if not self._plugged_in:
            return DeviceLostError(f"The camera {self._serial} was disconnected. Plug it back in.")
        if code == TIMEOUT:
            return FrameError("no frame arrived")
        if code in (IN_USE, ACCESS_DENIED):
            return LfrigError(f"The camera {self._serial} is in use. Close SpinView or whatever else has it.")
        return DeviceLostError(
            f"The camera {self._serial} failed ({message}). Replug it, and run `lfrig doctor`."
        )
