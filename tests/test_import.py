import json

import cv2
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from helpers import RIGHT_DB, encode, layered_views, matched_psnr, plane_views, save_views, texture

import lfrig
from lfrig.storage.foreign import open_coded_pictures

VIEWS = np.rint(layered_views(48, 64) * 255).astype(np.uint8)


def read(path, **options):
    return lfrig.read_light_field(path, **options).views(np.uint8)


@pytest.mark.parametrize(
    "name",
    [
        "{n1}.png",
        "dragons-{n1:02d}.png",
        "{r:02d}_{c:02d}.png",
        "lf_{r1}_{c1}.png",
        "{r3}_{c3}.png",
        "{r1}_{c1}.bmp",
        "out_{r:02d}_{c:02d}_{v:f}_{u:f}_.png",
        "input_Cam{n:03d}.png",
        "scene 2 ü_{n}.PNG",
        "{n}_{r}_{c}.png",
        "{r1}{c1}.png",
        "IMG_{r:02d}{c:02d}.png",
        "lf2_{r3:03d}{c3:03d}.png",
    ],
)
def test_view_folders_under_any_naming_with_strays(tmp_path, name):
    folder = save_views(tmp_path / "光 field", VIEWS, name)
    for stray in ("Thumbs.db", "._1.png", "preview.png", "depth_01.png", "notes.txt"):
        (folder / stray).write_bytes(b"stray")
    field = lfrig.read_light_field(folder)
    assert np.array_equal(field.views(np.uint8), VIEWS) and field.encoding == "srgb"


def test_grey_alpha_and_sixteen_bits(tmp_path):
    assert np.array_equal(read(save_views(tmp_path / "grey", VIEWS[..., 0])), VIEWS[..., 0])
    assert np.array_equal(
        read(save_views(tmp_path / "rgba", np.pad(VIEWS, [(0, 0)] * 4 + [(0, 1)], constant_values=255))),
        VIEWS,
    )
    assert np.array_equal(read(save_views(tmp_path / "deep", VIEWS * np.uint16(257))), VIEWS)
    deep = lfrig.read_light_field(save_views(tmp_path / "lzw", VIEWS * np.uint16(257), "{n}.tif"))
    assert np.array_equal(deep.views(np.uint8), VIEWS) and deep.encoding == "linear"


def test_a_lytro_grid_gives_its_central_views_as_a_folder_or_an_eslf(tmp_path):
    views = np.rint(layered_views(40, 48, 14, 0.4, -0.4) * 255).astype(np.uint8)
    views[np.hypot(*np.indices((14, 14)) - 6.5) > 7] = 0
    save_views(tmp_path / "folder", views, "{r1}_{c1}.bmp")
    cv2.imwrite(
        str(tmp_path / "eslf.png"), views.transpose(2, 0, 3, 1, 4).reshape(40 * 14, 48 * 14, 3)[..., ::-1]
    )
    for path in (tmp_path / "folder", tmp_path / "eslf.png"):
        assert np.array_equal(read(path), views) and np.array_equal(read(path, central=5), views[4:9, 4:9])
    cv2.imwrite(str(tmp_path / "photo.png"), (texture(140, 280) * 255).astype(np.uint8))
    with pytest.raises(lfrig.LfrigError, match="--grid"):
        read(tmp_path / "photo.png")


def test_arrays(tmp_path):
    np.save(tmp_path / "a.npy", VIEWS / 255)
    np.save(tmp_path / "flat.npy", VIEWS.reshape(25, 48, 64, 3))
    scipy.io.savemat(tmp_path / "v5.mat", {"LF": np.pad(VIEWS, [(0, 0)] * 4 + [(0, 1)]), "other": np.eye(3)})
    with h5py.File(tmp_path / "v73.mat", "w", userblock_size=512) as file:
        file["LF"] = VIEWS.T * np.uint16(257)
    for name in ("a.npy", "flat.npy", "v5.mat", "v73.mat"):
        assert np.array_equal(read(tmp_path / name), VIEWS)
    np.save(tmp_path / "counts.npy", VIEWS.astype(np.float32))
    with pytest.raises(lfrig.LfrigError, match="--white"):
        read(tmp_path / "counts.npy")
    assert np.array_equal(read(tmp_path / "counts.npy", white=255), VIEWS)


def test_a_reversed_axis_is_refused_and_a_swap_undone(tmp_path):
    for flip, views in (("rows", VIEWS[::-1]), ("columns", VIEWS[:, ::-1])):
        with pytest.raises(lfrig.LfrigError, match="--flip"):
            read(save_views(tmp_path / flip, views))
        assert np.array_equal(read(tmp_path / flip, flip=flip), VIEWS)
    assert np.array_equal(read(save_views(tmp_path / "swapped", VIEWS.swapaxes(0, 1))), VIEWS)


