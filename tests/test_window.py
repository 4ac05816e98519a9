import threading
from pathlib import Path

import fake_pyspin
import numpy as np
import pytest
from helpers import layered_views, save_views
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QDialog, QInputDialog, QMessageBox

import lfrig
from lfrig.app.rigs import RigChoice
from lfrig.app.window import files
from lfrig.app.window.drawing import CLIPPED, IN_FOCUS, Subject, ViewState, draw, readout
from lfrig.app.window.main import MainWindow
from lfrig.app.window.preferences import Preferences
from lfrig.capture.profile import Profile
from lfrig.capture.snapshot import Decoded, State
from lfrig.drivers.simulated import Bench, Mishaps, Scene
from lfrig.storage.live import LiveDeveloper
from lfrig.storage.sources import Source

VIEWS = np.rint(layered_views(96, 128) * 255).astype(np.uint8)


def now(window):
    return window.station.engine.snapshot


def bench_of(window):
    return window.station.engine.use(lambda apparatus: apparatus.site.bench).result()


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)


@pytest.fixture
def launch(qtbot, tmp_path):
    Preferences(folder=tmp_path / "data").save()
    scene, windows = save_views(tmp_path / "scene", VIEWS), []

    def open_window(rig=True, **choice):
        windows.append(MainWindow(RigChoice(scene=scene, **choice) if rig else None))
        qtbot.addWidget(windows[-1])
        windows[-1].resize(1200, 700)
        windows[-1].show()
        return windows[-1]

    yield open_window
    for window in windows:
        window.close()


@pytest.fixture
def window(launch, until):
    opened = launch()
    until(lambda: opened.viewer.drawing and opened.viewer.drawing.epis)
    opened.refresh()
    return opened


def test_live_view_is_labelled_and_follows_the_mouse(window, qtbot, until):
    assert window.chips.texts[:2] == ["SIMULATED", "CALIBRATED"] and window.chips.texts[2] in ("CPU", "CUDA")
    assert "capture" in window.status.rates.text()
    viewport = window.viewer.canvas.viewport()
    start = viewport.rect().center()
    qtbot.mousePress(viewport, Qt.MouseButton.LeftButton, pos=start + QPoint(60, 60))
    for step in range(1, 12):
        qtbot.wait(15)
        qtbot.mouseMove(viewport, start + QPoint(60 - 20 * step, 60))
    qtbot.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=start + QPoint(-160, 60))
    until(lambda: window.viewer.drawing.state.viewpoint == (0.5, 1.0))
    qtbot.mouseClick(
        viewport,
        Qt.MouseButton.LeftButton,
        pos=window.viewer.canvas.mapFromScene(window.viewer.canvas.box.mapViewToScene(QPointF(30.5, 20.5))),
    )
    until(lambda: window.viewer.drawing.state.pixel((96, 128)) == (30, 20))
    drawing = window.viewer.drawing
    assert np.abs(drawing.epis[0][4].astype(int) - drawing.picture[20]).max() <= 1


def test_clicking_in_refocus_focuses_there(window, until):
    window.viewer.tabs.setCurrentIndex(1)
    for place, disparity in (((0.5, 0.5), 1), ((0.1, 0.1), -1)):
        window.viewer.canvas.crosshair_moved.emit(*place)
        until(lambda disparity=disparity: abs(window.viewer.drawing.state.focus_px - disparity) < 0.2)
    assert window.viewer.drawing.state.mode == "Refocus"


def test_drawings(scene):
    raw = np.full((96, 128), 1000, np.uint16)
    raw[5, 7] = 65520
    subject = Subject(scene, {"A": raw}, 65520)
    assert draw(subject, ViewState("Mosaic"), None).picture.shape == (480, 640, 3)
    clipping = draw(subject, ViewState("Raw"), None)
    assert tuple(clipping.picture[5, 7]) == CLIPPED != tuple(clipping.picture[20, 20]) and "65520" in readout(
        clipping, 7, 5
    )
    assert "+1.0" in readout(draw(subject, ViewState("Disparity"), None), 64, 48)
    half_focused = Subject(lfrig.ArrayField(layered_views(96, 128, near=0)), {})
    marked = (draw(half_focused, ViewState(focus_aid=True), None).picture == IN_FOCUS).all(axis=2)
    assert marked[30:66, 40:88].mean() > 0.4 and marked[:18].mean() < 0.02


def test_saturation_is_shown_with_its_remedy(window, until):
    window.controls.exposure.setValue(200)
    until(lambda: "SATURATED" in window.chips.texts)
    assert (
        "Shorten the exposure" in window.notices.warning.text() and now(window).rig.camera.exposure_ms == 200
    )


def test_live_view_that_began_with_the_cap_on_measures_the_leak_later(window, until):
    bench = bench_of(window)
    window.station.engine.use(lambda apparatus: bench.place(None)).result()
    until(lambda: "lens cap" in window.notices.warning.text())
    assert now(window).video.context.conditions.leak == 0
    bench.place(bench.scene)
    until(lambda: (video := now(window).video) and video.context.conditions.leak > 0)
    assert now(window).video.context.conditions.leak == pytest.approx(0.023, abs=0.005)
    until(lambda: "lens cap" not in window.notices.warning.text())


