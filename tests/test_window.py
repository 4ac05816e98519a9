import threading
from dataclasses import replace
from pathlib import Path

import fake_pyspin
import numpy as np
import pytest
from helpers import save_views
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QInputDialog, QMessageBox
from window_fixtures import VIEWS, bench_of, now, on_screen

import lfrig
from lfrig.app.window import opening, summary
from lfrig.capture.profile import Profile
from lfrig.capture.snapshot import Decoded, State
from lfrig.core.errors import LfrigError
from lfrig.drivers.simulated import Bench, Mishaps, Scene
from lfrig.models.catalog import shipped_model
from lfrig.storage.live import LiveDeveloper
from lfrig.storage.sources import Source

pytest_plugins = ["window_fixtures"]


def test_live_view_is_labelled_and_follows_the_mouse(window, qtbot, until, drag):
    assert window.chips.texts[:2] == ["SIMULATED", "CALIBRATED"] and window.chips.texts[2] in ("CPU", "CUDA")
    assert "capture" in window.status.rates.text()
    canvas = window.viewer.canvas
    start = canvas.rect().center()
    drag(canvas, start + QPoint(60, 60), start + QPoint(-160, 60))
    until(lambda: window.viewer.drawing.state.viewpoint == (0.5, 1.0))
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=on_screen(canvas, 30.5, 20.5))
    until(lambda: window.viewer.drawing.state.pixel((96, 128)) == (30, 20))
    drawing = window.viewer.drawing
    assert np.abs(drawing.epis[0][4].astype(int) - drawing.picture[20]).max() <= 1


def test_clicking_in_refocus_focuses_there(window, until):
    window.viewer.tabs.setCurrentIndex(1)
    for place, disparity in (((0.5, 0.5), 1), ((0.1, 0.1), -1)):
        window.viewer.canvas.crosshair_moved.emit(*place)
        until(lambda disparity=disparity: abs(window.viewer.drawing.state.focus_px - disparity) < 0.2)
    assert window.viewer.drawing.state.mode == "Refocus"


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
    window.browser.open(tmp_path / "scene")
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
    for replacing in (False, True):
        dialog = window.outputs.export()
        dialog.kind.setCurrentText("NumPy array")
        out = dialog.path.text()
        dialog.accept()
        if replacing:
            until(lambda: window.findChild(QMessageBox))
            window.findChild(QMessageBox).button(QMessageBox.StandardButton.Yes).click()
        until(lambda: "Wrote" in window.status.currentMessage())
        window.status.clearMessage()
    assert np.load(out).shape == (1, 5, 5, 96, 128, 3) and window.preferences.recent == [tmp_path / "a.h5"]


def test_opening_asks_what_is_ambiguous_and_logs_what_is_wrong(launch, until, tmp_path, caplog):
    window = launch(rig=False)
    window.browser.open(save_views(tmp_path / "mit", VIEWS[::-1]))
    until(lambda: window.findChild(QInputDialog))
    window.findChild(QInputDialog).accept()
    until(lambda: window.viewer.subject.field)
    assert np.array_equal(window.viewer.subject.field.views(np.uint8), VIEWS)
    window.browser.open(tmp_path / "<i>none.h5")
    until(lambda: "no file" in window.notices.error.text())
    assert window.notices.error.textFormat() == Qt.TextFormat.PlainText and "none.h5" in caplog.text


def test_setup_saves_the_profile_and_connects(window, until, install_pyspin):
    install_pyspin(Bench(Scene.flat((32, 32), 5, 0.5)))
    dialog = window.controller.set_up()
    dialog.aperture.setCurrentIndex(dialog.aperture.findData("hand"))
    dialog.save()
    assert "Not saved" in dialog.message.text()
    dialog.worker.failed.emit(LfrigError("The camera's driver is missing. Install it. " * 20))
    until(lambda: dialog.message.geometry().bottom() < dialog.findChild(QDialogButtonBox).y())
    until(lambda: dialog.height() >= dialog.layout().totalHeightForWidth(dialog.width()))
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


def test_a_slow_import_shows_a_moving_bar_and_cancel_does_not_wait(launch, until, scene, monkeypatch):
    window, release = launch(rig=False), threading.Event()

    def open_slowly(path, progress):
        assert path.name == "quick.npy" or release.wait(120)
        return Source.of_field(scene, path.name)

    monkeypatch.setattr(opening, "open_source", open_slowly)
    window.browser.open(Path("slow.npy"))
    assert window.status.task.text() == "Opening…" and window.status.progress.maximum() == 0
    window.status.cancel.click()
    assert window.status.currentMessage() == "Cancelled." and not window.status.progress.isVisible()
    window.browser.open(Path("quick.npy"))
    until(lambda: "quick" in window.windowTitle())
    release.set()
    until(lambda: not any(worker.busy for worker in window.browser.opener.children()))
    assert "quick" in window.windowTitle()


def test_a_slow_preview_advises_a_live_decoder_only_where_none_is_in_use(window):
    snapshot = window.station.engine.wait_for(lambda snapshot: isinstance(snapshot.preview, Decoded), 60)
    for model, advised in (("dynamic-live", False), ("dynamic", True)):
        context = replace(snapshot.video.context, model=shipped_model(model))
        video = replace(snapshot.video, context=context, frames_per_s=12, fields_per_s=1, mismatched=False)
        advice = summary.rig_warnings(replace(snapshot, video=video))[-1]
        assert "smaller sensor area" in advice and ("live decoder" in advice) == advised
