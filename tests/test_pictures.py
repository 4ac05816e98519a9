"""Picture files as other programs save them."""

import itertools
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import lfrig
from lfrig.lightfield.formats.images import in_intended_order, open_picture, open_pictures

FRAMES = np.random.default_rng(0).integers(4096, size=(5, 12, 16, 3), dtype=np.uint16)  # TYXC
GREY = FRAMES[..., 0]


def read(path):
    pictures = open_pictures(path)
    pixels = np.array([picture.read() for picture in pictures])
    assert all(picture.size == pixels.shape[1:3] for picture in pictures)
    assert pictures[0].pixel_bytes >= pixels[0, 0, 0].nbytes
    return pixels


def arranged(axes):
    """FRAMES with these axes, where Z stands for time if T does not, and is otherwise single."""
    order = axes.replace("S", "C") if "T" in axes else axes.replace("S", "C").replace("Z", "T")
    own = "TYXC" if "C" in order else "TYX"
    frames = (FRAMES if "C" in order else GREY)[..., None]
    return np.einsum(f"{own}Z->{order}", frames)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("flavour", "axes"),
    [("imagej", axes) for axes in ("TYX", "ZYX", "TCYX", "ZCYX", "TZCYX")]
    + [("ome", "".join(order) + "YX") for order in itertools.permutations("TZC")]
    + [("ome", "TYXS"), ("ome", "TSYX"), ("plain", "TYXS"), ("plain", "YXT"), ("plain", "CTYX")],
)
def test_stacks_in_any_axis_order(tmp_path, flavour, axes, compression):
    tifffile.imwrite(
        tmp_path / "a.tif",
        arranged(axes),
        imagej=flavour == "imagej",
        ome=flavour == "ome",
        metadata={"axes": axes},
        photometric="rgb" if "S" in axes else "minisblack",
        compression=compression,
        byteorder=">",
    )
    assert np.array_equal(read(tmp_path / "a.tif"), FRAMES if set("CS") & set(axes) else GREY)


def test_frames_kept_as_channels_or_behind_one_page(tmp_path):
    for count in (2, 3):
        tifffile.imwrite(tmp_path / "c.tif", GREY[:count], imagej=True, metadata={"mode": "grayscale"})
        assert np.array_equal(read(tmp_path / "c.tif"), GREY[:count])
    tifffile.imwrite(tmp_path / "rgb.tif", arranged("TCYX")[0], imagej=True, metadata={"mode": "composite"})
    assert np.array_equal(read(tmp_path / "rgb.tif"), FRAMES[:1])
    tifffile.imwrite(tmp_path / "big.tif", GREY, imagej=True, truncate=True, metadata={"axes": "TYX"})
    assert np.array_equal(read(tmp_path / "big.tif"), GREY)


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("metadata", [None, {}])
def test_thumbnails_are_not_frames(tmp_path, marked, metadata):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for frame in GREY:
            file.write(np.zeros((5, 7, 3), np.uint8), subfiletype=marked, metadata=metadata)
            file.write(frame, metadata=metadata)
    assert np.array_equal(read(tmp_path / "a.tif"), GREY)


