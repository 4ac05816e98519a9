"""The live view decodes what the screen can show, while what is saved or measured stays exact."""

import numpy as np
import pytest
from helpers import layered_views
from PIL import Image
from PySide6.QtCore import QPointF
from window_fixtures import now, on_screen, screenshot

import lfrig
from lfrig.app.window import readouts, steering
from lfrig.app.window.drawing import ViewState
from lfrig.app.window.exporting import ExportDialog
from lfrig.app.window.on_screen import OnScreen, choose_portion
from lfrig.app.window.viewer import MODES
from lfrig.capture import BenchSite
from lfrig.lightfield.portion import Portion

pytest_plugins = ["window_fixtures"]
PAPERS, LARGE, SHAPE = (1036, 1384), (3648, 5472), (192, 256)
SLOW, FAST = 300_000, 10**8


def fitted(shape, zoom):
    return OnScreen(0, shape[0], 0, shape[1], zoom)


@pytest.mark.parametrize(
    ("shape", "zoom", "state", "affordable_px", "step"),
    [
        (PAPERS, 0.8, ViewState(), SLOW, 2),
        (PAPERS, 1.2, ViewState(), SLOW, 2),
        (PAPERS, 0.8, ViewState(), FAST, None),
        (PAPERS, 0.45, ViewState(), FAST, 2),
        (PAPERS, 0.45, ViewState(), SLOW, 2),
        (PAPERS, 0.45, ViewState(focus_aid=True), SLOW, None),
        (PAPERS, 0.8, ViewState("Mosaic"), SLOW, 4),
        (LARGE, 0.2, ViewState(), FAST, 4),
        (LARGE, 0.2, ViewState(), SLOW, 8),
        ((480, 640), 0.3, ViewState(), 0, None),
    ],
)
def test_a_fitted_picture_is_as_coarse_as_screen_and_speed_call_for(shape, zoom, state, affordable_px, step):
    chosen = choose_portion(fitted(shape, zoom), state, shape, 5, affordable_px)
    assert chosen == (step and Portion.whole(shape, step))


@pytest.mark.parametrize("corner", [(-50, -50), (400, 600), (900, 1300), (5000, -5000)])
def test_a_zoomed_picture_gets_its_window_and_the_crosshair_at_full_resolution(corner):
    top, left = corner
    state = ViewState(crosshair=(0.4, 0.6))
    chosen = choose_portion(OnScreen(top, top + 200, left, left + 300, 4), state, PAPERS, 5, SLOW)
    assert chosen.step == 1 and chosen.holds(*state.pixel(PAPERS)) and chosen.decoded_px < 0.5 * 1036 * 1384
    for x, y in ((left, top), (left + 299, top + 199)):
        assert chosen.holds(x, y) == Portion.whole(PAPERS).holds(x, y)


@pytest.fixture
def window(launch, until, monkeypatch):
    """On a slow machine, before a square at +2 px per view and a wall at −2."""
    monkeypatch.setattr("lfrig.app.window.on_screen.SMALL_PX", 20_000)
    monkeypatch.setattr(steering, "TIMED_DECODES", 10**6)
    opened, site = launch(rig=False), BenchSite(layered_views(*SHAPE, near=2, far=-2))
    opened.station.engine.open(lambda: site)
    opened.station.engine.set_live("dynamic-live")
    until(lambda: opened.viewer.drawing and opened.viewer.drawing.portion == Portion.whole(SHAPE, 2))
    return opened