def test_captures_are_saved_at_once_and_shown(window, until, tmp_path):
    window.controls.note.setText("<b>ü</b>")
    for number in (1, 2):
        window.menus.capture.trigger()
        until(lambda number=number: f"capture-000{number}.h5" in window.windowTitle())
    until(lambda: window.status.rates.text() == "static")
    assert window.review.source.recording.info()["note"] == "<b>ü</b>" and list(
        window.viewer.subject.raw
    ) == ["A", "B", "Black"]
    window.menus.live.trigger()
    until(lambda: "decode" in window.status.rates.text())


def test_a_blocked_window_neither_stalls_nor_mislabels_a_recording(window, until, tmp_path):
    window.menus.record.trigger()
    until(lambda: any("REC" in text for text in window.chips.texts))
    assert not window.menus.capture.isEnabled() and not window.controls.exposure.isEnabled()
    goal = now(window).take.written + 6
    assert window.station.engine.wait_for(lambda snapshot: snapshot.take.written >= goal, 60)
    window.close()
    with lfrig.open_recording(tmp_path / "data" / "recording-0001.h5") as recording:
        assert len(recording.decodable) == len(recording) - 2 and recording.reason == "the window was closed"


def test_a_pulled_cable_keeps_the_recording_and_reconnects(window, until):
    bench = bench_of(window)
    window.menus.record.trigger()
    until(lambda: now(window).take and now(window).take.written > 3)
    bench.plugged_in = False
    until(lambda: "DISCONNECTED" in window.chips.texts and "frames kept" in window.notices.error.text())
    assert "reconnect" in window.notices.warning.text()
    with lfrig.open_recording(now(window).take.path) as recording:
        assert len(recording) > 3 and "unplugged" in recording.reason
    bench.plugged_in = True
    until(lambda: isinstance(now(window).preview, Decoded) and "DISCONNECTED" not in window.chips.texts)


def test_nothing_done_just_after_record_ends_the_recording(window, until, tmp_path):
    window.menus.record.trigger()
    window.controls.exposure.setValue(10)
    window.controller.capture()
    until(lambda: "Stop it first" in window.notices.error.text() and window.controls.exposure.value() == 40)
    window.files.open(tmp_path / "scene")
    until(lambda: "FILE" in window.chips.texts and now(window).live_model is None)
    goal = now(window).take.written + 4
    until(lambda: now(window).take.written >= goal)
    window.menus.record.trigger()
    until(lambda: "light fields can be decoded" in window.status.currentMessage())
    assert now(window).take.complete and now(window).state is State.IDLE and "scene" in window.windowTitle()
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["recording-0001.h5"]


def test_a_spoiled_recording_is_reported_when_it_ends(window, until):
    window.controls.exposure.setValue(200)
    window.controls.until.setCurrentText("frames")
    window.controls.amount.setValue(4)
    window.menus.record.trigger()
    until(lambda: "saturated" in window.notices.error.text())
    assert "recording-0001.h5" in window.notices.error.text()