def test_pages_that_are_stored_differently_keep_their_order(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for number, frame in enumerate(GREY):
            file.write(frame, metadata=None, compression="zlib" if number % 2 else None)
    assert np.array_equal(read(tmp_path / "a.tif"), GREY)


def test_each_file_of_an_ome_set_gives_its_own_planes(tmp_path):
    planes = "".join(
        f'<TiffData FirstT="{n}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in range(3)
    )
    for n in range(3):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{n}"><Image>'
            '<Pixels DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="16" SizeY="12" SizeC="1" SizeZ="1" SizeT="3">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{n}.ome.tif", GREY[n], description=xml, metadata=None, ome=False)
    assert np.array_equal([open_picture(tmp_path / f"{n}.ome.tif").read() for n in range(3)], GREY[:3])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
def test_pictures_come_the_right_way_up(tmp_path, suffix, orientation):
    image, path = Image.fromarray((GREY[0] >> 4).astype(np.uint8)), tmp_path / f"a{suffix}"
    image.getexif()[274] = orientation
    image.save(path, exif=image.getexif(), **{"quality": 100} if suffix == ".jpg" else {})
    assert np.abs(read(path)[0].astype(int) - ImageOps.exif_transpose(image)).max() <= 2 * (suffix == ".jpg")
    assert open_picture(path).encoding == ("srgb" if suffix == ".jpg" else None)


def test_white_is_what_the_file_says(tmp_path):
    (tmp_path / "a.pgm").write_bytes(
        b"P5\r\n# by hand 8 8\n16 12 # size\n4095\n" + GREY[0].astype(">u2").tobytes()
    )
    (tmp_path / "b.pgm").write_text("P2 16 12 4095\n" + " ".join(map(str, GREY[0].flat)))
    tifffile.imwrite(tmp_path / "c.tif", GREY[0], extratags=[("MaxSampleValue", "H", 1, 4095)])
    tifffile.imwrite(tmp_path / "d.tif", GREY[0], ome=True, metadata={"SignificantBits": 12})
    tifffile.imwrite(tmp_path / "e.tif", GREY[0], bitspersample=12)
    tifffile.imwrite(tmp_path / "f.tif", 4095 - GREY[0], bitspersample=12, photometric="miniswhite")
    for path in tmp_path.iterdir():
        assert np.array_equal(read(path), GREY[:1]) and open_picture(path).white == 4095, path
    tifffile.imwrite(
        tmp_path / "g.tif", GREY[0], extratags=[("MaxSampleValue", "H", 1, int(GREY[0].max()) - 9)]
    )
    assert open_picture(tmp_path / "g.tif").white is None


def test_arrays_and_misnamed_files(tmp_path):
    for stored, frames in (
        (GREY[0], GREY[:1]),
        (FRAMES[0], FRAMES[:1]),
        (GREY.astype(">u2"), GREY),
        (np.asfortranarray(FRAMES), FRAMES),
        (np.moveaxis(GREY[:2], 0, 2), GREY[:2]),
        (arranged("TCYX"), FRAMES),
    ):
        np.save(tmp_path / "a.npy", stored)
        assert np.array_equal(read(tmp_path / "a.npy"), frames)
    (tmp_path / "a.tif").write_bytes(cv2.imencode(".png", FRAMES[0, ..., ::-1])[1].tobytes())
    assert np.array_equal(read(tmp_path / "a.tif"), FRAMES[:1])


def test_sizes_come_from_headers_and_the_limit_is_named(tmp_path):
    data = bytearray(cv2.imencode(".png", GREY[0])[1].tobytes())
    data[16:24] = struct.pack(">II", 50_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    assert open_picture(tmp_path / "a.png").size == (40_000, 50_000)
    with pytest.raises(lfrig.LfrigError, match="limit of 1074 megapixels"):
        lfrig.read_light_field(tmp_path / "a.png")
    for number in range(4):
        (tmp_path / f"{number}.png").write_bytes(data)
    with pytest.raises(lfrig.LfrigError, match="limit of 8 GB"):
        lfrig.read_light_field(tmp_path)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("f1 f10 f11 f2 f9", "f1 f2 f9 f10 f11"),
        ("f_10_x f_1_x f_2_x", "f_1_x f_2_x f_10_x"),
        ("f10.png f1.png f2.png", "f1.png f2.png f10.png"),
        ("f5 f4 f3 f2 f1", "f5 f4 f3 f2 f1"),
        ("a1 b1 a2 b2 a3", "a1 b1 a2 b2 a3"),
    ],
)
def test_typed_order_is_kept_and_a_shells_is_put_right(given, meant):
    assert in_intended_order(list(map(Path, given.split()))) == list(map(Path, meant.split()))
