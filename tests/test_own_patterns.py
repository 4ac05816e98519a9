"""Frames through patterns of the user's own: kept without a decoder, and inspected without false alarms."""

from dataclasses import replace

import numpy as np
import pytest
from commands import lfrig_command
from helpers import RIGHT_DB, encode, layered_views, matched_psnr, region_views, texture

import lfrig
from lfrig.calibration.correction import Corrector
from lfrig.models.card import Card, GraphInput
from lfrig.models.catalog import load_model
from lfrig.models.recipe import Recipe
from lfrig.storage import open_source, summarise
from lfrig.storage.inspection import inspect
from lfrig.storage.shots import Shot

PINHOLES = np.eye(25).reshape(25, 5, 5)
BINARY = np.random.default_rng(0).integers(2, size=(9, 5, 5)).astype(float)
FAMILIES = {
    "many": BINARY,
    "opposite pinholes": PINHOLES[[0, 24]],
    "open and a pinhole": np.array([np.ones((5, 5)), PINHOLES[12]]),
    "halves": np.array([PINHOLES[:10].sum(axis=0), PINHOLES[15:].sum(axis=0)]),
    "one twice": BINARY[[0, 1, 2, 0]],
    "one shut": BINARY[:3] * [[[1]], [[0]], [[1]]],
}


def without_decoder(capture, patterns):
    return replace(capture, context=replace(capture.context, model=None, own_patterns=patterns))


def test_a_capture_without_a_decoder_is_kept_and_decoded_later(rig, scene, tmp_path):
    model = load_model("static-live")
    patterns = (model.card.distinct_patterns * 0.999).reshape(2, -1)
    mine = replace(
        model,
        card=model.card.model_copy(update={"name": "mine", "shipped": False, "patterns": patterns.tolist()}),
    )
    mine.write(tmp_path / "mine.onnx")
    capture = without_decoder(rig.capture(tmp_path / "mine.onnx"), mine.card.distinct_patterns)
    path = capture.save(tmp_path / "a.h5")
    assert path.stat().st_size < 400_000 and summarise(path).patterns == "2 of your own"
    source = open_source(path)
    assert (source.frames, source.decoders(), source.info()["warnings"]) == ([], [], [])
    assert np.array_equal(source.recording.capture().coded_frames(), capture.coded_frames())
    source.close()
    for options in ([], ["--model", "static"]):
        assert (
            "lfrig models import"
            in lfrig_command("decode", path, "--out", tmp_path / "a.npy", *options).output
        )
    lfrig_command("decode", path, "--out", tmp_path / "a.npy", "--model", tmp_path / "mine.onnx")
    assert matched_psnr(np.load(tmp_path / "a.npy"), scene.views()) > RIGHT_DB
    lfrig_command("export", path, "--out", tmp_path / "joined.h5", "--model", tmp_path / "mine.onnx")
    with lfrig.open_recording(tmp_path / "joined.h5") as joined:
        assert np.array_equal(joined.light_field().views(), np.load(tmp_path / "a.npy"))


def test_a_shipped_decoder_serves_patterns_that_are_its_own(rig, scene):
    capture = rig.capture("static-live")
    field = without_decoder(capture, capture.context.patterns).light_field()
    assert np.array_equal(field.views(), capture.light_field().views())
    frames = [*capture.frames, replace(capture.frames[0], pixels=capture.repeat, pattern=2)]
    three = without_decoder(replace(capture, frames=frames), lfrig.load_decoder("dynamic-live").patterns)
    assert (
        three.warnings == ()
        and matched_psnr(three.light_field("dynamic-live").views(), scene.views()) > RIGHT_DB
    )


def test_frames_without_a_decoder_are_still_checked(rig):
    rig.configure(exposure_ms=120)
    assert "saturated" in without_decoder(rig.capture("static-live"), BINARY[:2]).warnings[0]
    rig.bench.place(None)
    assert "lens cap" in without_decoder(rig.capture("static-live"), BINARY[:2]).warnings[0]


def found(frames, patterns):
    recipe = Recipe(network="imported", frames=len(patterns))
    listed = patterns.reshape(len(patterns), -1).tolist()
    card = Card(name="mine", recipes=[recipe], patterns=listed, graph_input=GraphInput(sensor="colour"))
    shots = [Shot((frame,), number, Corrector(0.0, 1, 1)) for number, frame in enumerate(frames)]
    return [finding.kind for finding in inspect(shots, card, foreign=True).findings]


@pytest.mark.parametrize("family", FAMILIES)
def test_unusual_patterns_raise_no_false_alarm(family):
    patterns = FAMILIES[family]
    for views in (layered_views(96, 128), region_views(texture(160, 160, grain=3)[..., 1], 4)):
        assert found(encode(views, patterns, 0.0003), patterns) == []


def test_faults_are_found_among_many_patterns():
    frames = encode(layered_views(96, 128), BINARY, 0.001)
    assert found(frames[::-1], BINARY) == ["order"]
    frames[5] *= 0.02
    assert found(frames, BINARY) == ["black"]
