"""A strict stand-in for Teledyne's PySpin, in both camera families, looking at the simulated bench.

Its pointer classes follow the SDK's SWIG wrapper, and the older family's nodes a dump of a Chameleon3.
"""

import types
import weakref

import numpy as np

from lfrig.drivers.protocols import FrameError, IncompleteFrameError
from lfrig.lightfield.instrument import CameraSettings

intfIInteger, intfIBoolean, intfICommand, intfIFloat, intfIString, intfIEnumeration = 2, 3, 4, 5, 6, 9
KINDS = {int: intfIInteger, bool: intfIBoolean, float: intfIFloat, str: intfIString}
SERIAL = "18081234"
_devices = []


class SpinnakerException(Exception):
    def __init__(self, code, message):
        super().__init__(f"Spinnaker: {message} [{code}]")
        self.errorcode = code


def require(condition, code, message):
    if not condition:
        raise SpinnakerException(code, message)


def yes():
    return True


class Entry:
    def __init__(self, name, number):
        self.available = yes
        self.GetSymbolic, self.GetValue = lambda: name, lambda: number


class Node:
    def __init__(self, device, name, value, choices=None, limits=None, writable=yes, available=yes):
        self.device, self.name, self.value, self.limits = device, name, value, limits
        self.writable, self.available = writable, available
        # The numbers behind an enumeration differ from one device to the next.
        self.entries = choices and {
            choice: Entry(choice, 100 * len(name) - index) for index, choice in enumerate(choices)
        }

    def GetName(self):
        return self.name

    def GetPrincipalInterfaceType(self):
        return intfIEnumeration if self.entries else KINDS.get(type(self.value), intfICommand)

    def GetValue(self):
        require(self.available(), -2006, f"{self.name} is not readable")
        return self.value

    def SetValue(self, value):
        require(not self.entries and type(value) is type(self.value), -1009, f"wrong type for {self.name}")
        if self.limits:
            low, high, step = self.limits()
            require(
                low <= value <= high and (not step or (value - low) % step == 0),
                -2002,
                f"{self.name} out of range",
            )
        self._write(round(value / 8) * 8.0 if self.name == "ExposureTime" else value)

    def _write(self, value):
        require(self.device.bench.plugged_in, -1010, "I/O error")
        require(IsWritable(self), -2006, f"{self.name} is not writable")
        if self.name == "TriggerMode":
            self.device.deaf = self.device.loses_first_trigger
        if self.name not in self.device.stuck:
            self.value = value

    def GetMin(self):
        return self.limits()[0]

    def GetMax(self):
        return self.limits()[1]

    def GetInc(self):
        require(self.limits()[2], -2005, f"{self.name} has no increment")
        return self.limits()[2]

    def GetEntries(self):
        return list(self.entries.values())

    def GetEntryByName(self, name):
        return self.entries.get(name)

    def GetCurrentEntry(self):
        return self.entries[self.GetValue()]

    def SetIntValue(self, number):
        names = [name for name, entry in self.entries.items() if entry.GetValue() == number]
        require(names, -2002, f"no such entry in {self.name}")
        self._write(names[0])

    def Execute(self):
        require(IsWritable(self), -2006, f"{self.name} is not writable")
        self.value()


class SelectedNode(Node):
    """It has a value for each choice of a selector."""

    def __init__(self, device, name, selector, values, **options):
        self.device, self.selector, self.by_choice = device, selector, values
        super().__init__(device, name, self.value, **options)

    @property
    def value(self):
        return self.by_choice[self.device[self.selector]]

    @value.setter
    def value(self, value):
        self.by_choice[self.device[self.selector]] = value


def IsReadable(node):
    return node is not None and node.available()


def IsWritable(node):
    return IsReadable(node) and node.writable()


def _pointer(kind):
    def cast(node):
        require(node.GetPrincipalInterfaceType() == kind, -2008, f"{node.name} is of another type")
        return node

    return cast


CIntegerPtr, CBooleanPtr, CCommandPtr, CFloatPtr, CStringPtr, CEnumerationPtr = map(
    _pointer, (2, 3, 4, 5, 6, 9)
)


def CEnumEntryPtr(entry):
    return entry


class NodeMap(dict):
    GetNode = dict.get
    GetNodes = dict.values


