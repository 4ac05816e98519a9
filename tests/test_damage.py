"""Files that are cut short, or have a bad byte."""

import json
import shutil
import zlib

import h5py
import numpy as np
import pytest
from helpers import layered_views

import lfrig
from lfrig.calibration.store import read_calibration, save_calibration
from lfrig.core.checksums import find_block, mendings, row_checksums
from lfrig.drivers.clock import VirtualClock
from lfrig.storage import container
from lfrig.storage.raw_file import RawFile

FRAMES = 140  # enough for HDF5 to move its table of frames behind most of them


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    with lfrig.Rig.simulated(layered_views(32, 48), clock=VirtualClock()) as rig:
        rig.record(folder / "long.h5", frames=FRAMES, model="dynamic-live")
        rig.record(folder / "short.h5", frames=10, model="dynamic-live")
        rig.capture("static-live").save(folder / "still.h5")
    return folder


def frame_spans(path):
    with h5py.File(path) as file:
        chunks = [file["frames"].id.get_chunk_info(number) for number in range(len(file["frames"]))]
    return np.array([(chunk.byte_offset, chunk.byte_offset + chunk.size) for chunk in chunks])


def entry_span(path, name):
    with h5py.File(path) as file:
        entry = file[name].id
        start = entry.get_chunk_info(0).byte_offset if file[name].chunks else entry.get_offset()
        return start, start + file[name].nbytes


def flipped(original, path, place, mask=64):
    data = bytearray(original.read_bytes())
    data[place] ^= mask
    path.write_bytes(data)
    return path


def test_checksums_mend_a_byte_and_find_a_block():
    data = np.random.default_rng(0).bytes(3000)
    assert row_checksums(np.frombuffer(data, np.uint8).reshape(3, -1))[1] == zlib.crc32(data[1000:2000])
    assert find_block(data, 500, zlib.crc32(data[2500:])) == 2500 and find_block(data, 500, 1) is None
    for place in (0, 1234, 2999):
        spoiled = data[:place] + bytes([data[place] ^ 0x93]) + data[place + 1 :]
        assert list(mendings(spoiled, zlib.crc32(data))) == [data]


def test_a_cut_recording_opens_with_exactly_its_whole_frames(originals, tmp_path):
    original, path, rng = originals / "long.h5", tmp_path / "cut.h5", np.random.default_rng(0)
    data, spans = original.read_bytes(), frame_spans(original)
    with h5py.File(original) as file:
        truth = file["frames"][()]
    row_ends = entry_span(original, "index")[0] + container.INDEX.itemsize * np.arange(1, FRAMES + 1)
    lengths = [*rng.integers(spans[0, 0], len(data), 200), *rng.integers(0, spans[0, 0], 15)]
    for length in [*lengths, 0, 9, 900, 3000, spans[64, 1], spans[64, 1] - 1, len(data) - 1]:
        path.write_bytes(data[:length])
        whole = int(np.sum((spans[:, 1] <= length) & (row_ends <= length)))
        if not whole:
            with pytest.raises(lfrig.LfrigError, match="cut short"):
                lfrig.open_recording(path)
            continue
        with lfrig.open_recording(path) as recording:
            assert len(recording) == whole and not recording.complete
            assert "cut short" in recording.raw.findings[0].cause
            for number in (whole - 1, *rng.integers(whole, size=2)):
                assert np.array_equal(recording.frame(number).pixels, truth[number])
        assert path.read_bytes() == data[:length]


def test_a_cut_recording_exports_and_says_so(originals, tmp_path):
    path = tmp_path / "cut.h5"
    path.write_bytes((originals / "long.h5").read_bytes()[: frame_spans(originals / "long.h5")[4, 1] - 5])
    with lfrig.open_recording(path) as cut, lfrig.open_recording(originals / "long.h5") as whole:
        warnings = lfrig.export(cut, tmp_path / "a.npy")
        assert np.array_equal(np.load(tmp_path / "a.npy"), [whole.light_field(n).views() for n in (1, 2)])
    assert any("cut short" in warning for warning in warnings)


def contents(raw):
    context = raw.context
    facts = (
        raw.kind,
        raw.complete,
        raw.reason,
        raw.lost,
        context.conditions,
        context.calibration.model_dump(),
    )
    labels = raw.index[["slot", "time_s", "camera_id", "pattern", "verdict"]].tolist()
    return *facts, labels, raw.black.tobytes(), context.model.card, context.model.digest


