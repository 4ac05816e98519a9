"""A rig's first hour: align mode, the picture beside each prompt, and the calibration's history."""

from datetime import datetime

import numpy as np
import pytest
from helpers import texture
from window_fixtures import LEFT, bench_of, now, on_screen

from lfrig.app.window.outcome_view import OutcomeView
from lfrig.calibration.outcome import Outcome
from lfrig.capture import Opening, State
from lfrig.drivers.simulated import Scene

pytest_plugins = ["window_fixtures"]


def test_aligning_shows_each_opening_and_focuses_exposes_and_frames(window, qtbot, until, drag):
    page, bench = window.pages.align, bench_of(window)

    def seen(opening=None, **camera):
        def arrived():
            glimpse = page.view.glimpse
            fits = glimpse and glimpse is not before and glimpse.opening == (opening or Opening())
            return fits and all(getattr(glimpse.camera, name) == value for name, value in camera.items())

        before = page.view.glimpse
        until(arrived)
        return page.view.glimpse

    window.controls.exposure.setValue(300)
    window.menus.align.trigger()
    until(page.isVisible)
    assert seen(exposure_ms=300).fill > 0.99 and page.view.width() > window.width() / 2
    qtbot.mouseClick(page.auto_exposure, LEFT)
    until(lambda: page.view.glimpse.camera.exposure_ms < 100)
    opened = seen()
    assert 0.4 < opened.fill < 0.95 and page.fill.text() == f"Highlights at {opened.fill:.0%}"

    _, shut, *regions = page.openings.buttons()
    qtbot.mouseClick(shut, LEFT)
    black = seen(Opening("shut")).counts.mean()
    qtbot.mouseClick(regions[9], LEFT)
    region = seen(Opening("region", 1, 4)).counts.mean()
    assert (region - black) / (opened.counts.mean() - black) == pytest.approx(1 / 25, rel=0.15)

    page.openings.buttons()[0].click()
    readings = []
    for disparity in (3, 0, 3):  # the focus ring, turned through the peak
        scene = Scene.slope(texture(96, 128), 5, disparity, disparity)
        window.station.engine.use(lambda apparatus, scene=scene: bench.place(scene)).result()
        for _ in range(3):  # two may still be on their way to the screen
            seen()
        readings.append(float(page.sharpness.text()))
    assert readings[1] > 2 * max(readings[::2])
    assert float(page.best.text().split()[1]) >= readings[1]

    for corner, far_corner, roi in (
        ((32, 16), (96, 80), (32, 16, 64, 64)),
        ((16, 16), (48, 48), (48, 32, 32, 32)),
    ):
        assert not page.use_area.isEnabled()
        until(lambda: page.view.framing.shape == page.view.glimpse.counts.shape)
        drag(page.view, on_screen(page.view, *corner), on_screen(page.view, *far_corner))
        assert page.drawn_roi() == roi
        qtbot.mouseClick(page.use_area, LEFT)
        assert seen(roi=roi).counts.shape == roi[:1:-1]
    qtbot.mouseClick(page.whole_sensor, LEFT)
    seen(roi=(0, 0, 128, 96))
    for start, end, roi in (
        ((80, 60), (40, 20), (40, 20, 40, 40)),  # drawn
        ((60, 40), (70, 45), (50, 25, 40, 40)),  # moved
        ((50, 65), (30, 85), (30, 25, 60, 60)),  # pulled by a corner
    ):
        drag(page.view, on_screen(page.view, *start), on_screen(page.view, *end))
        assert page.drawn_roi() == roi
    window.menus.align.trigger()
    until(lambda: window.viewer.isVisible() and now(window).state is State.LIVE)
    assert window.notices.error.text() == ""