class Device:
    def __init__(self, bench, family):
        self.bench, self.family, self.stuck = bench, family, set()
        self.loses_first_trigger = self.deaf = False
        self.owner, self.streaming, self.handles, self.held = None, False, weakref.WeakSet(), 0
        self.model = {"blackfly": "Blackfly S BFS-U3-16S2C", "grasshopper": "Grasshopper3 GS3-U3-14S5C"}[
            family
        ]
        self.identity, self.stream = NodeMap(), NodeMap()
        for name, value in (("DeviceSerialNumber", SERIAL), ("DeviceModelName", self.model)):
            self.identity[name] = Node(self, name, value, writable=lambda: False)
        self.stream["StreamBufferHandlingMode"] = Node(
            self, "Buffers", "NewestOnly", ["NewestOnly", "OldestFirst"]
        )
        self.boot()

    def __getitem__(self, name):
        return self.nodes[name].value

    def values(self):
        return {
            name: dict(node.by_choice) if isinstance(node, SelectedNode) else node.value
            for name, node in self.nodes.items()
            if not callable(node.value)
        }

    def boot(self):
        self.nodes, new, (height, width) = NodeMap(), self.family == "blackfly", self.bench.scene.shape

        def add(name, value, *rest, **options):
            self.nodes[name] = Node(self, name, value, *rest, **options)

        def idle():
            return not self.streaming

        def untriggered():
            return self["TriggerMode"] == "Off"

        def processed():
            return new or not self["PixelFormat"].startswith("Bayer")

        rate, self.gamma = (
            ("AcquisitionFrameRateEnable", "GammaEnable")
            if new
            else ("AcquisitionFrameRateEnabled", "GammaEnabled")
        )
        raw = ["BayerRG8", "BayerRG12p", "BayerRG16"] if self.bench.bayer else []
        add("PixelFormat", "Mono8", ["Mono8", "Mono12Packed", "Mono16", *raw], writable=idle)
        for name in (
            ["ExposureAuto", "GainAuto"]
            + ["BalanceWhiteAuto"] * bool(raw)
            + ["pgrExposureCompensationAuto", "AcquisitionFrameRateAuto"] * (not new)
        ):
            add(name, "Continuous", ["Off", "Once", "Continuous"])
        for name in [
            self.gamma,
            *(["IspEnable"] if new else ["SharpnessEnabled", "HueEnabled", "SaturationEnabled"]),
        ]:
            add(name, True, available=processed)
        add(
            "Gamma",
            0.8,
            limits=lambda: (0.25, 4.0, 0),
            writable=lambda: self[self.gamma],
            available=processed,
        )
        add(rate, True, writable=lambda: new or self["AcquisitionFrameRateAuto"] == "Off")
        add("ExposureMode", "Timed", ["Timed", "TriggerWidth"])
        add("AcquisitionMode", "Continuous", ["Continuous", "SingleFrame"], writable=idle)
        add(
            "ExposureTime",
            5000.0,
            limits=lambda: (16.0, 17_904.0 if self[rate] else 3e7, 0),
            writable=lambda: self["ExposureAuto"] == "Off",
        )
        add("Gain", 6.0, limits=lambda: (0.0, 24.0, 0), writable=lambda: self["GainAuto"] == "Off")
        add("BlackLevel", 0.0, limits=lambda: (0.0, 10.0, 0))
        for size, offset, extent, step in (("Width", "OffsetX", width, 8), ("Height", "OffsetY", height, 2)):
            add(
                size,
                extent - 16,
                limits=lambda o=offset, e=extent, s=step: (16, e - self[o], s),
                writable=idle,
            )
            add(offset, 8, limits=lambda z=size, e=extent, s=step: (0, e - self[z], s // 2))
        if raw:
            add("BalanceRatioSelector", "Red", ["Red", "Blue"])
            self.nodes["BalanceRatio"] = SelectedNode(
                self,
                "BalanceRatio",
                "BalanceRatioSelector",
                {"Red": 1.4, "Blue": 2.1},
                limits=lambda: (0.25, 4.0, 0),
                available=lambda: self["BalanceWhiteAuto"] == "Off",
            )
        if new:
            add("AdcBitDepth", "Bit10", ["Bit8", "Bit12", "Bit10"], writable=idle)
        add("DeviceLinkThroughputLimit", 3_168_000, limits=lambda: (3_168_000, 177_408_000, 88_000))
        add("TriggerActivation", "RisingEdge" if new else "FallingEdge", ["RisingEdge", "FallingEdge"])
        add("TriggerDelay", 5000.0, limits=lambda: (0.0, 18_000.0, 0))
        add("TriggerMode", "Off", ["Off", "On"])
        add("TriggerSelector", "AcquisitionStart", ["AcquisitionStart", "FrameStart"], writable=untriggered)
        add("TriggerSource", "Line0", ["Software", "Line0", "Line3"], writable=untriggered)
        add("TriggerOverlap", "Off", ["Off", "ReadOut"], available=lambda: new or not untriggered())
        add(
            "TriggerSoftware",
            self.trigger,
            writable=lambda: not untriggered() and self["TriggerSource"] == "Software",
        )

    def process(self, pixels):
        top = float(np.iinfo(pixels.dtype).max)
        if "BalanceRatio" in self.nodes:
            for site, ratio in zip((0, 1), self.nodes["BalanceRatio"].by_choice.values(), strict=True):
                pixels[site::2, site::2] = np.minimum(pixels[site::2, site::2] * ratio, top)
        if IsReadable(self.nodes[self.gamma]) and self[self.gamma]:
            pixels[:] = np.sqrt(pixels * top)
        return pixels

    def trigger(self):
        require(self.bench.plugged_in, -1010, "I/O error")
        # The first one after trigger mode is entered is lost.
        deaf, self.deaf = self.deaf, False
        if self["TriggerSelector"] == "FrameStart" and not deaf:
            self.bench.camera.trigger()


class Image:
    def __init__(self, camera, exposure):
        self._camera, self._exposure, self._device = camera, exposure, camera._device
        self._device.held += 1
        if exposure:
            self._pixels = self._device.process(exposure.pixels.copy())

    def IsIncomplete(self):
        return self._exposure is None

    def GetNDArray(self):
        require(
            not self._device["PixelFormat"].endswith(("p", "Packed")),
            -1003,
            "packed formats are not unpacked",
        )
        return self._pixels

    def GetFrameID(self):
        return self._exposure.frame_id

    def GetTimeStamp(self):
        return round((self._exposure.timestamp_s or 0) * 1e9)

    def Release(self):
        self._device.held -= 1
        if self._exposure:
            self._pixels[:] = 0x5A  # the buffer goes back to the driver


class Camera:
    def __init__(self, device):
        self._device = device
        device.handles.add(self)

    def GetTLDeviceNodeMap(self):
        return self._device.identity

    def GetTLStreamNodeMap(self):
        return self._device.stream

    def GetNodeMap(self):
        require(self.IsInitialized(), -1002, "the camera is not initialized")
        return self._device.nodes

    def IsValid(self):
        return True  # of the pointer, not of the camera

    def get(self):
        return types.SimpleNamespace(IsValid=lambda: self._plugged_in)

    @property
    def _plugged_in(self):
        return self._device.bench.plugged_in

    def IsInitialized(self):
        return self._device.owner == id(self)

    def IsStreaming(self):
        return self._device.streaming

    def Init(self):
        require(self._device.owner is None, -1005, "access denied")
        self._device.owner = id(self)

    def DeInit(self):
        require(not (self._plugged_in and self._device.streaming), -1004, "the camera is still streaming")
        self._device.owner, self._device.streaming = None, False
        self._device.bench.camera.stop()
        if not self._plugged_in:
            self._device.boot()

    def BeginAcquisition(self):
        device = self._device
        require(self.IsInitialized(), -1002, "the camera is not initialized")
        require(self._plugged_in, -1010, "I/O error")
        require(not device.streaming, -1004, "the camera is already streaming")
        roi = tuple(device[name] for name in ("OffsetX", "OffsetY", "Width", "Height"))
        bits = 8 if device["PixelFormat"].endswith("8") else 16
        device.bench.camera.configure(
            CameraSettings(
                exposure_ms=device["ExposureTime"] / 1000,
                gain_db=device["Gain"],
                bits=bits,
                roi=roi,
                trigger=device["TriggerSource"],
            )
        )
        device.bench.camera.start()
        device.streaming = True

    def EndAcquisition(self):
        require(self._device.streaming, -1002, "the camera is not streaming")
        require(not self._device.held, -1004, "images are still held")
        self._device.streaming = False
        self._device.bench.camera.stop()

    def GetNextImage(self, timeout_ms=None):
        device = self._device
        assert timeout_ms is not None, "this would wait for ever"
        assert device.stream["StreamBufferHandlingMode"].value == "OldestFirst", "this would discard frames"
        require(device.streaming, -1002, "the camera is not streaming")
        require(self._plugged_in, -1011, "timeout")
        try:
            exposure = device.bench.camera.read(timeout_ms / 1000)
        except IncompleteFrameError:
            return Image(self, None)
        except FrameError:
            raise SpinnakerException(-1011, "timeout") from None
        return Image(self, exposure)


class CameraList:
    def __init__(self):
        self._cameras = [Camera(device) for device in _devices if device.bench.plugged_in]
        self.GetSize = self._cameras.__len__
        self.GetByIndex = self._cameras.__getitem__

    def Clear(self):
        self._cameras.clear()

    def GetBySerial(self, serial):
        require(serial == SERIAL and self._cameras, -1009, "no such camera")
        return self._cameras[0]


class System:
    """One for the process, whose users the SDK does not count."""

    instances = 0

    @classmethod
    def GetInstance(cls):
        cls.instances = 1
        return cls()

    def GetCameras(self):
        require(System.instances, -1002, "the system was released")
        return CameraList()

    def IsInUse(self):
        return any(device.handles for device in _devices)

    def ReleaseInstance(self):
        require(not self.IsInUse(), -1004, "something still holds a reference to the camera")
        System.instances = 0


def plug_in(bench, family):
    _devices[:] = [Device(bench, family)]
    System.instances = 0
    return _devices[0]
