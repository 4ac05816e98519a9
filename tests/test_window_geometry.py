"""The geometry step, through its dialog."""

import pytest
from window_fixtures import now

import lfrig
from lfrig.capture import BenchSite
from lfrig.drivers.simulated import Scene

pytest_plugins = ["window_fixtures"]


def test_the_board_gives_the_window_its_distances(launch, until):
    site = BenchSite(Scene.flat((344, 460), 5, 0.5))  # a ninth of the papers' pixels
    site.bench.lens = truth = lfrig.Geometry.from_lens(25, 1.4, 3 * 6.45, 500)
    window, asked = launch(rig=False), []
    window.station.engine.open(lambda: site).result()
    dialog = window.controller.calibrate()

    def operate(prompt):
        asked.append(dialog.outcome.headline.text())
        is_board = prompt.topic == "board"
        assert dialog.board.isVisible() == is_board == (dialog.list.step.name == "geometry")
        dialog.choices[0].click()

    window.station.prompted.connect(operate)
    dialog.list.select("geometry")
    dialog.repeat.click()
    until(dialog.repeat.isVisible)
    assert "now in use" in dialog.outcome.remedy.text()
    assert len(asked) == 6 and "lens cap" in asked[0] and "Print the board" in asked[1]
    assert dialog.list.verdicts["geometry"] == "good" and dialog.outcome.plot.isVisible()
    found = now(window).rig.calibration.geometry
    for distance_mm in (360, 500, 815):
        assert found.distance_mm(truth.disparity_px(distance_mm)) == pytest.approx(distance_mm, rel=0.02)
    window.refresh()
    assert "CALIBRATED" in window.chips.texts and " mm" in window.controls.depths.text()
