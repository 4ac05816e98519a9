"""One contract for every camera. LFRIG_TEST_CAMERA=spinnaker:SERIAL adds a real one."""

import os
import sys
import types
from contextlib import closing

import cv2
import fake_pyspin
import numpy as np
import pytest
from helpers import RIGHT_DB, encode, matched_psnr, texture

import lfrig
from lfrig.calibration.correction import Corrector
from lfrig.capture.shutter import Shutter
from lfrig.drivers import basler, spinnaker
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.genicam import NodeSettings
from lfrig.drivers.protocols import DeviceLostError, FrameError
from lfrig.drivers.simulated import Bench, Mishaps, Scene
from lfrig.lightfield.instrument import CameraSettings

REAL = os.environ.get("LFRIG_TEST_CAMERA")
FAMILIES = ["blackfly", "grasshopper"]


@pytest.fixture
def bench():
    return Bench(Scene.flat((96, 128), 5, texture(96, 128)), clock=VirtualClock())


def emulated():
    return basler.BaslerCamera(next(iter(basler.list_cameras())))


@pytest.fixture(params=["simulated", *FAMILIES, "pylon"] + ["real"] * bool(REAL))
def camera(request, bench, install_pyspin):
    if request.param == "real":
        vendor, serial = REAL.split(":")
        if vendor == "basler":
            request.getfixturevalue("monkeypatch").delenv("PYLON_CAMEMU")
        opened = {"spinnaker": spinnaker.SpinnakerCamera, "basler": basler.BaslerCamera}[vendor](serial)
    elif request.param in FAMILIES:
        install_pyspin(bench, request.param)
        opened = spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)
    else:
        opened = bench.camera if request.param == "simulated" else emulated()
    with closing(opened):
        yield opened


def grab(camera):
    camera.trigger()
    return camera.read(2)


@pytest.mark.parametrize("bits", [8, 16])
def test_frames_match_the_state_and_belong_to_the_caller(camera, bits):
    state = camera.configure(CameraSettings(exposure_ms=40, bits=bits, roi=(5, 3, 67, 51)))
    assert state == camera.state
    assert state.exposure_ms == pytest.approx(40, rel=0.01)
    assert state.roi == pytest.approx((5, 3, 67, 51), abs=16)
    assert state.roi[0] % 2 == state.roi[1] % 2 == 0
    camera.start()
    first = grab(camera)
    kept = first.pixels.copy()
    later = [grab(camera) for _ in range(12)]
    assert (first.pixels.shape, first.pixels.itemsize * 8) == (state.shape, bits)
    assert np.array_equal(first.pixels, kept) and kept.std() > 0 and kept.max() <= state.saturation
    assert [frame.frame_id - first.frame_id for frame in later] == list(range(1, 13))


def test_without_a_trigger_reading_times_out(camera):
    camera.configure(CameraSettings())
    camera.start()
    with pytest.raises(FrameError):
        camera.read(0.05)
    assert grab(camera).pixels.shape == camera.state.shape


def test_restarting_discards_frames_in_flight(camera):
    camera.configure(CameraSettings(exposure_ms=1))
    camera.start()
    camera.trigger()
    camera.stop()
    camera.stop()
    camera.start()
    with pytest.raises(FrameError):
        camera.read(0.1)


