"""The viewer: its layout, depth in millimetres, and saving what it shows."""

import av
import numpy as np
import pytest
import tifffile
from helpers import layered_views
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QWidget
from window_fixtures import LEFT, VIEWS, choose, now, on_screen, screenshot

import lfrig
from lfrig.app.window import tab_pictures, wording
from lfrig.app.window.canvas import Canvas
from lfrig.app.window.drawing import CLIPPED, IN_FOCUS, Subject, ViewState, draw
from lfrig.app.window.lens import LensDialog
from lfrig.app.window.readouts import readout
from lfrig.app.window.viewer import MODES
from lfrig.lightfield.depth_picture import DISPARITY_COLOURS

pytest_plugins = ["window_fixtures"]


def thin_lens_mm(disparity, focus_mm=500):
    """For 25 mm, F1.4 and 6.45 µm, with five views across the square inside the pupil."""
    baseline_mm, image_mm = 25 / 1.4 / 2**0.5 / 5, 1 / (1 / 25 - 1 / focus_mm)
    return 1 / (1 / focus_mm + disparity * 0.00645 / (baseline_mm * image_mm))


def test_drawings(scene):
    raw = np.full((96, 128), 1000, np.uint16)
    raw[5, 7] = 65520
    subject = Subject(scene, {"A": raw}, 65520, "RGGB")
    assert draw(subject, ViewState("Mosaic"), None).picture.shape == (480, 640, 3)
    clipping = draw(subject, ViewState("Raw"), None)
    for picture in (clipping.picture, clipping.overview):
        assert tuple(picture[5, 7]) == CLIPPED != tuple(picture[20, 20])
    assert "65520" in readout(clipping, 7, 5)
    half_focused = Subject(lfrig.ArrayField(layered_views(96, 128, near=0)), {})
    marked = (draw(half_focused, ViewState(focus_aid=True), None).picture == IN_FOCUS).all(axis=2)
    assert marked[30:66, 40:88].mean() > 0.4 and marked[:18].mean() < 0.02


@pytest.mark.parametrize(
    ("value", "text"), [(-0.004, "0.00"), (-0.0, "0.00"), (0.006, "+0.01"), (-1.5, "-1.50")]
)
def test_zero_has_no_sign(value, text):
    assert wording.signed(value, 2) == text


def test_an_even_colour_shows_no_moire_at_any_size_and_its_mosaic_when_enlarged(qtbot):
    counts = np.tile(np.array([[50_000, 20_000], [20_000, 2_000]], np.uint16), (150, 200))
    qtbot.addWidget(holder := QWidget())
    (canvas := Canvas()).setParent(holder)
    holder.show()
    canvas.present(draw(Subject(None, {"A": counts}, 65520, "RGGB"), ViewState("Raw"), None))

    def spread():
        shown = screenshot(canvas)
        y, x = shown.shape[0] // 2, shown.shape[1] // 2
        return np.ptp(shown[y - 40 : y + 40, x - 40 : x + 40], axis=(0, 1)).max()

    for width in (150, 333, 390, 640, 1000):
        canvas.resize(width, width)
        assert spread() <= 2, width
    canvas.zoom_by(5)
    assert spread() > 100


def test_fine_stripes_are_averaged_when_the_picture_is_shrunk(qtbot):
    stripes = np.zeros((1, 1, 900, 1203), np.uint8)
    stripes[..., ::2] = 200
    qtbot.addWidget(canvas := Canvas())
    canvas.resize(300, 300)
    canvas.present(
        draw(Subject(lfrig.ArrayField(stripes, "srgb"), {}), ViewState(show_crosshair=False), None)
    )
    assert np.abs(screenshot(canvas)[100:150, 30:240].astype(int) - 100).max() <= 2


def test_on_a_small_screen_nothing_is_hidden_and_notices_move_no_control(view, recording_path, qapp):
    window = view(recording_path)
    viewer = window.viewer
    window.menus.library.trigger()
    window.resize(1366, 700)

    def places():
        for _ in range(3):  # each level of layouts
            qapp.processEvents()
        controls = (viewer.tabs, viewer.bar, window.review.timeline)
        return [(each.mapTo(window, QPoint()), each.size()) for each in controls]

    before = places()
    window.notices.show_error("One line.\nAnd another.")
    window.notices.ask("Well?", {"Yes": list})
    for tab in range(len(MODES)):
        viewer.tabs.setCurrentIndex(tab)
        assert places() == before and window.size().toTuple() == (1366, 700)
        assert viewer.tabs.tabRect(len(MODES) - 1).right() < viewer.tabs.width()
        assert viewer.bar.minimumSizeHint().width() <= viewer.bar.width()


def test_epis_are_resized_by_dragging_and_stay_so(view, launch, drag, until, tmp_path):
    window = view(tmp_path / "scene")
    canvas = window.viewer.canvas
    window.grab()
    start = on_screen(canvas, 30, 96) + QPoint(0, 20)
    drag(canvas, start, start - QPoint(0, 100))
    assert window.viewer.bar.epi_size.number.text() == "170 px"
    until(lambda: canvas.framing.picture_box.height() == pytest.approx(canvas.height() - 170, abs=20))
    window.close()
    assert launch(rig=False).viewer.bar.epi_size.value == 170