@pytest.mark.parametrize(
    "views",
    [
        np.random.default_rng(0).random((5, 5, 40, 40)),
        np.zeros((3, 3, 20, 20)),
        plane_views(texture(40, 40), 0),
        plane_views(texture(40, 40), 1, 2),
    ],
)
def test_fields_without_a_contradiction_pass_unchanged(tmp_path, views):
    np.save(tmp_path / "a.npy", views)
    assert np.allclose(lfrig.read_light_field(tmp_path / "a.npy").views(), views)


@pytest.mark.parametrize(
    ("name", "gone", "message"),
    [
        ("{r}_{c}.png", "2_3.png", "missing view 2, 3"),
        ("{r:02d}{c:02d}.png", "0203.png", "missing view 2, 3"),
        ("{n}.png", "7.png", "missing view 7"),
        ("{n}.png", "24.png", "24 views"),
    ],
)
def test_missing_views_are_named(tmp_path, name, gone, message):
    (save_views(tmp_path / "a", VIEWS, name) / gone).unlink()
    with pytest.raises(lfrig.LfrigError, match=message):
        read(tmp_path / "a")


def test_unequal_broken_and_absurd_files_are_named(tmp_path):
    folder = save_views(tmp_path / "a", VIEWS)
    cv2.imwrite(str(folder / "view_01_01.png"), VIEWS[0, 0, :40])
    with pytest.raises(lfrig.LfrigError, match=r"unequal: view_01_01\.png"):
        read(folder)
    (folder / "view_01_01.png").write_bytes((folder / "view_00_00.png").read_bytes()[:99])
    with pytest.raises(lfrig.LfrigError, match=r"view_01_01\.png is damaged"):
        read(folder)
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (5, 5, 10**6, 10**6)}
        )
    with h5py.File(tmp_path / "huge.mat", "w") as file:
        file.create_dataset("LF", (3, 10**5, 10**5, 5, 5), "f4", chunks=(1, 9, 9, 5, 5))
    for name, message in (("huge.npy", "too large"), ("huge.mat", "past the limit")):
        with pytest.raises(lfrig.LfrigError, match=message):
            read(tmp_path / name)


def test_views_numbered_from_the_centre(tmp_path):
    for row, column in np.ndindex(5, 5):
        cv2.imwrite(str(tmp_path / f"lf-7_{row - 2}_{column - 2}.png"), VIEWS[row, column, ..., ::-1])
    assert np.array_equal(read(tmp_path), VIEWS)


