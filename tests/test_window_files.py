"""After a capture: the library, comparing, the timeline and time lapses."""

import copy
import re
import shutil
import weakref
from contextlib import closing

import numpy as np
import pytest
from helpers import psnr, save_views
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from window_fixtures import LEFT, VIEWS, bench_of, choose, now, screenshot

import lfrig
from lfrig.app.window import theme
from lfrig.app.window.comparing import load_pair
from lfrig.app.window.subjects import decoder_of, for_export, load_subject
from lfrig.storage.recording import Recording
from lfrig.storage.sources import Source

pytest_plugins = ["window_fixtures"]


def rows(library):
    return [library.files.index(row).data() for row in range(library.files.rowCount())]


def pick(button, text):
    button.menu().aboutToShow.emit()
    next(action for action in button.menu().actions() if action.text() == text).trigger()


def test_the_library_finds_files_and_each_shows_its_own_settings(
    window, rig, qtbot, until, tmp_path, monkeypatch
):
    folder, library = tmp_path / "data", window.library
    folder.mkdir()
    for name, exposure, note in (("a", 20, "<b>Bee</b> wing"), ("b", 200, "bee eye"), ("c", 30, "moss")):
        rig.configure(exposure_ms=exposure)
        rig.capture("static-live", note=note).save(folder / f"{name}.h5")
    (folder / "junk.h5").write_text("not a capture")
    with monkeypatch.context() as patch:
        patch.setattr(Recording, "light_field", lambda *_, **__: pytest.fail("listing decoded a file"))
        window.menus.library.trigger()
        until(
            lambda: len(rows(library)) == 4 and all(map(library.files.thumbnail, library.files.summaries[:3]))
        )
    assert [row.split()[0] for row in rows(library)] == ["c.h5", "b.h5", "a.h5", "junk.h5"]
    assert re.fullmatch(r"b.h5\n\d{4}-\d\d-\d\d \d\d:\d\d · 200 ms\nbee eye\nsaturation.*", rows(library)[1])
    assert "unreadable" in rows(library)[3]

    qtbot.keyClicks(library.search, "BEE")
    assert len(rows(library)) == 2 and library.count.text().startswith("2 of 4 files")
    qtbot.mouseClick(library.list.viewport(), LEFT, pos=QPoint(30, 30))
    until(lambda: window.windowTitle().startswith("b.h5"))
    window.menus.next_file.trigger()
    until(lambda: window.windowTitle().startswith("a.h5"))
    assert window.facts.isVisible() and not window.controls.isVisible()
    assert window.facts.facts["Exposure"] == "20.00 ms" and window.facts.facts["Note"] == "<b>Bee</b> wing"
    assert now(window).rig.camera.exposure_ms == 40 and window.controls.note.text() == ""
    window.menus.next_file.trigger()
    assert not window.browser.opener.busy, "nothing else matches the search"

    shutil.copy(folder / "b.h5", folder / "copied.h5")
    until(lambda: len(rows(library)) == 3)
    assert library.list.currentIndex().data().startswith("a.h5")
    window.menus.live.trigger()
    assert window.controls.isVisible() and not library.list.currentIndex().isValid()


def test_a_light_field_on_show_is_not_decoded_again_nor_kept_afterwards(scene):
    decoded = []
    source = Source("a", lambda index: decoded.append(index) or copy.copy(scene))
    shown = load_subject(source, 0, "best")
    assert load_pair(source, source, 0)[0].shape == shown.field.shape and decoded == [0]
    del shown
    load_subject(source, 0, "best")
    assert decoded == [0, 0]
    imported = weakref.ref(load_subject(Source.of_field(copy.copy(scene), "b"), 0, "best").field)
    assert imported() is None


def test_comparing_decoders_pinholes_and_the_truth(view, rig, scene, until, tmp_path, name_file):
    capture = rig.capture("static-live")
    rig.capture_pinholes().save(tmp_path / "pinholes.h5")
    window = view(capture.save(tmp_path / "a.h5"))
    page = window.pages.compare
    choose(window.facts.decoder, "static-live")
    until(lambda: window.browser.source.model)
    window.menus.compare.trigger()
    assert page.isVisible() and "Choose" in page.score.text()

    pick(page.choose, "This file, by static")
    until(lambda: page.result and len(page.shown) == 2)
    quick, best = (capture.light_field(model).views() for model in ("static-live", "static"))
    assert page.score.text().startswith(
        f"PSNR {-10 * np.log10(np.mean((quick - best) ** 2)):.2f} dB   SSIM 0.9"
    )
    assert [caption.text() for caption in page.captions] == ["A: a.h5, by static-live", "B: a.h5, by static"]
    one, other = (drawing.picture.astype(int) for drawing in page.shown)
    page.canvases[0].zoom_by(2)
    assert page.canvases[1].framing.chosen_zoom == page.canvases[0].framing.zoom
    page.tabs.setCurrentIndex(1)
    for caption, picture in (("B:", other), ("A:", one)):
        until(lambda caption=caption: page.captions[0].text().startswith(caption))
        assert np.array_equal(page.canvases[0].drawing.picture, picture) and not page.canvases[1].isVisible()
    page.tabs.setCurrentIndex(2)
    name_file(tmp_path / "difference.png")
    window.outputs.save_picture()
    until(lambda: "Wrote" in window.status.currentMessage())
    assert np.array_equal(Image.open(tmp_path / "difference.png"), np.minimum(8 * np.abs(one - other), 255))

    np.save(tmp_path / "truth.npy", scene.views())
    window.library.compare_wanted.emit(tmp_path / "truth.npy")
    until(lambda: page.second.name == "truth.npy" and page.result)
    assert page.result.psnr == pytest.approx(psnr(quick, scene.views()), abs=0.1)
    name_file(tmp_path / "pinholes.h5")
    pick(page.choose, "Another file…")
    until(lambda: page.second.title == "pinholes.h5" and page.result)
    assert 15 < page.result.psnr < 40
    name_file(save_views(tmp_path / "small", VIEWS[:, :, :64]))
    pick(page.choose, "A folder of views…")
    until(lambda: "128×64" in window.notices.error.text())
    assert page.shown == [] and "PSNR" not in page.score.text()

    window.menus.compare.trigger()
    assert window.viewer.isVisible() and page.second is None
    dialog = window.outputs.export()
    assert dialog.decoder.currentText() == "static-live"
    dialog.decoder.setCurrentIndex(index := dialog.decoder.findText("static"))
    dialog.decoder.activated.emit(index)
    dialog.choose_form("npy")
    dialog.path.setText("best.npy")
    dialog.accept()
    until(lambda: "best.npy" in window.status.currentMessage())
    assert np.allclose(np.load(tmp_path / "best.npy"), best, atol=1e-4)


