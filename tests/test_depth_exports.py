"""Each export is read back by another library than the one that wrote it."""

import configparser
import re
from xml.etree import ElementTree

import numpy as np
import plyfile
import pypdf
import pytest
from helpers import layered_views, plane_views, texture
from PIL import Image, ImageSequence
from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app
from lfrig.lightfield.formats.writers import PictureStyle

LENS = lfrig.Geometry.from_lens(25, 1.4, 6.45, 500)
NEAR_MM, FAR_MM = 1 / (1 / 500 + np.array([2, -1]) / (25 / 1.4 / 2**0.5 / 5) * 6.45e-3 * (1 / 25 - 1 / 500))
MIDDLE = np.s_[26:38, 34:62]


@pytest.fixture(scope="module")
def field():
    made = lfrig.ArrayField(layered_views(64, 96, near=2, far=-1), "srgb")
    made.geometry = LENS
    return made


def pages(path):
    with Image.open(path) as image:
        return [np.array(page) for page in ImageSequence.Iterator(image)]


def test_depth_comes_with_its_confidence(field, tmp_path):
    lfrig.export(field, tmp_path / "d.tif", "depth")
    depth, confidence = pages(tmp_path / "d.tif")
    assert depth[MIDDLE] == pytest.approx(NEAR_MM, rel=0.005)
    assert np.nanmedian(depth[:10]) == pytest.approx(FAR_MM, rel=0.005)
    assert np.array_equal(confidence, field.confidence())
    assert np.array_equal(np.isnan(depth), confidence < 0.5)


def test_the_point_cloud_is_coloured_and_has_no_points_in_the_air(field, tmp_path):
    lfrig.export(field, tmp_path / "ü.ply")
    points = plyfile.PlyData.read(tmp_path / "ü.ply")["vertex"]
    assert 0.7 * 64 * 96 < points.count < 64 * 96
    assert np.mean(np.minimum(abs(points["z"] - NEAR_MM), abs(points["z"] - FAR_MM)) < 8) > 0.995
    x, y = (
        np.rint(points[axis] / points["z"] * LENS.focal_px + centre).astype(int)
        for axis, centre in (("x", 47.5), ("y", 31.5))
    )
    colours = np.column_stack([points[name] for name in ("red", "green", "blue")])
    assert np.abs(colours - field.views()[2, 2, y, x] * 255).max() < 0.6


@pytest.mark.parametrize(("name", "form"), [("c.ply", None), ("d.tif", "depth")])
def test_distances_need_a_geometry(tmp_path, name, form):
    with pytest.raises(lfrig.LfrigError, match="--lens"):
        lfrig.export(lfrig.ArrayField(layered_views(16, 16)), tmp_path / name, form)
    assert not (tmp_path / name).exists()


def test_a_plain_scene_gives_no_cloud(tmp_path):
    with pytest.raises(lfrig.LfrigError, match="No point"):
        lfrig.export(lfrig.ArrayField(np.full((3, 3, 20, 20), 0.5)), tmp_path / "c.ply", geometry=LENS)


def test_the_left_eye_comes_first(field, tmp_path):
    lfrig.export(field, tmp_path / "s.png", "stereo")
    left, right = np.split(pages(tmp_path / "s.png")[0], 2, axis=1)
    assert np.array_equal(np.roll(left, -8, axis=1)[MIDDLE], right[MIDDLE])  # near things lie further right


@pytest.mark.parametrize("grid", [4, 5])
def test_a_quilt_sweeps_from_the_bottom_left_without_double_edges(tmp_path, grid):
    picture = texture(64, 96)
    lfrig.export(lfrig.ArrayField(plane_views(picture, 4, grid), "srgb"), tmp_path / "q", "quilt")
    (quilt,) = pages(tmp_path / "q" / "quilt_qs8x6a1.5000.png")
    tiles = quilt.reshape(6, 64, 8, 96, 3)[::-1].swapaxes(1, 2).reshape(48, 64, 96, 3)
    for index in (0, 6, 17, 47):
        truth = plane_views(picture, 4 * (index / 47 - 0.5) * (grid - 1), 3)[1, 2]
        assert np.abs(tiles[index] - truth * 255)[MIDDLE].mean() < 2.5