def test_ten_bit_ppm_needs_no_option(tmp_path):
    counts = VIEWS.astype(">u2") * np.uint16(4)
    for row, column in np.ndindex(5, 5):
        data = counts[row, column].astype(">u2").tobytes()
        (tmp_path / f"{row:03d}_{column:03d}.ppm").write_bytes(b"P6\n64 48\n1023\n" + data)
    assert np.allclose(lfrig.read_light_field(tmp_path).views(), counts / 1023)


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (4, 4), (5, 5), (9, 9), (3, 5)])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_mosaic_of_views_is_told_from_an_eslf(tmp_path, rows, columns, suffix):
    views = np.rint(layered_views(60, 90, columns)[(columns - rows) // 2 :][:rows] * 255).astype(np.uint8)
    square = views[:, (columns - rows) // 2 :][:, :rows].astype(int)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), np.vstack([np.hstack(row) for row in views])[..., ::-1])
    for options in [{}, {"grid": rows}] if rows == columns else [{}]:
        assert np.abs(read(tmp_path / f"a{suffix}", **options) - square).mean() <= 3 * (suffix == ".jpg")
    lenslets = square.transpose(2, 0, 3, 1, 4).reshape(60 * rows, 90 * rows, 3).astype(np.uint8)
    cv2.imwrite(str(tmp_path / "eslf.png"), lenslets[..., ::-1])
    assert np.array_equal(read(tmp_path / "eslf.png", grid=rows), square)


def test_views_as_a_tiff_stack_and_a_recording_without_its_sidecar(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VIEWS, imagej=True, metadata={"axes": "TZYXS"})
    np.save(tmp_path / "a.npy", np.stack([VIEWS // 2, VIEWS]))
    assert np.array_equal(read(tmp_path / "a.tif"), VIEWS)
    assert np.array_equal(read(tmp_path / "a.npy", frame=1), VIEWS)


@pytest.mark.parametrize(("grid", "disparity", "noise"), [(3, 0.2, 0), (2, -0.1, 0), (5, 0.04, 0.002)])
def test_axes_are_checked_at_slight_parallax(tmp_path, grid, disparity, noise):
    views = plane_views(texture(64, 64), disparity, grid)
    views += np.random.default_rng(0).normal(0, noise, views.shape)
    for name, stored in (("right", views), ("swapped", views.swapaxes(0, 1)), ("reversed", views[::-1])):
        np.save(tmp_path / f"{name}.npy", stored)
    right, swapped = (lfrig.read_light_field(tmp_path / f"{name}.npy") for name in ("right", "swapped"))
    assert np.array_equal(right.views(), views) and np.array_equal(swapped.views(), views)
    assert not right.warnings and "swapped" in swapped.warnings[0]
    with pytest.raises(lfrig.LfrigError, match="--flip"):
        read(tmp_path / "reversed.npy")


def test_axes_that_cannot_be_checked_and_too_many_views_are_named(tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((3, 3, 40, 40)))
    assert [found.kind for found in lfrig.read_light_field(tmp_path / "noise.npy").findings] == ["axes"]
    np.save(tmp_path / "many.npy", np.zeros((34, 34, 8, 8), np.float32))
    with pytest.raises(lfrig.LfrigError, match="limit of 33"):
        read(tmp_path / "many.npy")


def coded(scene, name):
    decoder = lfrig.load_decoder(name)
    return decoder, encode(scene.views(), decoder.patterns) / decoder.patterns.mean(axis=(1, 2)).max()


def write_frames(folder, frames, suffix=".png"):
    paths = [folder / f"shot{index + 8}{suffix}" for index in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        cv2.imwrite(str(path), frame[..., ::-1] if frame.ndim == 3 else frame)
    return paths


@pytest.mark.parametrize(
    ("suffix", "full", "shift", "bits"),
    [(".bmp", 255, 0, None), (".png", 65535, 0, None), (".tif", 4095, 4, None), (".png", 4095, 0, 12)],
)
def test_coded_pictures_of_any_depth_decode_to_the_same_scale(tmp_path, scene, suffix, full, shift, bits):
    decoder, frames = coded(scene, "static-live")
    paths = write_frames(
        tmp_path, np.rint(frames * full).astype(np.uint8 if full == 255 else np.uint16) << shift, suffix
    )
    for order in (paths, paths[::-1], [tmp_path]):
        views = open_coded_pictures(order, decoder, bits=bits).light_field(0).views()
        assert (
            views.mean() == pytest.approx(scene.views().mean(), rel=0.005)
            and matched_psnr(views, scene.views()) > RIGHT_DB
        )
    if bits:
        with pytest.raises(lfrig.LfrigError, match="--bits"):
            open_coded_pictures(paths, decoder)


def test_raw_bayer_with_a_black_frame(tmp_path, scene):
    tinted = lfrig.ArrayField(scene.views() * np.float32([1, 0.7, 0.4]))
    with lfrig.Rig.simulated(tinted, bayer="GBRG") as rig:
        capture = rig.capture("static-live")
    *paths, black = write_frames(tmp_path, [*(frame.pixels for frame in capture.frames), capture.black[0]])
    decoder = lfrig.load_decoder("static-live")
    with pytest.raises(lfrig.LfrigError, match="--bayer"):
        open_coded_pictures(paths, decoder, black)
    views = open_coded_pictures([tmp_path], decoder, black, "gbrg").light_field(0).views()
    assert np.abs(views - capture.light_field(decoder).views()).mean() < 0.003


def test_a_tiff_stack_is_video_whose_phase_comes_from_its_pixels(tmp_path, scene):
    decoder, frames = coded(scene, "dynamic-live")
    tifffile.imwrite(
        tmp_path / "stack.tif",
        np.rint(frames[[1, 0, 1, 0, 0, 1]] * 65535).astype(np.uint16),
        photometric="rgb",
    )
    source = open_coded_pictures([tmp_path / "stack.tif"], decoder)
    assert all(matched_psnr(source.light_field(index).views(), scene.views()) > RIGHT_DB for index in (1, 2))
    for index in (3, 4):
        with pytest.raises(lfrig.LfrigError, match="do not alternate"):
            source.light_field(index)


@pytest.mark.parametrize(
    ("change", "encoding", "cause"),
    [
        ({"white_balance": [float("nan"), 1, 1]}, "utf-8", "white_balance.0"),
        ({"format_version": 2}, "utf-8", "format_version"),
        ({"encoding": "gamma"}, "utf-16", "encoding"),
        ({"source": "Müller"}, "cp1252", "not UTF-8"),
    ],
)
def test_a_sidecar_that_would_be_misread_is_refused(tmp_path, scene, change, encoding, cause):
    lfrig.export(scene, tmp_path / "a.npy")
    sidecar = tmp_path / "a.npy.json"
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | change, ensure_ascii=False), encoding)
    with pytest.raises(lfrig.LfrigError, match=cause):
        lfrig.read_light_field(tmp_path / "a.npy")