def test_a_failing_preview_shows_raw_frames_says_so_and_comes_back(window, until, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(LiveDeveloper, "develop", lambda *_: 1 / 0)
        until(lambda: "not decoding" in window.status.rates.text())
        assert "ZeroDivisionError" in window.notices.warning.text()
        shown = window.viewer.subject
        until(lambda: window.viewer.subject is not shown)
    until(lambda: window.viewer.subject.field and "failed" not in window.notices.warning.text())


def test_closed_dialogs_are_freed_even_in_the_middle_of_their_work(window, until, qapp):
    for tab in (0, 1):
        dialog = window.controller.calibrate()
        if tab:
            dialog.tabs.setCurrentIndex(tab)
        else:
            dialog.start.click()
            until(dialog.choices[0].isVisible)
        dialog.reject()
    window.menus.shortcuts.trigger()
    window.findChild(QMessageBox).accept()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    until(lambda: now(window).state is State.LIVE)
    assert window.findChildren(QDialog) == [] and window.notices.error.text() == ""


def test_review_by_dropping_playing_and_exporting(launch, rig, until, tmp_path):
    rig.bench.mishaps = Mishaps(dropped=0.1)
    rig.record(tmp_path / "a.h5", frames=20, model="dynamic-live")
    window, data = launch(rig=False), QMimeData()
    data.setUrls([QUrl.fromLocalFile(tmp_path / "a.h5")])
    window.dropEvent(
        QDropEvent(
            QPointF(),
            Qt.DropAction.CopyAction,
            data,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
    )
    until(lambda: window.status.rates.text() == "dynamic")
    review, used = window.review, set()
    assert len(review.timeline.gaps) == 18 - len(review.source.frames) > 0
    review.subject_ready.connect(lambda subject: used.add(subject.field.provenance["decoder"].split()[0]))
    review.toggle_play()
    until(lambda: review.timeline.value() == review.source.frames[-1] and used == {"dynamic-live", "dynamic"})
    for replace in (False, True):
        dialog = window.files.export()
        dialog.kind.setCurrentText("NumPy array")
        out = dialog.path.text()
        dialog.accept()
        if replace:
            until(lambda: window.findChild(QMessageBox))
            window.findChild(QMessageBox).button(QMessageBox.StandardButton.Yes).click()
        until(lambda: "Wrote" in window.status.currentMessage())
        window.status.clearMessage()
    assert np.load(out).shape == (1, 5, 5, 96, 128, 3) and window.preferences.recent == [tmp_path / "a.h5"]


def test_opening_asks_what_is_ambiguous_and_logs_what_is_wrong(launch, until, tmp_path, caplog):
    window = launch(rig=False)
    window.files.open(save_views(tmp_path / "mit", VIEWS[::-1]))
    until(lambda: window.findChild(QInputDialog))
    window.findChild(QInputDialog).accept()
    until(lambda: window.viewer.subject.field)
    assert np.array_equal(window.viewer.subject.field.views(np.uint8), VIEWS)
    window.files.open(tmp_path / "<i>none.h5")
    until(lambda: "no file" in window.notices.error.text())
    assert window.notices.error.textFormat() == Qt.TextFormat.PlainText and "none.h5" in caplog.text


def test_the_guided_run_can_be_cancelled_carried_on_and_adjusted(launch, until):
    window = launch(misaligned=4)
    until(lambda: "NOT CALIBRATED" in window.chips.texts)
    assert "video is slow" in window.notices.warning.text()
    bench, dialog, prompts = bench_of(window), window.controller.calibrate(), []

    def operate(prompt):
        prompts.append(prompt.topic)
        (
            dialog.cancel if prompts == ["cap", "white", "depth"] else dialog.choices[bench.answer(prompt)]
        ).click()

    window.station.prompted.connect(operate)
    dialog.start.click()
    until(lambda: "Cancelled" in dialog.outcome.headline.text())
    assert now(window).rig.calibration.created is None and dialog.start.text() == "Carry on"
    dialog.start.click()
    until(lambda: "now in use" in dialog.outcome.remedy.text())
    assert (
        prompts[3:] == ["depth", "nearer", "scene"]
        and now(window).rig.calibration.orientation == bench.faults.orientation
    )
    until(lambda: "CALIBRATED" in window.chips.texts)
    good = now(window).rig.calibration
    window.station.engine.use(lambda apparatus: apparatus.apply(good.updated(leakage=0.3)))
    until(lambda: "POOR CALIBRATION" in window.chips.texts and "leakage" in window.notices.warning.text())
    window.station.engine.use(lambda apparatus: apparatus.apply(good))
    dialog.compare.click()
    until(lambda: "Check the rig (good)" in dialog.outcome.headline.text())
    dialog.tabs.setCurrentIndex(1)
    x = dialog.grid.grid.centre_px[0]
    dialog.grid.square.translate((5, 0))
    dialog.grid.numbers[2].setValue(500)
    dialog.grid.save()
    until(lambda: now(window).rig.calibration.grid.side_px == 500)
    assert now(window).rig.calibration.grid.centre_px[0] == pytest.approx(x + 5)
    assert "it lacks region gains." in now(window).rig.calibration_problems[0]
    dialog.reject()


def test_setup_saves_the_profile_and_connects(window, until, install_pyspin):
    install_pyspin(Bench(Scene.flat((32, 32), 5, 0.5)))
    dialog = window.controller.set_up()
    dialog.aperture.setCurrentIndex(dialog.aperture.findData("hand"))
    dialog.save()
    assert "Not saved" in dialog.message.text()
    dialog.find_cameras()
    until(lambda: dialog.serial.currentText() == fake_pyspin.SERIAL)
    dialog.save()
    until(lambda: window.chips.texts == ["REAL RIG", "NOT CALIBRATED"])
    assert Profile.load().aperture == "hand" and not window.menus.record.isEnabled()


def test_settings_persist_and_damage_is_survived(launch, home):
    first = launch(rig=False)
    first.menus.light.trigger()
    first.controls.average.setValue(7)
    first.close()
    second = launch(rig=False)
    assert second.controls.average.value() == 7 and second.palette().window().color().lightness() > 200
    second.close()
    (home / "settings.json").write_text("{oops")
    (home / "layout.ini").write_text("[General]\ngeometry=oops\n")
    assert "settings.json" in launch(rig=False).notices.error.text()
    assert (home / "settings-damaged-0001.json").read_text() == "{oops"


def test_a_slow_import_shows_progress_and_can_be_cancelled(window, until, scene, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(files, "open_source", lambda path: release.wait(20) and Source.of_field(scene))
    window.files.open(Path("slow.npy"))
    until(window.status.cancel.isVisible)
    assert window.status.progress.text() == "Opening"
    window.status.cancel.click()
    release.set()
    until(lambda: not window.files.opener.busy)
    assert window.review.source is None and window.status.currentMessage() == "Cancelled."
