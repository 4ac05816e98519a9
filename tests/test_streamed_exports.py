"""Exports are made a strip or a few views at a time, while the next light field is decoded."""

import struct
import threading
import weakref
import zlib

import av
import numpy as np
import pytest
import scipy.io
from PIL import Image

import lfrig
from lfrig.core.errors import CancelledError
from lfrig.lightfield.colour import to_srgb
from lfrig.lightfield.formats import pictures, png, views, writers
from lfrig.storage import export_job
from lfrig.storage.sources import Source

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(png, "_STRIP_BYTES", 200)
    monkeypatch.setattr(views, "_VALUES_TOGETHER", 5000)


def inflated(data):
    """All that a PNG's chunks hold, with every checksum checked by zlib."""
    place, stream = 8, b""
    while place < len(data):
        (length,) = struct.unpack_from(">I", data, place)
        chunk = data[place + 4 : place + 8 + length]
        assert struct.unpack_from(">I", data, place + 8 + length) == (zlib.crc32(chunk),)
        stream += chunk[4:] if chunk.startswith(b"IDAT") else b""
        place += 12 + length
    return zlib.decompress(stream)


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (300, 1), (2, 70_001), (97, 33, 3), (301, 299, 3)])
def test_other_programs_read_a_png_exactly(tmp_path, shape):
    picture = RNG.integers(256, size=shape, dtype=np.uint8)[::-1]
    png.write_png(tmp_path / "a.png", picture)
    assert np.array_equal(Image.open(tmp_path / "a.png"), picture)
    assert len(inflated((tmp_path / "a.png").read_bytes())) == picture.size + len(picture)


class Watched(lfrig.ArrayField):
    most_at_once = 0

    def _planes(self, *arguments):
        planes = super()._planes(*arguments)
        self.most_at_once = max(self.most_at_once, planes.size)
        return planes


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("png", "a"),
        ("tiff", "a"),
        ("mosaic", "a.png"),
        ("ome", "a.ome.tif"),
        ("npy", "a.npy"),
        ("mat", "a.mat"),
    ],
)
@pytest.mark.parametrize("shape", [(6, 6, 23, 19, 3), (5, 5, 41, 37)])
def test_no_form_takes_all_the_views_at_once(tmp_path, form, name, shape):
    values = RNG.random(shape, np.float32)
    field = Watched(values)
    lfrig.export(field, tmp_path / name, form)
    assert field.most_at_once < values.size / 5
    again = lfrig.read_light_field(tmp_path / name)
    assert np.abs(again.views() - (to_srgb(values) if again.encoding == "srgb" else values)).max() < 0.0025
    if form == "mat":
        assert np.array_equal(scipy.io.loadmat(tmp_path / name)["LF"], values)


@pytest.mark.parametrize("shape", [(4, 4, 131, 19, 3), (5, 5, 150, 37)])
def test_refocusing_in_strips_gives_the_same_photographs(tmp_path, monkeypatch, shape):
    values = RNG.random(shape, np.float32)
    whole, field = lfrig.ArrayField(values), Watched(values)
    monkeypatch.setattr(writers, "REFOCUS_PICTURES", 3)
    lfrig.export(field, tmp_path / "a", "refocus", style=writers.PictureStyle(focus_span_px=(-4.3, 2.1)))
    for path, disparity in zip(sorted(tmp_path.glob("a/*.png")), (-4.3, -1.1, 2.1), strict=True):
        assert np.array_equal(Image.open(path), whole.picture(whole.refocus(disparity)))
    expected = whole.refocus(3.7, 1.5)
    field._most_stack_bytes = 0
    assert np.array_equal(field.refocus(3.7, 1.5), expected)
    assert field.most_at_once < 0.6 * values.size


@pytest.mark.parametrize("shape", [(6, 6, 75, 41, 3), (2, 2, 70, 90)])
def test_a_mosaic_for_the_screen_holds_the_means_of_each_view(shape):
    values = RNG.integers(256, size=shape, dtype=np.uint8)
    grid, _, height, width = shape[:4]
    mosaic = pictures.mosaic(lfrig.ArrayField(values, "srgb"), width_px=grid * width // 2)
    blocks = values[:, :, : height // 2 * 2, : width // 2 * 2].reshape(
        grid, grid, height // 2, 2, width // 2, 2, -1
    )
    expected = blocks.mean(axis=(3, 5)).swapaxes(1, 2).reshape(mosaic.shape)
    assert np.abs(mosaic - expected).max() <= 0.5


def take(light_field):
    return Source("take", light_field, range(1, 9), np.arange(10) / 10)


def test_the_next_light_field_is_decoded_while_one_is_written(tmp_path):
    started = {index: threading.Event() for index in range(10)}

    def light_field(index):
        class Waiting(lfrig.ArrayField):
            def _planes(self, *arguments):
                assert index == 8 or started[index + 1].wait(60)
                return super()._planes(*arguments)

        started[index].set()
        return Waiting(np.zeros((2, 2, 4, 4), np.float32))

    def stop(what, done, total):
        if done == 2:
            raise CancelledError

    with pytest.raises(CancelledError):
        lfrig.export(take(light_field), tmp_path / "views", progress=stop)
    assert sorted(path.name for path in tmp_path.glob("views/frame_*")) == ["frame_000001", "frame_000002"]
    assert not started[3 + export_job._DECODING_THREADS].is_set()


@pytest.mark.parametrize("name", ["views", "a.npy", "a.gif"])
def test_light_fields_too_large_to_overlap_are_held_one_at_a_time(tmp_path, monkeypatch, name):
    monkeypatch.setattr(export_job, "_MOST_VALUES_AHEAD", 0)
    alive = weakref.WeakSet()

    def light_field(index):
        assert not alive
        alive.add(field := lfrig.ArrayField(np.zeros((2, 2, 4, 4), np.float32)))
        return field

    assert lfrig.export(take(light_field), tmp_path / name) == ()


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
@pytest.mark.parametrize("colour", [(200, 40, 90), 120])
def test_a_movie_keeps_its_colours(tmp_path, name, colour):
    field = lfrig.ArrayField(np.full((2, 2, 15, 17, *np.shape(colour)), colour, np.uint8), "srgb")
    lfrig.export(take(lambda index: field), tmp_path / name)
    with av.open(tmp_path / name) as movie:
        frame = next(movie.decode(video=0))
    assert np.abs(frame.to_ndarray(format="rgb24") - np.array(colour)).max() <= 3
    assert name == "a.gif" or frame.colorspace == 6  # SMPTE 170M, which players would not assume
