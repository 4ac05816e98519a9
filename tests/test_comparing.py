import json

import numpy as np
import pytest
from commands import lfrig_command
from helpers import RIGHT_DB, layered_views, psnr, save_views
from scipy.ndimage import gaussian_filter

import lfrig
from lfrig.lightfield.colour import to_srgb
from lfrig.storage import comparable, compare

VIEWS = layered_views(48, 64)


def compared(*arguments):
    told = lfrig_command("compare", *arguments, "--json")
    assert told.exit_code == 0, told.output
    return json.loads(told.stdout)


def test_the_figures_are_those_of_an_independent_library(tmp_path):
    metrics = pytest.importorskip("skimage.metrics")
    noisy = (VIEWS + np.random.default_rng(0).normal(0, 0.02, VIEWS.shape)).clip(0, 1).astype(np.float32)
    np.save(tmp_path / "a.npy", noisy)
    np.save(tmp_path / "b.npy", VIEWS)
    result = compared(tmp_path / "a.npy", tmp_path / "b.npy")
    options = {"data_range": 1, "channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    ssims = [metrics.structural_similarity(noisy[at], VIEWS[at], **options) for at in np.ndindex(5, 5)]
    assert result["psnr"] == pytest.approx(
        metrics.peak_signal_noise_ratio(VIEWS, noisy, data_range=1), abs=1e-3
    )
    assert result["ssim"] == pytest.approx(np.mean(ssims), abs=0.003)
    assert result["view_psnrs"][1][3] == pytest.approx(psnr(noisy[1, 3], VIEWS[1, 3]), abs=1e-3)
    assert "PSNR 120.00 dB, SSIM 1.0000" in lfrig_command("compare", *[tmp_path / "a.npy"] * 2).stdout


def test_a_difference_in_brightness_counts_and_is_named():
    result = compare(lfrig.ArrayField(VIEWS * 4), lfrig.ArrayField(VIEWS * 5))
    assert result.psnr == pytest.approx(psnr(0 * VIEWS, VIEWS), abs=1e-3)
    assert result.brightness == pytest.approx(1.25) and result.matched_psnr > 60


@pytest.mark.parametrize("order", [1, -1])
def test_grids_encodings_and_colours_are_brought_together(tmp_path, order):
    field = lfrig.ArrayField(VIEWS)
    field.white_balance = (1, 0.8, 0.6)
    lfrig.export(field, tmp_path / "views")
    for other in (
        lfrig.read_light_field(tmp_path / "views"),
        lfrig.ArrayField(layered_views(48, 64, 7)),
        lfrig.ArrayField(to_srgb(VIEWS.mean(axis=-1)), "srgb"),
    ):
        pair = (field, other)[::order]
        one, another = comparable(*pair)
        assert (one.shape, one.encoding) == (another.shape, another.encoding)
        assert np.abs(one.views() - another.views()).max() < 0.01
        result = compare(*pair)
        assert result.psnr > 50 and {finding.kind for finding in result.findings} == {"conversion"}
    with pytest.raises(lfrig.LfrigError, match="64×48 px and the second of 60×48"):
        compare(field, lfrig.ArrayField(VIEWS[:, :, :, :60]))


def test_a_capture_against_its_truth_its_pinholes_and_another_decoder(rig, scene, tmp_path):
    capture = rig.capture("static-live")
    path, pinholes = capture.save(tmp_path / "a.h5"), rig.capture_pinholes().save(tmp_path / "p.h5")
    truth = save_views(tmp_path / "truth", np.rint(to_srgb(scene.views()) * 255).astype(np.uint8))
    for other in (truth, pinholes):
        assert compared(path, other, "--model", "static-live")["psnr"] > RIGHT_DB
    quick, best = (capture.light_field(name).views() for name in ("static-live", "static"))
    expected = pytest.approx(-10 * np.log10(np.mean((quick - best) ** 2)), abs=1e-3)
    assert compared(path, "--model", "static-live")["psnr"] == expected
    assert compared(path, path, "--model", "static", "--model", "static-live")["psnr"] == expected
    assert "two decoders" in lfrig_command("compare", path).output
    assert "needs no decoder" in lfrig_command("compare", truth, truth, "--model", "static").output


def test_a_recording_is_compared_frame_by_frame(recording_path, scene, tmp_path):
    options = ("--model", "dynamic-live", "--frames")
    lfrig_command("export", recording_path, "--out", tmp_path / "a.npy", *options, "2:5")
    result = compared(recording_path, tmp_path / "a.npy", *options, "3:")
    assert (result["frames"], result["psnr"]) == ([3, 4], 120)
    lfrig.export(scene, tmp_path / "still.npy")
    result = compared(tmp_path / "still.npy", recording_path, *options, "::3")
    assert result["frames"] == [3, 6] and RIGHT_DB < result["matched_psnr"] < 60


@pytest.mark.parametrize("shape", [(1, 1), (3, 4, 3), (66, 9), (150, 40, 3)])
def test_strips_of_any_shape_add_up_to_the_whole(shape):
    first, second = np.random.default_rng(0).uniform(-0.1, 1.1, (2, 2, 2, *shape)).astype(np.float32)
    second = (first + second) / 2

    def local(values):
        return gaussian_filter(values.astype(float), 1.5, mode="mirror", radius=5, axes=(2, 3))

    a, b = first.clip(0, 1), second.clip(0, 1)
    product, squares = local(a) * local(b), local(a) ** 2 + local(b) ** 2
    structure = (2 * (local(a * b) - product) + 0.03**2) / (local(a * a + b * b) - squares + 0.03**2)
    result = compare(lfrig.ArrayField(first), lfrig.ArrayField(second))
    assert result.ssim == pytest.approx(
        np.mean(structure * (2 * product + 1e-4) / (squares + 1e-4)), abs=2e-4
    )
    assert result.psnr == pytest.approx(-10 * np.log10(np.mean((first - second) ** 2)), abs=1e-4)