@pytest.mark.parametrize("colour", [True, False])
def test_ome_tiff_names_its_axes_and_opens_again(field, tmp_path, colour):
    views = field.views(np.uint16) if colour else field.views(np.uint16)[..., 1]
    lfrig.export(lfrig.ArrayField(views), tmp_path / "v.ome.tif")
    with Image.open(tmp_path / "v.ome.tif") as image:
        described = ElementTree.fromstring(image.tag_v2[270].encode("latin-1"))
    pixels = described.find("{*}Image/{*}Pixels").attrib
    assert [int(pixels[f"Size{axis}"]) for axis in "TZYX"] == [5, 5, 64, 96]
    assert re.search("Z.*T", pixels["DimensionOrder"])  # Z runs faster
    assert described.find(".//{*}M[@K='T']").text == "view row"
    assert np.array_equal(pages(tmp_path / "v.ome.tif")[8], views[1, 3] >> 8 if colour else views[1, 3])
    assert np.array_equal(lfrig.read_light_field(tmp_path / "v.ome.tif").views(np.uint16), views)


def test_hci_parameters_give_the_same_distances(field, tmp_path):
    lfrig.export(field, tmp_path / "scene", "hci")
    config = configparser.ConfigParser()
    config.read(tmp_path / "scene" / "parameters.cfg")
    number = {key: float(value) for part in config.values() for key, value in part.items() if value}
    q = number["baseline_mm"] * number["focal_length_mm"] * 96
    focus_m = number["focus_distance_m"]
    assert focus_m / (1000 * number["sensor_size_mm"] * 2 * focus_m / q + 1) == pytest.approx(NEAR_MM / 1000)
    assert (number["disp_min"], number["disp_max"]) == pytest.approx((-1, 2), abs=0.25)
    (tmp_path / "scene" / "lfrig.json").unlink()
    assert lfrig.read_light_field(tmp_path / "scene").geometry.distance_mm(2) == pytest.approx(NEAR_MM)
    (tmp_path / "scene" / "parameters.cfg").write_text("[extrinsics]\nnum_cams_x = 5\nnum_cams_y = 5\n")
    assert lfrig.read_light_field(tmp_path / "scene").geometry is None


def test_the_refocus_stack_spans_the_scene_or_a_range_given(field, tmp_path):
    lfrig.export(field, tmp_path / "own", "refocus")
    focused = [float(path.stem[9:]) for path in sorted((tmp_path / "own").glob("*.png"))]
    assert len(focused) == 25 and (focused[0], focused[-1]) == pytest.approx((-1, 2), abs=0.25)
    lfrig.export(field, tmp_path / "f.npy")
    options = ["--out", str(tmp_path / "given"), "--format", "refocus", "--focus", "-10", "14"]
    assert CliRunner().invoke(app, ["export", str(tmp_path / "f.npy"), *options]).exit_code == 0
    (sharp,) = pages(tmp_path / "given" / "focus_12_+2.00.png")
    assert np.abs(sharp - field.views()[2, 2] * 255)[MIDDLE].max() <= 1


def test_figures_hold_the_view_and_the_epis_at_full_resolution(field, tmp_path):
    lfrig.export(field, tmp_path / "f.pdf", style=PictureStyle(crosshair=(30, 20)))
    (page,) = pypdf.PdfReader(tmp_path / "f.pdf").pages
    held = {each.image.size: np.array(each.image.convert("RGB")) for each in page.images}
    views = field.views(np.uint8)
    for part in (views[2, 2], views[2, :, 20], views[:, 2, :, 30].swapaxes(0, 1)):
        assert any(np.array_equal(held[part.shape[1::-1]], rows) for rows in (part, part[::-1]))
    assert "column" in page.extract_text()
    lfrig.export(field, tmp_path / "f.svg")
    assert "x (px)" in list(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())


@pytest.mark.parametrize("shown", [True, False])
def test_the_crosshair_can_be_hidden(tmp_path, shown):
    grey = lfrig.ArrayField(np.full((3, 3, 20, 200), 0.5))
    lfrig.export(grey, tmp_path / "f.png", "figure", style=PictureStyle(show_crosshair=shown))
    assert (pages(tmp_path / "f.png")[0][..., :3] == (255, 210, 0)).all(axis=2).any() == shown