def test_a_flipped_byte_is_harmless_or_named(originals, tmp_path):
    original, path, rng = originals / "short.h5", tmp_path / "flipped.h5", np.random.default_rng(0)
    raw = RawFile(original)
    truth, frames = contents(raw), [raw.pixels(number) for number in range(len(raw))]
    raw.close()
    # Most of the file is its decoder and spare room, so each part gets its share of places.
    names = ("decoder", "black", "index", "ending", "checksums", "patterns")
    parts = [entry_span(original, name) for name in names]
    parts += [
        (0, original.stat().st_size),
        (0, parts[0][0]),
        (0, parts[0][0]),
        tuple(frame_spans(original)[4]),
    ]
    opened = 0
    for place in [rng.integers(*part) for part in parts for _ in range(20)]:
        try:
            raw = RawFile(flipped(original, path, place, int(rng.integers(1, 256))))
        except lfrig.LfrigError as error:
            assert "damaged" in str(error) or "cut short" in str(error), (place, error)
            continue
        opened += 1
        if all(finding.severity == "corrected" for finding in raw.findings):
            assert contents(raw) == truth, place
        for number in range(len(raw)):
            try:
                assert np.array_equal(raw.pixels(number), frames[number]), place
            except lfrig.LfrigError as error:
                assert f"Frame {number} of" in str(error) and "damaged" in str(error)
        raw.close()
    assert opened > 180


@pytest.mark.parametrize(
    ("name", "entry", "offset"),
    [
        ("short", "index", 4 * container.INDEX.itemsize + 24),
        ("short", "decoder", 99_999),
        ("still", "black", 99),
    ],
)
def test_a_bad_byte_beside_the_frames_is_mended(originals, tmp_path, name, entry, offset):
    original, index = originals / f"{name}.h5", 4 if name == "short" else 0
    path = flipped(original, tmp_path / "a.h5", entry_span(original, entry)[0] + offset, 1)
    with lfrig.open_recording(path) as mended, lfrig.open_recording(original) as whole:
        assert np.array_equal(mended.light_field(index).views(), whole.light_field(index).views())
        assert any(entry in warning and "mended" in warning for warning in mended.info()["warnings"])


def test_a_black_frame_that_is_past_mending_spoils_the_light_field(originals, tmp_path):
    with h5py.File(shutil.copy(originals / "still.h5", tmp_path / "a.h5"), "r+") as file:
        file["black"][0, :4] = 0
    with lfrig.open_recording(tmp_path / "a.h5") as still:
        assert ("damage", "spoiled") in [
            (found.kind, found.severity) for found in still.light_field().findings
        ]


def test_a_shipped_decoder_stands_in_for_a_ruined_one(originals, tmp_path):
    with h5py.File(shutil.copy(originals / "short.h5", tmp_path / "a.h5"), "r+") as file:
        file["decoder"][:4096] = 0
    with (
        lfrig.open_recording(tmp_path / "a.h5") as ruined,
        lfrig.open_recording(originals / "short.h5") as whole,
    ):
        assert np.array_equal(ruined.light_field(2).views(), whole.light_field(2).views())
        assert any("stands in" in finding.cause for finding in ruined.findings)


@pytest.mark.parametrize("name", ["views", "a.npy"])
def test_an_export_goes_on_past_a_bad_frame(originals, tmp_path, name):
    original = originals / "short.h5"
    path = flipped(original, tmp_path / "a.h5", frame_spans(original)[5, 0] + 999)
    with lfrig.open_recording(path) as damaged, lfrig.open_recording(original) as whole:
        warnings = lfrig.export(damaged, tmp_path / name, "tiff" if name == "views" else None)
        again = lfrig.read_light_field(tmp_path / name, frame=7).views()
        assert np.allclose(again.clip(0, 1), whole.light_field(7).views().clip(0, 1), atol=1e-4)
    assert any("Frame 5" in warning and "checksum" in warning for warning in warnings)
    sidecar = json.loads(
        (tmp_path / ("views/lfrig.json" if name == "views" else "a.npy.json")).read_text("utf-8")
    )
    assert sidecar["frames"] == [1, 2, 3, 7, 8] and sidecar["warnings"] == list(warnings)


def test_a_calibration_is_mended_or_refused(tmp_path):
    original = save_calibration(lfrig.Calibration(created="2020-01-01T00:00", settle_ms=21.5), tmp_path)
    place = original.read_bytes().index(b"21.5")
    assert read_calibration(flipped(original, tmp_path / "a.h5", place, 1)).settle_ms == 21.5
    with pytest.raises(lfrig.LfrigError, match="damaged"):
        read_calibration(flipped(tmp_path / "a.h5", tmp_path / "b.h5", place + 1, 1))