def test_the_timeline_marks_findings_and_trims_between_its_marks(
    view, rig, qtbot, until, tmp_path, monkeypatch
):
    photograph, exposures = rig.bench.photograph, iter(range(1000))

    def with_a_flash(start, state):
        counts = photograph(start, state)
        if next(exposures) == 24:
            counts[:12, :12] = state.saturation
        return counts

    monkeypatch.setattr(rig.bench, "photograph", with_a_flash)
    rig.record(tmp_path / "take.h5", frames=30, model="dynamic-live", note="kept")
    with lfrig.open_recording(tmp_path / "take.h5") as recording:
        flash = next(index for index in range(30) if recording.frame(index).pixels[:12, :12].min() > 60_000)
        expected = recording.light_field(7, "dynamic-live").view(0, 0)
    window = view(tmp_path / "take.h5")
    review, timeline = window.review, window.review.timeline
    choose(window.facts.decoder, "dynamic-live")
    until(lambda: review.source.model and review.surveyor.finished)
    (finding,) = timeline.findings_near(timeline.x_of(flash))
    assert finding.kind == "saturation" and finding.frames == (flash - 1, flash, flash + 1)
    lane = ["#" + bytes(screenshot(timeline)[2, int(timeline.x_of(frame))]).hex() for frame in (flash, 5)]
    assert lane[0] in (theme.RED, theme.AMBER) and lane[1] not in (theme.RED, theme.AMBER)
    review.go_to_finding()
    until(lambda: "saturated" in window.notices.warning.text())
    assert timeline.value() == flash - 1

    window.activateWindow()
    until(window.isActiveWindow)
    for frame, key in ((4, Qt.Key.Key_BracketLeft), (10, Qt.Key.Key_BracketRight)):
        qtbot.mouseClick(timeline, LEFT, pos=QPoint(int(timeline.x_of(frame)), timeline.height() // 2))
        qtbot.keyClick(window, key)
    assert "marked 4 to 10" in review.position.text()
    played = []
    timeline.valueChanged.connect(played.append)
    review.toggle_play()
    until(lambda: not review.playing)
    assert played[0] == 4 and played[-1] == 10

    dialog = window.outputs.trim()
    dialog.step.setValue(3)
    dialog.accept()
    until(lambda: "Wrote" in window.status.currentMessage())
    with lfrig.open_recording(tmp_path / "take-raw-4-10.h5") as part:
        assert len(part.decodable) == 3 and part.info()["note"] == "kept"
        assert np.array_equal(part.light_field(part.decodable[1], "dynamic-live").view(0, 0), expected)


def test_a_time_lapse_is_one_button_and_outlasts_a_pulled_cable(window, qtbot, until, tmp_path):
    controls, lapse, bench = window.controls, window.controller.time_lapse, bench_of(window)
    choose(controls.still_model, "static-live")
    controls.interval.setValue(1)
    controls.stills.setValue(3)
    qtbot.mouseClick(controls.time_lapse, LEFT)
    until(lambda: lapse.taken == 1)
    bench.plugged_in = False
    window.refresh()
    assert "● TIME LAPSE" in window.chips.texts and not window.menus.record.isEnabled()
    until(lambda: "unplugged" in window.notices.error.text())
    bench.plugged_in = True
    until(lambda: not lapse.running and "capture-0003" in window.windowTitle())
    assert re.match(r"The time lapse has ended: 3 of 3 taken, \d+ missed", window.status.currentMessage())
    assert sorted(path.name for path in (tmp_path / "data").iterdir()) == [
        f"capture-000{n}.h5" for n in (1, 2, 3)
    ]

    controls.stills.setValue(0)
    controls.interval.setValue(3600)
    window.menus.time_lapse.trigger()
    until(lambda: re.match(r"Stop \(1 taken; next in 3\d{3} s", controls.time_lapse.text()))
    qtbot.mouseClick(controls.time_lapse, LEFT)
    assert not lapse.running


def test_an_export_takes_the_light_field_on_show_unless_another_decoder_is_chosen(view, rig, until, tmp_path):
    window = view(rig.capture().save(tmp_path / "still.h5"))
    until(lambda: decoder_of(window.viewer.subject.field) == "static")
    shown, source = window.viewer.subject.field, window.browser.source
    with closing(for_export(source, None)) as same, closing(for_export(source, "static-live")) as other:
        assert same.light_field(0) is shown and same.recording is not source.recording
        assert decoder_of(other.light_field(0)) == "static-live"
