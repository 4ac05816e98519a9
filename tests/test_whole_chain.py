import numpy as np
import pytest
import thin_lens
from helpers import matched_psnr
from thin_lens import card

import lfrig
from lfrig.capture.devices import Devices
from lfrig.capture.scheduler import PanelScheduler
from lfrig.capture.shutter import Shutter
from lfrig.capture.site import Site
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.protocols import Exposure, FrameError
from lfrig.lightfield.instrument import CameraSettings, CameraState, PanelInfo

TARGETS = {
    "cap": [],
    "white": [card(500, [1, 1, 1], textured=False)],
    "depth": [card(480, [1, 1, 1], lean=6)],  # its top is nearer
    "scene": [card(430, [0.9, 0.25, 0.15], right=0), card(570, [0.15, 0.3, 0.9])],
}


class Device:
    """Both the camera and the panel."""

    info = PanelInfo(identity="thin lens")

    def __init__(self):
        self.lens, self.frames = thin_lens.Lens(), 0
        self.queued, self.panel = [], np.zeros((1024, 1280), np.uint8)
        self.start = self.stop = self.queued.clear

    def configure(self, settings):
        self.state = CameraState(
            serial="1",
            model="thin lens",
            exposure_ms=settings.exposure_ms,
            gain_db=0,
            bits=16,
            roi=(0, 0, 128, 96),
            bayer="GRBG",
            saturation=65535,
        )

    def show(self, image):
        self.panel = image

    def trigger(self):
        self.frames += 1
        self.queued.append((self.panel, self.frames))

    def read(self, timeout_s):
        if not self.queued:
            raise FrameError("no frame arrived")
        panel, frame_id = self.queued.pop(0)
        return Exposure(self.lens.counts(panel, self.state.exposure_ms), frame_id, None)

    def operate(self, prompt):
        if prompt.topic == "nearer":
            return int(np.argmin([y for _, y in prompt.places]))
        self.lens.place(TARGETS[prompt.topic])
        return 0


def test_an_independent_thin_lens_is_calibrated_and_decoded(tmp_path):
    device = Device()
    shutter = Shutter(device, VirtualClock(), CameraSettings())
    site = Site(lambda ask: Devices(shutter, PanelScheduler(shutter, device)), lfrig.Calibration())
    with lfrig.Rig(site, device.operate) as rig:
        assert rig.calibrate().pupil.centre_px == pytest.approx(thin_lens.CENTRE, abs=2)
        with lfrig.open_recording(rig.capture().save(tmp_path / "a.h5")) as file:
            field = file.light_field()
    truth, views, disparity = device.lens.true_views(), field.views(), field.disparity()
    assert np.median(disparity[:, 10:50]) == pytest.approx(1.1, abs=0.25)
    assert np.median(disparity[:, 80:118]) == pytest.approx(-0.83, abs=0.25)
    assert (
        views[2, 2, :, :50].mean(axis=(0, 1)).argmax() == 0
        and views[2, 2, :, 80:].mean(axis=(0, 1)).argmax() == 2
    )
    assert matched_psnr(views, truth) > 30
    assert all(
        matched_psnr(views, wrong) < 27 for wrong in (truth[::-1], truth[:, ::-1], truth.swapaxes(0, 1))
    )