def test_the_guided_run_can_be_cancelled_carried_on_adjusted_and_looked_back_on(
    launch, until, name_file, tmp_path
):
    window = launch(misaligned=4)
    until(lambda: "NOT CALIBRATED" in window.chips.texts)
    assert "video is slow" in window.notices.warning.text()
    bench, dialog, prompts, fills = bench_of(window), window.controller.calibrate(), [], {}
    dialog.tabs.setCurrentIndex(1)
    assert (
        "has not been measured" in dialog.grid.message.text() and "orange" not in dialog.grid.message.text()
    )
    dialog.tabs.setCurrentIndex(0)

    def operate(glimpse):
        """Only once the camera's picture stands beside the prompt."""
        if dialog.choices[0].isVisible() and dialog.camera.isVisible():
            fills[prompts[-1].topic] = glimpse.fill
            (dialog.cancel if len(prompts) == 3 else dialog.choices[bench.answer(prompts[-1])]).click()

    window.station.prompted.connect(prompts.append)
    dialog.camera.presented.connect(operate)
    dialog.start.click()
    until(lambda: "Cancelled" in dialog.outcome.headline.text())
    assert now(window).rig.calibration.created is None and dialog.start.text() == "Carry on"
    dialog.start.click()
    until(lambda: "now in use" in dialog.outcome.remedy.text())
    assert [prompt.topic for prompt in prompts] == ["cap", "white", "depth", "depth", "nearer", "scene"]
    assert len(fills) == 5 and fills["cap"] < 0.1 < fills["white"]
    good = now(window).rig.calibration
    assert good.orientation == bench.faults.orientation
    until(lambda: "CALIBRATED" in window.chips.texts)
    window.station.engine.use(lambda apparatus: apparatus.apply(good.updated(leakage=0.3)))
    until(lambda: "POOR CALIBRATION" in window.chips.texts and "leakage" in window.notices.warning.text())
    dialog.reject()

    dialog = window.controller.calibrate()
    until(lambda: dialog.history.count() == 2)
    assert "1 poor step, in use" in dialog.history.currentText() and not dialog.use.isEnabled()
    assert list(dialog.list.verdicts.values()) == ["good"] * 12 + [""]
    dialog.list.select("geometry")
    name_file(tmp_path / "board.png")
    assert dialog.board.isVisible() and dialog.repeat.text() == "Run this step"
    dialog.board.click()
    assert (tmp_path / "board.png").exists() and "true size" in dialog.outcome.remedy.text()
    dialog.list.select("pupil")
    assert f"{good.pupil.diameter_px:.0f} px across" in dialog.outcome.headline.text()
    assert f"{good.outcomes['pupil'].measured:%Y-%m-%d %H:%M}" in dialog.outcome.date.text()
    assert dialog.outcome.plot.isVisible() and dialog.outcome.plot.listDataItems()
    dialog.history.setCurrentIndex(1)
    dialog.history.activated.emit(1)
    dialog.use.click()
    until(lambda: "CALIBRATED" in window.chips.texts and dialog.history.currentText().endswith("in use"))
    assert now(window).rig.calibration.created == good.created and dialog.history.currentIndex() == 1

    dialog.compare.click()
    until(lambda: "Check the rig (good)" in dialog.outcome.headline.text())
    dialog.tabs.setCurrentIndex(1)
    grid = dialog.grid
    until(lambda: not np.isnan(grid.throughput).any() and grid.throughput.min() > 0.5)
    assert "orange" in grid.message.text()
    x = grid.grid.centre_px[0]
    grid.square.translate((5, 0))
    grid.numbers[2].setValue(500)
    assert np.isnan(grid.throughput).all()
    until(lambda: not np.isnan(grid.throughput).all())
    assert np.isnan(grid.throughput[-1, -1]), "it was measured through the old grid"
    grid.save()
    until(lambda: now(window).rig.calibration.grid.side_px == 500)
    assert now(window).rig.calibration.grid.centre_px[0] == pytest.approx(x + 5)
    assert "it lacks region gains." in now(window).rig.calibration_problems[0]
    dialog.reject()

    window.menus.capture.trigger()
    until(lambda: window.browser.source)
    stored = window.browser.show_calibration()
    assert stored.list.verdicts["pupil"] == "good" and stored.list.verdicts["regions"] == ""
    stored.reject()


def test_a_plots_ticks_are_its_own_values_whatever_was_plotted_before(qtbot):
    view = OutcomeView()
    qtbot.addWidget(view)
    view.resize(700, 500)
    view.show()
    for top, axes in (
        (0.004, ("ms", "light")),
        (1000, ("panel x", "panel y")),
        (60_000, ("level", "counts")),
    ):
        values = np.linspace(0, top, 9)
        view.display("", Outcome({}, "", curves={"": (values, values)}, axes=axes, measured=datetime.now()))
        view.grab()
        for side in ("left", "bottom"):
            axis = view.plot.getAxis(side)
            spacing, places = axis.tickValues(*axis.range, 400)[0]
            labels = axis.tickStrings(places, axis.autoSIPrefixScale * axis.scale, spacing)
            assert [float(label) for label in labels] == pytest.approx(places) and max(places) > top / 3
            assert axis.labelUnitPrefix == ""