def test_the_roi_can_grow_again_and_gain_is_clamped(camera):
    full = camera.configure(CameraSettings()).roi
    camera.configure(CameraSettings(roi=(64, 32, 32, 32)))
    state = camera.configure(CameraSettings(gain_db=60))
    assert state.roi == full and 0 < state.gain_db < 60


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("bayer", ["RGGB", None])
def test_spinnaker_is_linear_and_restores_the_camera(install_pyspin, family, bayer):
    bench = Bench(Scene.flat((96, 128), 5, 0.25), bayer=bayer, clock=VirtualClock())
    bench.light_up(np.full((1024, 1280), 255, np.uint8), 0)
    device, levels = install_pyspin(bench, family), []
    before = device.values()
    with closing(spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)) as camera:
        for exposure_ms in (0.02, 20, 40):
            state = camera.configure(CameraSettings(exposure_ms=exposure_ms))
            camera.start()
            levels.append(grab(camera).pixels.mean())
            camera.stop()
        assert (state.bayer, state.saturation, state.roi) == (bayer, 65520, (0, 0, 128, 96))
        assert device["TriggerOverlap"] == "ReadOut" and device["BlackLevel"] > 0
        assert (device["TriggerActivation"], device["TriggerDelay"]) == ("RisingEdge", 0)
        assert device["DeviceLinkThroughputLimit"] == 177_408_000
        assert family != "blackfly" or device["AdcBitDepth"] == "Bit12"
        assert not bayer or set(device.values()["BalanceRatio"].values()) == {1}
    assert (levels[2] - levels[0]) / (levels[1] - levels[0]) == pytest.approx(2, rel=0.01)
    assert device.values() == before
    assert fake_pyspin.System.instances == 0


@pytest.mark.parametrize("node", ["GammaEnable", "GainAuto", "BalanceWhiteAuto"])
def test_spinnaker_refuses_a_stuck_mode(bench, install_pyspin, node):
    install_pyspin(bench).stuck.add(node)
    with (
        closing(spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)) as camera,
        pytest.raises(lfrig.LfrigError, match=node),
    ):
        camera.configure(CameraSettings())


def test_spinnaker_shuts_down_while_its_errors_are_still_held(bench, install_pyspin):
    install_pyspin(bench)
    with closing(spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)) as camera:
        camera.configure(CameraSettings())
        with pytest.raises(lfrig.LfrigError, match="in use") as second:
            spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)
        camera.start()
        bench.mishaps = Mishaps(incomplete=1)
        with pytest.raises(FrameError) as incomplete:
            grab(camera)
        bench.plugged_in = False
        with pytest.raises(DeviceLostError, match="disconnected") as lost:
            camera.read(1)
    assert fake_pyspin.System.instances == 0 and second.value and incomplete.value and lost.value


def test_setup_can_search_while_the_camera_is_open(bench, install_pyspin):
    install_pyspin(bench)
    with closing(spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)) as camera:
        camera.configure(CameraSettings())
        camera.start()
        assert list(spinnaker.list_cameras()) == [fake_pyspin.SERIAL] and fake_pyspin.System.instances
        assert grab(camera).pixels.any() and camera.nodes()["TriggerMode"] == "On"
    held = fake_pyspin.System.GetInstance().GetCameras().GetByIndex(0)  # by the user's own code
    assert spinnaker.list_cameras() and held


@pytest.mark.parametrize("step", ["EndAcquisition", "DeInit", "Clear", "restore"])
def test_spinnaker_lets_go_whichever_step_raises(bench, install_pyspin, monkeypatch, step):
    device = install_pyspin(bench)
    before, camera = device.values(), spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)
    camera.configure(CameraSettings())
    camera.start()
    owner = {"Clear": fake_pyspin.CameraList, "restore": NodeSettings}.get(step, fake_pyspin.Camera)
    original = getattr(owner, step)

    def failing(self):
        original(self)
        raise fake_pyspin.SpinnakerException(-1010, "I/O error")

    monkeypatch.setattr(owner, step, failing)
    camera.close()
    camera.close()
    assert (device.values(), device.owner, fake_pyspin.System.instances) == (before, None, 0)


def test_a_camera_that_has_stopped_by_itself_is_started_again(bench, install_pyspin, monkeypatch):
    device, end = install_pyspin(bench), fake_pyspin.Camera.EndAcquisition
    device.loses_first_trigger = True

    def already_stopped(self):
        end(self)
        raise fake_pyspin.SpinnakerException(-1002, "not started")

    monkeypatch.setattr(fake_pyspin.Camera, "EndAcquisition", already_stopped)
    with closing(spinnaker.SpinnakerCamera(fake_pyspin.SERIAL)) as camera:
        shutter = Shutter(camera, bench.clock, CameraSettings())
        shutter.trigger(0)
        assert shutter.collect(0, 0)  # the lost first trigger was the throw-away frame's
        bench.mishaps = Mishaps(dropped=1)
        shutter.trigger(0)
        assert shutter.collect(0, 1) is None
        bench.mishaps = Mishaps()
        assert shutter.take(0).pixels.any()


