"""Each documented function, given each kind of wrong value for each argument, raises LfrigError."""

from functools import partial

import numpy as np
import pytest

import lfrig
from lfrig.drivers.clock import VirtualClock

LIVE = "dynamic-live"
NONSENSE = [object(), {"a": 1}, 1j, [["a"], []]]
NOT_A_PATH = [*NONSENSE, None, 3, b"x", np.zeros(3)]
NOT_A_MODEL = [*NONSENSE, 3, np.zeros(3)]
NOT_A_NUMBER = [*NONSENSE, "one", [1, 2], np.zeros(3)]
NOT_WHOLE = [*NOT_A_NUMBER, 1.5]
NOT_TEXT = [*NONSENSE, 3, b"x"]
NOT_A_FLAG = [*NONSENSE, "no"]
NOT_AN_ARRAY = [*NONSENSE, None, "frames", 3]


def cases(rig, recording, field, folder):
    """The function, right arguments for it, and the wrong values for each argument."""
    capture = rig.capture(LIVE)
    np.save(folder / "views.npy", field.views())
    simulated = partial(lfrig.Rig.simulated, clock=VirtualClock())
    return [
        (lfrig.Rig, {}, {"site": [*NONSENSE, None]}),
        (lfrig.Calibration, {}, {"settle_ms": NOT_A_NUMBER, "white_balance": NONSENSE}),
        (lfrig.Rig.open, {}, {"profile": [*NONSENSE, "rig.json"]}),
        (
            simulated,
            {"scene": field},
            {"scene": [*NONSENSE, 3], "misaligned": NOT_WHOLE, "grid": NOT_WHOLE, "flip": NOT_TEXT},
        ),
        (
            rig.configure,
            {},
            {"exposure_ms": NOT_A_NUMBER, "gain_db": NOT_A_NUMBER, "bits": NOT_WHOLE, "roi": NOT_WHOLE},
        ),
        (
            rig.capture,
            {},
            {"average": NOT_WHOLE, "note": NOT_TEXT, "progress": NONSENSE},
        ),
        (rig.capture_pinholes, {}, {"average": NOT_WHOLE, "note": NOT_TEXT}),
        (
            rig.record,
            {"path": folder / "new.h5", "frames": 3},
            {"path": NOT_A_PATH, "seconds": NOT_A_NUMBER, "frames": NOT_WHOLE}
            | {"note": NOT_TEXT, "overwrite": NOT_A_FLAG},
        ),
        (rig.calibrate, {}, {"ask": NOT_TEXT, "steps": [*NOT_TEXT, "dark"]}),
        (capture.save, {"path": folder / "new.h5"}, {"path": NOT_A_PATH, "overwrite": NOT_A_FLAG}),
        (lfrig.open_recording, {}, {"path": NOT_A_PATH}),
        (recording.frame, {}, {"index": [*NOT_WHOLE, None]}),
        (recording.light_field, {"index": 1}, {"index": [*NOT_WHOLE, None]}),
        (
            lfrig.read_light_field,
            {"path": folder / "views.npy"},
            {"path": NOT_A_PATH, "flip": NOT_TEXT, "grid": NOT_WHOLE, "gamma": NOT_TEXT}
            | {"white": NOT_A_NUMBER, "central": NOT_WHOLE},
        ),
        (lfrig.ArrayField, {"views": field.views()}, {"views": NOT_AN_ARRAY, "encoding": NOT_TEXT}),
        (
            lfrig.export,
            {"source": field, "out": folder / "new.npy"},
            {"source": NOT_AN_ARRAY, "out": NOT_A_PATH, "form": NOT_TEXT, "overwrite": NOT_A_FLAG}
            | {"frames": [*NONSENSE, "1:2", slice("a", "b")]},
        ),
        (field.views, {}, {"dtype": [*NONSENSE, "colour", str]}),
        (field.view, {"row": 1, "column": 1}, {"row": NOT_A_NUMBER, "column": [*NOT_A_NUMBER, None]}),
        (field.epi, {}, {"y": NOT_A_NUMBER, "x": NOT_A_NUMBER}),
        (field.refocus, {"disparity": 0}, {"disparity": [*NOT_A_NUMBER, None], "aperture": NOT_A_NUMBER}),
        (field.picture, {"values": field.view(2, 2)}, {"values": NOT_AN_ARRAY, "brightness": NOT_A_NUMBER}),
    ]


def decoder_cases(rig, recording, folder):
    optional, required = {"model": NOT_A_MODEL}, {"model": [*NOT_A_MODEL, None]}
    return [
        (rig.capture, {}, optional),
        (rig.record, {"path": folder / "new.h5", "frames": 3}, required),
        (rig.capture(LIVE).light_field, {}, optional),
        (recording.light_field, {"index": 1}, optional),
        (lambda model: list(recording.light_fields(model)), {}, optional),
        (lfrig.load_decoder, {}, required),
        (
            lfrig.load_decoder(LIVE).decode,
            {"frames": np.zeros((3, 32, 32), np.float32)},
            {"frames": NOT_AN_ARRAY, "phase": NOT_WHOLE, "bayer": NOT_TEXT},
        ),
    ]


def outcome_of(function, arguments):
    try:
        function(**arguments)
    except Exception as error:
        return error
    return "accepted"


@pytest.mark.parametrize("part", ["stored views", "decoded views", "decoders"])
def test_wrong_types_raise_lfrig_errors_and_leave_nothing(rig, recording_path, scene, tmp_path, part):
    with lfrig.open_recording(recording_path) as recording:
        if part == "decoders":
            chosen = decoder_cases(rig, recording, tmp_path)
        else:
            field = scene if part == "stored views" else recording.light_field(1, LIVE)
            chosen = cases(rig, recording, field, tmp_path)
        escaped = {
            f"{getattr(function, '__qualname__', function)}({name}=): {outcome!r:.40}"
            for function, right, wrong in chosen
            for name, values in wrong.items()
            for value in values
            if not isinstance(outcome := outcome_of(function, right | {name: value}), lfrig.LfrigError)
        }
    assert not escaped, "\n".join(sorted(escaped))
    assert list(tmp_path.glob("new*")) == []