def test_the_canvas_zooms_about_the_pointer_pans_and_lets_its_lines_be_dragged(
    view, qtbot, until, drag, tmp_path
):
    viewer = view(tmp_path / "scene").viewer
    canvas = viewer.canvas
    drag(canvas, on_screen(canvas, 64.5, 10), on_screen(canvas, 100.5, 30))
    until(lambda: viewer.drawing.state.pixel((96, 128)) == (100, 48))
    assert viewer.state.viewpoint == (0.5, 0.5)

    pointer, fitting = on_screen(canvas, 40, 30), canvas.framing.zoom
    canvas.zoom_by(4, QPointF(pointer))
    assert canvas.framing.zoom == 4 * fitting
    assert (on_screen(canvas, 40, 30) - pointer).manhattanLength() <= 4
    before = on_screen(canvas, 40, 30)
    qtbot.mousePress(canvas, Qt.MouseButton.RightButton, pos=pointer)
    qtbot.mouseMove(canvas, pointer + QPoint(50, -20))
    qtbot.mouseRelease(canvas, Qt.MouseButton.RightButton, pos=pointer + QPoint(50, -20))
    assert on_screen(canvas, 40, 30) == before + QPoint(50, -20)
    x, y = on_screen(canvas, 40.5, 30.5).toTuple()
    assert np.array_equal(screenshot(canvas)[y, x], VIEWS[2, 2, 30, 40])
    canvas.zoom_by(0.01)
    assert canvas.framing.chosen_zoom is None


def test_a_click_on_a_slider_moves_it_there(view, qtbot, tmp_path):
    brightness = view(tmp_path / "scene").viewer.bar.brightness
    qtbot.mouseClick(brightness.slider, LEFT, pos=brightness.slider.rect().center())
    assert brightness.value == pytest.approx(1, abs=0.1)


def test_the_disparity_tab_fits_the_scene_and_reads_distances(view, qtbot, until, tmp_path):
    views = layered_views(96, 128, near=2, far=-1)
    np.save(tmp_path / "layers.npy", views)
    window = view(tmp_path / "layers.npy")
    viewer, bar = window.viewer, window.viewer.bar
    viewer.tabs.setCurrentIndex(MODES.index("Disparity"))
    assert viewer._hint.text().startswith("Working")
    until(lambda: viewer.drawing.span_px)
    assert viewer._hint.text().startswith("Point at")
    assert viewer.drawing.span_px == pytest.approx((-1, 2), abs=0.3) and not bar.unit.isEnabled()
    assert float(bar.colour_bar.ticks[-1][1].removesuffix(" px")) == pytest.approx(2, abs=0.3)
    assert np.abs(viewer.drawing.picture[48, 64] - DISPARITY_COLOURS[-12].astype(int)).max() < 40

    dialog = window.browser.describe_lens()
    dialog.focus.setValue(20)
    assert "cannot focus" in dialog.message.text()
    dialog.focus.setValue(800)
    dialog.accept()
    until(lambda: bar.colour_bar.ticks[0][1].endswith("mm"))
    for tab, place, disparity in (("Disparity", (64, 48), 2), ("View", (10, 10), -1)):
        viewer.tabs.setCurrentIndex(MODES.index(tab))
        until(lambda tab=tab: viewer.drawing.state.mode == tab)
        viewer.canvas.hovered.emit(*place)
        until(lambda: window.status.readout.text().endswith(" mm"))
        assert int(window.status.readout.text().split()[-2]) == pytest.approx(
            thin_lens_mm(disparity, 800), 0.01
        )
    viewer.tabs.setCurrentIndex(MODES.index("Refocus"))
    until(lambda: bar.focus.span == (-2, 3))
    viewer.tabs.setCurrentIndex(MODES.index("Disparity"))
    choose(bar.unit, "px")
    until(lambda: bar.colour_bar.ticks[0][1].endswith("px"))


def test_the_rigs_lens_goes_into_captures_and_is_asked_about_after_focusing(window, qtbot, until):
    dialog = window.controller.describe_lens()
    dialog.focus.setValue(650)
    dialog.accept()
    until(lambda: window.controls.depths.text().startswith("Focused at 650 mm."))
    assert window.notices.question.text() == ""
    choose(window.controls.still_model, "static-live")
    window.menus.capture.trigger()
    until(lambda: window.browser.source)
    assert window.browser.source.recording.context.geometry.focus_mm == pytest.approx(650)
    window.menus.align.trigger()
    until(window.pages.align.isVisible)
    window.menus.align.trigger()
    until(lambda: "650 mm" in window.notices.question.text())
    qtbot.mouseClick(window.notices.answers[-1], LEFT)
    until(lambda: now(window).rig.calibration.geometry is None)
    assert window.notices.question.text() == ""