def test_baslers_older_node_names():
    class Older:
        """The emulator has both generations of names."""

        def __init__(self, nodes):
            self.nodes = nodes

        def get(self, name):
            return None if name in ("ExposureTime", "Gain", "BlackLevel") else self.nodes.get(name)

        def __getattr__(self, name):
            return getattr(self.nodes, name)

    with closing(emulated()) as camera:
        before, settings = camera.nodes(), NodeSettings(Older(camera._nodes), "1", "ace", 8)
        state = settings.apply(CameraSettings(exposure_ms=25, gain_db=12))
        raw = camera.camera.GainRaw
        assert (state.exposure_ms, camera.camera.ExposureTimeAbs.Value) == (25, 25_000)
        assert state.gain_db == pytest.approx(12, abs=0.1) and abs(2 * raw.Value - raw.Min - raw.Max) <= 1
        settings.restore()
        assert camera.nodes() == before


@pytest.mark.parametrize(
    "failure",
    [
        'ImportError("numpy.core.multiarray failed to import")',
        'AttributeError("_ARRAY_API not found")',
        'ValueError("numpy.dtype size changed, may indicate binary incompatibility")',
    ],
)
def test_pyspin_for_another_numpy_gets_the_command(monkeypatch, tmp_path, failure):
    (tmp_path / "PySpin.py").write_text(f"raise {failure}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "PySpin")
    with pytest.raises(lfrig.LfrigError, match=r'pip install \. "numpy(<|>=)2"'):
        spinnaker.load_sdk()


def test_the_fake_is_strict(bench, install_pyspin):
    install_pyspin(bench)
    system = fake_pyspin.System.GetInstance()
    camera = system.GetCameras().GetByIndex(0)
    camera.Init()
    nodes = camera.GetNodeMap()
    for code, mistake in [
        (-1002, camera.EndAcquisition),
        (-2002, lambda: nodes["Width"].SetValue(17)),
        (-2006, lambda: nodes["Gain"].SetValue(1.0)),
        (-1004, system.ReleaseInstance),
    ]:
        with pytest.raises(fake_pyspin.SpinnakerException) as raised:
            mistake()
        assert raised.value.errorcode == code


def test_a_missing_or_unrelated_sdk_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PySpin", None)
    with pytest.raises(lfrig.LfrigError, match="Spinnaker SDK"):
        spinnaker.list_cameras()
    monkeypatch.setitem(sys.modules, "PySpin", types.ModuleType("pyspin"))
    with pytest.raises(lfrig.LfrigError, match="terminal spinner"):
        spinnaker.list_cameras()


def test_coded_frames_replayed_through_pylon_decode(scene, tmp_path):
    decoder, truth = lfrig.load_decoder("static-live"), scene.views()[..., 1]
    for index, frame in enumerate(encode(truth, decoder.patterns)):
        cv2.imwrite(str(tmp_path / f"{index}.png"), np.rint(frame * 255).astype(np.uint8))
    with closing(emulated()) as camera:
        camera.camera.TestImageSelector.Value = "Off"
        camera.camera.ImageFileMode.Value = "On"
        camera.camera.ImageFilename.Value = str(tmp_path)
        state = camera.configure(CameraSettings(bits=8, roi=(0, 0, 128, 96)))
        camera.start()
        frames = [Corrector(0.0, state.saturation, 1.0)(grab(camera).pixels) for _ in range(2)]
    assert matched_psnr(decoder.decode(frames).views(), truth) > RIGHT_DB


def test_pylon_reports_incomplete_frames_and_removal():
    with closing(emulated()) as camera:
        camera.configure(CameraSettings(bits=8))
        camera.start()
        camera.camera.ForceFailedBufferCount.Value = 1
        camera.camera.ForceFailedBuffer.Execute()
        with pytest.raises(FrameError, match="incomplete"):
            grab(camera)
        camera.camera.FirePnPCallback.Execute()
        with pytest.raises(DeviceLostError):
            for _ in range(20):
                grab(camera)