def test_a_coarse_preview_says_so_and_is_measured_in_the_sensors_pixels(window, until):
    viewer, lens = window.viewer, lfrig.Geometry.from_lens(25, 1.4, 6.45, 500)
    until(lambda: "half resolution" in window.status.rates.text())
    assert viewer.drawing.picture.shape[:2] == (96, 128) and viewer.drawing.shape == SHAPE
    window.station.engine.set_geometry(lens)
    viewer.tabs.setCurrentIndex(MODES.index("Disparity"))
    until(lambda: viewer.drawing.bar_geometry and viewer.drawing.span_px and viewer.drawing.portion)
    assert viewer.drawing.values[48, 64] == pytest.approx(2, abs=0.4)
    assert viewer.drawing.values[8, 10] == pytest.approx(-2, abs=0.4)
    exact = viewer.drawing.subject.in_full().field
    value, distance = readouts.measure(viewer.drawing, 131, 97)
    assert float(value.split()[0]) == pytest.approx(exact.disparity()[97, 131], abs=0.05)
    assert float(distance.split()[0]) == pytest.approx(lens.distance_mm(2), rel=0.02)
    viewer.canvas.hovered.emit(250, 190)
    until(lambda: window.status.readout.text().startswith("x 250  y 190   -"))
    viewer.canvas.left.emit()

    viewer.tabs.setCurrentIndex(MODES.index("Refocus"))
    viewer.canvas.crosshair_moved.emit(0.5, 0.5)
    until(lambda: viewer.drawing.state.mode == "Refocus" and abs(viewer.drawing.state.focus_px - 2) < 0.3)
    drawing, square = viewer.drawing, np.s_[38:58, 50:78]
    centre = drawing.subject.field.view(2, 2)[square]
    assert np.abs(drawing.values[square] - centre).mean() < 0.3 * np.abs(centre - centre.mean()).mean()


def test_saving_exporting_and_pausing_give_every_pixel(window, until, name_file, tmp_path):
    viewer = window.viewer
    subject = viewer.drawing.subject
    name_file(tmp_path / "seen.png")
    window.outputs.save_picture()
    until(lambda: not window.outputs.worker.busy)
    field = subject.in_full().field
    assert np.array_equal(Image.open(tmp_path / "seen.png"), field.picture(field.view(2, 2)))

    window.outputs.export()
    until(lambda: window.findChild(ExportDialog))
    dialog = window.findChild(ExportDialog)
    dialog.kind.setCurrentText("NumPy array")
    out = dialog.path.text()
    dialog.accept()
    until(lambda: not window.outputs.worker.busy)
    assert np.load(out).shape == (5, 5, *SHAPE, 3)

    window.menus.live.trigger()
    until(lambda: now(window).live_model is None and viewer.drawing.picture.shape[:2] == SHAPE)
    until(lambda: window.status.rates.text() == "dynamic-live")
    window.menus.full_video.trigger()
    window.menus.live.trigger()
    until(lambda: now(window).video and now(window).video.fields_per_s)
    assert now(window).preview.portion is None


def test_a_zoomed_preview_stands_where_the_whole_picture_does(window, until):
    viewer, canvas = window.viewer, window.viewer.canvas
    window.menus.crosshair.trigger()
    viewer.change(crosshair=(0.75, 0.75))
    canvas.zoom_by(5, QPointF(on_screen(canvas, 212, 155)))
    until(lambda: viewer.drawing.subject.is_cropped and viewer.drawing.portion.step == 1)
    until(lambda: "visible part" in window.status.rates.text())
    drawing, shown = viewer.drawing, screenshot(canvas).astype(int)
    field = drawing.subject.in_full().field
    whole = field.picture(field.view(2, 2))
    places = [(x, y) for x in range(174, 218, 3) for y in range(127, 159, 3)]
    seen = [shown[on_screen(canvas, x + 0.5, y + 0.5).toTuple()[::-1]] for x, y in places]
    assert np.abs(seen - np.array([whole[y, x] for x, y in places])).mean() < 3
    xs = drawing.portion.xs
    assert np.abs(drawing.epis[0][2].astype(int) - whole[144, xs.start : xs.stop]).mean() < 3


def test_a_recording_plays_coarsely_and_stops_at_full_resolution(view, recording_path, until, monkeypatch):
    monkeypatch.setattr("lfrig.app.window.on_screen.SMALL_PX", 5_000)
    monkeypatch.setattr(steering, "TIMED_DECODES", 10**6)
    window, played = view(recording_path), []
    review = window.review
    review.subject_ready.connect(played.append)
    review.toggle_play()
    review.timeline.setValue(4)
    until(lambda: any(subject.portion for subject in played) and not review.playing)
    until(lambda: window.status.rates.text() == "dynamic" and window.viewer.drawing.portion is None)
    coarse = next(subject for subject in played if subject.portion)
    assert coarse.field.shape[2:4] == (48, 64)
    truth = review.source.recording.light_field(4, live=True)
    assert np.allclose(coarse.in_full().field.view(0, 4), truth.view(0, 4), atol=1e-5)