def test_exports_take_a_lens_a_range_of_depths_and_a_hidden_crosshair(view, until, tmp_path):
    window = view(tmp_path / "scene")

    def export(dialog, name):
        dialog.path.setText(name)
        dialog.accept()
        until(lambda: not window.outputs.worker.busy)
        assert window.notices.error.text() == ""
        return tmp_path / "data" / name

    dialog = window.outputs.export()
    dialog.choose_form("depth")
    assert dialog.distances.isVisible() and "need the lens" in dialog.distances.text()
    dialog.lens.click()
    dialog.findChild(LensDialog).accept()
    depth_mm = tifffile.imread(export(dialog, "depth.tif"), key=0)
    assert depth_mm[48, 64] == pytest.approx(thin_lens_mm(1), rel=0.01)

    dialog = window.outputs.export()
    dialog.choose_form("refocus")
    dialog.own_depths.click()
    dialog.far.setValue(4)
    dialog.near.setValue(5)
    names = sorted(path.stem for path in export(dialog, "stack").glob("*.png"))
    assert names[0].endswith("+4.00") and names[-1].endswith("+5.00")

    window.menus.crosshair.trigger()
    dialog = window.outputs.export()
    choose(dialog.kind, "SVG")
    assert dialog.path.text().endswith("-figure.svg") and not dialog.order.style.show_crosshair
    assert "<svg" in export(dialog, "figure.svg").read_text(encoding="utf-8")


def test_the_depths_that_a_decoder_covers():
    text = wording.depth_limits(lfrig.Geometry.from_lens(25, 1.4, 6.45, 500), 12)
    assert text.endswith(f"covers {thin_lens_mm(12):.0f} mm to {thin_lens_mm(-12):.0f} mm.")
    assert wording.depth_limits(lfrig.Geometry.from_lens(25, 1.4, 6.45, 5000), 12).endswith("to ∞.")


def test_any_tab_is_saved_at_full_resolution_as_a_picture_or_a_movie(
    view, until, tmp_path, name_file, monkeypatch
):
    monkeypatch.setattr("lfrig.app.window.drawing.MOSAIC_WIDTH_PX", 200)  # the screen's mosaic is shrunk
    monkeypatch.setattr(tab_pictures, "LOOP_PICTURES", 8)
    window = view(tmp_path / "scene")

    def saved(tab, action, name):
        window.viewer.tabs.setCurrentIndex(MODES.index(tab))
        until(lambda: window.viewer.drawing.state.mode == tab)
        name_file(tmp_path / name)
        action.trigger()
        until(lambda: not window.outputs.worker.busy)
        return tmp_path / name

    window.viewer.canvas.zoom_by(3)
    picture, movie = window.menus.save_picture, window.menus.save_movie
    assert np.array_equal(Image.open(saved("View", picture, "1.5ms").with_name("1.5ms.png")), VIEWS[2, 2])
    mosaic = np.array(Image.open(saved("Mosaic", picture, "mosaic.tif")))
    assert window.viewer.drawing.picture.shape[1] < 640 and np.array_equal(mosaic[-96:, :128], VIEWS[4, 0])
    disparity = np.array(Image.open(saved("Disparity", picture, "記録.png")))
    assert np.array_equal(disparity[:96], window.viewer.drawing.picture)
    assert np.abs(disparity[100, [2, -3]] - DISPARITY_COLOURS[[4, -5]].astype(int)).max() < 12
    assert not saved("Disparity", movie, "no.mp4").exists() and "Nothing moves" in window.notices.error.text()
    assert not saved("View", picture, "a.pdf").exists() and ".png" in window.notices.error.text()

    monkeypatch.setattr("lfrig.lightfield.formats.movies.MAX_GIF_PIXELS", 7 * 96 * 128)
    assert not saved("View", movie, "long.gif").exists() and "GIF may hold" in window.notices.error.text()

    with av.open(str(saved("Refocus", movie, "sweep.mp4"))) as file:
        frames = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    errors = np.abs(np.array(frames, int) - VIEWS[2, 2])
    near, far = errors[:, 36:60, 48:80].mean(axis=(1, 2, 3)), errors[:, 4:16].mean(axis=(1, 2, 3))
    assert len(frames) == 8 and (far.argmin(), near.argmin()) == (0, 4)


def test_a_movie_of_a_recordings_tab_runs_between_the_marks(view, recording_path, until, tmp_path, name_file):
    window = view(recording_path)
    choose(window.facts.decoder, "dynamic-live")
    window.review.timeline.setValue(3)
    window.review.timeline.mark_in()
    for tab, frames in (("Disparity", 4), ("Raw", 5)):  # the last frame has no light field
        window.viewer.tabs.setCurrentIndex(MODES.index(tab))
        until(lambda tab=tab: window.browser.source.model and window.viewer.drawing.state.mode == tab)
        name_file(tmp_path / f"{tab}.mp4")
        window.menus.save_movie.trigger()
        until(lambda tab=tab: f"{tab}.mp4" in window.status.currentMessage())
        with av.open(str(tmp_path / f"{tab}.mp4")) as file:
            times = [frame.time for frame in file.decode(video=0)]
        expected = window.browser.source.times_s[3 : 3 + frames]
        assert times == pytest.approx(expected - expected[0], abs=0.002)
