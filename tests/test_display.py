"""The pattern window on a real X server with two monitors, read back without Qt."""

import os
import shutil
import signal
import struct
import subprocess
import time
from contextlib import closing
from unittest import mock

import fake_pyspin
import numpy as np
import pytest
from helpers import RIGHT_DB, matched_psnr
from PySide6.QtCore import QRect

import lfrig
from lfrig.calibration.result import Calibration
from lfrig.capture.devices import Devices
from lfrig.capture.profile import Profile
from lfrig.capture.scheduler import PanelScheduler
from lfrig.capture.shutter import Shutter
from lfrig.capture.site import Site
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.display import DisplayAperture, Screen, client, identify_screens, list_screens
from lfrig.drivers.display.server import describe
from lfrig.drivers.protocols import DeviceLostError
from lfrig.drivers.simulated import Bench, Scene
from lfrig.lightfield.instrument import CameraSettings

pytestmark = pytest.mark.skipif(not os.environ.get("CI") and not shutil.which("Xvfb"), reason="needs Xvfb")
LCOS = Screen(name="lcos")


class Desktop:
    def __init__(self, folder):
        self.file = folder / "Xvfb_screen0"

    def plug(self):
        subprocess.run(
            ["xrandr", "--setmonitor", "lcos", "1280/339x1024/271+1920+0", "none"],
            check=True,
            capture_output=True,
        )

    def unplug(self):
        subprocess.run(["xrandr", "--delmonitor", "lcos"], check=True, capture_output=True)

    def pixels(self):
        data = self.file.read_bytes()
        header = struct.unpack(">25I", data[:100])
        return np.frombuffer(data, np.uint8, 1080 * 3200 * 4, header[0] + 12 * header[19]).reshape(
            1080, 3200, 4
        )[..., :3]

    def panel(self):
        return self.pixels()[:1024, 1920:]


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        "3200x1080x24",
        "-nolisten",
        "tcp",
        "-noreset",
        "-nocursor",
        "-fbdir",
        tmp_path,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            monkeypatch.setenv("DISPLAY", ":" + server.stdout.readline().decode().strip())
            monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
            subprocess.run(
                ["xrandr", "--setmonitor", "desk", "1920/508x1080/286+0+0", "screen"],
                check=True,
                capture_output=True,
            )
            made = Desktop(tmp_path)
            made.plug()
            yield made
        finally:
            server.terminate()


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize(
    "environment", [{}, {"QT_SCREEN_SCALE_FACTORS": "desk=1;lcos=1.5"}, {"QT_XCB_GL_INTEGRATION": "none"}]
)
def test_every_pixel_is_exact(desktop, monkeypatch, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with closing(DisplayAperture(LCOS)) as aperture:
        assert (aperture.info.width, aperture.info.height) == (1280, 1024)
        for seed in range(3):
            image = np.random.default_rng(seed).integers(256, size=(1024, 1280), dtype=np.uint8)
            aperture.show(image)
            assert eventually(lambda image=image: (desktop.panel() == image[..., None]).all())
        assert not desktop.pixels()[:, :1920].any()


def test_the_simulated_camera_looks_through_the_real_screen(desktop, scene):
    bench = Bench(Scene.from_field(scene), clock=VirtualClock())

    class Relay(DisplayAperture):
        def show(self, image):
            super().show(image)
            time.sleep(0.2)
            bench.panel.show(desktop.panel()[..., 1].copy())

    with closing(Relay(LCOS)) as aperture:
        shutter = Shutter(bench.camera, bench.clock, CameraSettings())
        site = Site(lambda ask: Devices(shutter, PanelScheduler(shutter, aperture)), Calibration())
        with lfrig.Rig(site) as rig:
            assert matched_psnr(rig.capture("static-live").light_field().views(), scene.views()) > RIGHT_DB


def test_unplugging_uncovers_the_desk_and_replugging_recovers(desktop, install_pyspin, scene, tmp_path):
    install_pyspin(Bench(Scene.from_field(scene)))
    screens = list_screens()
    assert sorted(screen.name for screen in screens) == ["desk", "lcos"]
    identify_screens(0.05)
    Profile(camera="spinnaker", serial=fake_pyspin.SERIAL, screen=screens[LCOS.find_in(screens)]).save()
    with lfrig.Rig.open() as rig:
        with pytest.raises(lfrig.LfrigError, match="Another lfrig"):
            lfrig.Rig.open()
        assert "300 ms" in rig.calibration_problems[0]
        lit = []

        def unplug(take):
            if not lit:
                lit.append(desktop.panel().any())
                desktop.unplug()

        with pytest.raises(lfrig.LfrigError, match="ended early"):
            rig.record(tmp_path / "a.h5", model="dynamic-live", watch=unplug)
        assert lit == [True] and not desktop.pixels().any()
        with pytest.raises(DeviceLostError, match="not connected"):
            rig.reconnect()
        desktop.plug()
        rig.reconnect()
        assert len(rig.capture("static-live").frames) == 2


def test_a_change_of_resolution_is_noticed(desktop):
    image = np.full((1024, 1280), 200, np.uint8)
    with closing(DisplayAperture(LCOS)) as aperture:
        aperture.show(image)
        command = "xrandr --delmonitor lcos --setmonitor lcos 1024/339x768/271+1920+0 none"
        subprocess.run(command.split(), check=True, capture_output=True)
        with pytest.raises(DeviceLostError, match=r"1280×1024 .* to 1024×768"):
            eventually(lambda: aperture.show(image))


def test_ctrl_c_does_not_reach_the_pattern_window(desktop):
    with closing(DisplayAperture(LCOS)) as aperture:
        child = aperture._process._child
        assert os.getpgid(child.pid) != os.getpgid(0)
        child.send_signal(signal.SIGINT)
        aperture.show(np.full((1024, 1280), 200, np.uint8))
        assert eventually(lambda: (desktop.panel() == 200).all())


def test_a_window_that_cannot_start_gives_its_own_reason(monkeypatch, caplog):
    monkeypatch.setenv("QT_QPA_PLATFORM", "absent")
    with pytest.raises(DeviceLostError, match="platform plugin"):
        list_screens()
    assert '"absent"' in caplog.text
    monkeypatch.setattr(client, "START_TIMEOUT_S", 0)
    with pytest.raises(DeviceLostError, match="did not start"):
        list_screens()


def test_a_fractional_scale_is_taken_from_the_window(qapp):
    screen = mock.Mock(wraps=qapp.primaryScreen())
    screen.geometry.return_value, screen.devicePixelRatio.return_value = QRect(0, 0, 1280, 720), 2.0
    found = describe(screen, mock.Mock(devicePixelRatio=lambda: 1.5))  # as Wayland reports 150%
    assert (found.width, found.height) == (1920, 1080)


def test_the_only_screen_is_refused(desktop):
    desktop.unplug()
    with pytest.raises(DeviceLostError, match="only screen"):
        DisplayAperture(Screen(name="desk"))


def test_a_panel_is_found_by_serial_in_another_socket():
    panel = Screen(name="HDMI-1", model="SXGA-R3", serial="7")
    assert (
        panel.find_in([Screen(name="HDMI-1", model="Desk"), panel.model_copy(update={"name": "DP-2"})]) == 1
    )
    assert panel.find_in([Screen(name="HDMI-1", model="Desk")]) is None
