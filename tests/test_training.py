from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import encode, mosaic, plane_views, psnr, texture

import lfrig
from lfrig.core.errors import CancelledError
from lfrig.models.catalog import load_model
from lfrig.models.chainer import convert_release
from lfrig.models.definition.loading import stage_weights
from lfrig.models.pattern_tables import read_patterns
from lfrig.models.planning import plan_training
from lfrig.models.training import loop
from lfrig.models.training.batches import photograph
from lfrig.models.training.lessons import Lesson
from lfrig.models.training.scenes import Atlas, Staging, render_scenes
from lfrig.models.training.starting import starting_point

TINY = {"steps": 2, "batch": 2, "patches": 3, "patch_px": 16}


def train(tmp_path, parents=(), method=None, patterns=None, progress=lambda *_: None, fields=(), **options):
    parents = [load_model(name) for name in parents]
    recipe, fixed = plan_training(parents, method, patterns, TINY | options)
    out = tmp_path / "mine.onnx"
    loop.train(recipe, out, parents=parents, patterns=fixed, fields=fields, progress=progress).write(out)
    loop.checkpoint_path(out).unlink(missing_ok=True)
    return lfrig.load_decoder(out)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"method": "single", "solvers": ["coarse", "mosaic"]}, (1, 5, 5)),
        ({"method": "2-S", "solvers": ["colour"]}, (2, 5, 5)),
        ({"method": "2-D"}, (2, 5, 5)),
        ({"method": "v-shape"}, (3, 5, 5)),
        ({"frames": 4, "grid": 8}, (4, 8, 8)),
        ({"patterns": "rotated"}, (2, 5, 5)),
        ({"network": "paper"}, (2, 5, 5)),
        ({"network": "paper", "method": "v-shape"}, (3, 5, 5)),
        ({"parents": ["static-live"], "rounding": True}, (2, 5, 5)),
        (
            {"parents": ["static-live"], "width": 16, "inner_width": 16, "blocks": 1, "solvers": ["coarse"]},
            (2, 5, 5),
        ),
        ({"parents": ["dynamic"]}, (3, 5, 5)),
    ],
)
def test_every_configuration_exports_a_model_that_decodes(tmp_path, options, shape):
    decoder = train(tmp_path, **options)
    views = decoder.decode(np.full((shape[0], 20, 30, 3), 0.3)).views()
    assert (
        decoder.patterns.shape == shape
        and views.shape == (*shape[1:], 20, 30, 3)
        and np.isfinite(views).all()
    )
    assert decoder.decode(np.full((shape[0], 20, 30), 0.3), bayer="GRBG").shape == views.shape
    assert decoder.recipe.steps == 2 and not decoder.card.shipped
    if options.get("patterns") == "rotated":
        assert np.array_equal(decoder.patterns[1], np.rot90(decoder.patterns[0]))
    if options.get("network") == "paper" and shape[0] == 2:
        assert sum(np.prod(tensor.dims) for tensor in decoder.model.graph.initializer) == 702_885


def test_a_model_of_format_1_gives_only_its_patterns(tmp_path):
    with lfrig.open_recording(Path(__file__).parent / "fixtures" / "format-1.h5") as recording:
        old = recording.context.model
    old.write(tmp_path / "old.onnx")
    for attempt in (
        lambda: lfrig.load_decoder(tmp_path / "old.onnx"),
        lambda: plan_training([old], None, None, {"network": "refined"}),
    ):
        with pytest.raises(lfrig.LfrigError, match=r"format [12]"):
            attempt()
    new = train(tmp_path, [tmp_path / "old.onnx"], patterns="fixed")
    assert np.array_equal(new.patterns, old.card.sequence_patterns)


def test_training_learns_from_nothing(tmp_path, scene):
    options = {"steps": 260, "batch": 4, "patches": 40, "patch_px": 32, "width": 32, "blocks": 1}
    decoder, truth = train(tmp_path, solvers=["coarse", "mosaic"], **options), scene.views()
    views = decoder.decode(mosaic(encode(truth, decoder.patterns), "RGGB"), bayer="RGGB").views()
    assert psnr(views, truth) > psnr(truth.mean(axis=(0, 1)), truth) + 1


def test_a_shipped_model_is_continued_for_some_minutes_on_your_own_scenes(tmp_path, scene):
    shipped, truth = lfrig.load_decoder("static-live"), scene.views()
    fields = [scene.views(np.uint8).reshape(25, 96, 128, 3)]
    tuned = train(tmp_path, ["static-live"], fields=fields, steps=10**9, minutes=0.005)
    assert 0 < tuned.recipe.steps < 1000 and tuned.model.digest != shipped.model.digest
    assert np.array_equal(tuned.patterns, shipped.patterns)
    frames = mosaic(encode(truth, shipped.patterns), "RGGB")
    before, after = (psnr(d.decode(frames, bayer="RGGB").views(), truth) for d in (shipped, tuned))
    assert after > before - 2


def test_a_lean_run_holds_half_of_the_first_layer_and_the_coloured_residuals_at_zero(tmp_path, scene):
    full, options = (
        load_model("static").first_stage(),
        {"solvers": ["coarse", "mosaic"], "learning_rate": 1e-5},
    )
    full.write(tmp_path / "full.onnx")
    lean = train(tmp_path, [tmp_path / "full.onnx"], lean=True, patch_px=32, **options)

    def taps_read(model):
        stems = [stage_weights(model, f"{solver}.live")["stem.weight"] for solver in ("coarse", "mosaic")]
        return np.concatenate([stem.any(0).flatten() for stem in stems])

    residual = np.array(lean.card.mixes["pyramid"].residual)
    assert taps_read(lean.model).mean() == pytest.approx(0.53, abs=0.02)
    assert residual[..., :6].all() and not residual[..., 6:].any() and not np.ptp(residual, axis=1).any()
    frames, truth = mosaic(encode(scene.views(), lean.patterns), "RGGB"), scene.views()
    before, after = (psnr(d.decode(frames, bayer="RGGB").views(), truth) for d in (lfrig.Decoder(full), lean))
    assert after > before - 2  # though it has hardly trained since
    continued = train(tmp_path, [tmp_path / "mine.onnx"], **options)
    assert np.array_equal(taps_read(continued.model), taps_read(lean.model))


def test_nothing_of_a_step_is_left_on_the_processor(monkeypatch):
    """On the meta device, a tensor that was made elsewhere, or read back, raises."""
    meta, rng = torch.device("meta"), np.random.default_rng(0)
    monkeypatch.setattr(torch, "Generator", lambda device, real=torch.Generator: real())
    parents = [load_model("dynamic")]
    recipe, _ = plan_training(parents, None, None, TINY | {"passes": 1})
    definition, atlas = starting_point(recipe, parents, None).to(meta), Atlas(rng, 2, [], meta)
    for solver in ("mosaic", "coarse"):
        lesson = Lesson(
            solver, definition, lambda staging, _: lambda r, n: render_scenes(r, atlas, staging, 5, n)
        )
        assert {loss.device for loss in lesson.losses(rng, 0)} == {meta}


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 2)
    straight, steps = train(tmp_path, steps=5).model.digest, []

    def interrupt(what, done, total):
        if done == 3 and what.startswith("Training"):
            raise CancelledError

    with pytest.raises(CancelledError):
        train(tmp_path, steps=5, progress=interrupt)
    with pytest.raises(lfrig.LfrigError, match="other options"):
        train(tmp_path, steps=6)
    assert (
        train(tmp_path, steps=5, progress=lambda what, done, total: steps.append(done)).model.digest
        == straight
    )
    assert steps == [3, 4, 5]


def test_mirrored_batches_keep_the_parallax_convention():
    recipe, _ = plan_training([], None, None, TINY)
    scene = torch.from_numpy(plane_views(texture(48, 48), 1)).flatten(0, 1).movedim(-1, 0)[None, None]
    for seed in range(12):
        batch = photograph(np.random.default_rng(seed), scene, recipe, torch.eye(25)[[7, 13]] * 25, 25)
        views = batch.truth[0, :, batch.views.argsort()].mean(0).numpy()
        assert np.corrcoef(views[18, 4:-4, 4:-4].ravel(), views[12, 5:-3, 5:-3].ravel())[0, 1] > 0.999
        assert (
            np.corrcoef(views[7].ravel(), batch.frames[0, 0].mean(0).ravel())[0, 1]
            > np.corrcoef(views[17].ravel(), batch.frames[0, 0].mean(0).ravel())[0, 1]
        )


def test_scenes_shift_along_the_same_line_across_rows_and_columns():
    rng = np.random.default_rng(0)
    atlas = Atlas(rng, 6, [], torch.device("cpu"))
    scenes = torch.cat([render_scenes(rng, atlas, Staging(48, (2.0,), 3), 5, 2) for _ in range(4)])
    views = scenes[:, 0].mean(1).unflatten(1, (5, 5)).numpy()[:, 1:4, 1:4]
    # Where everything has a disparity d, a step of view changes the picture by d times its slope.
    by_row, by_column, by_y, by_x = (slope[:, 1, 1] for slope in np.gradient(views, axis=(1, 2, 3, 4)))
    assert np.corrcoef((by_row * by_x).ravel(), (by_column * by_y).ravel())[0, 1] > 0.7


@pytest.mark.parametrize(
    "text",
    [
        "sep=,\nMy patterns,\n1,0.5\n0,1\n1,1\n0.25,0\n",
        "\ufeff1;0,5\r\n0;1\r\n\r\n1;1\r\n0,25;0",
        '"1","0.5",\n0, 1,\n1,1,\n0.25,0,\n',
        "1\t0.5\n0\t1\n1\t1\n0.25\t0\n",
    ],
)
def test_fixed_patterns_come_from_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    assert read_patterns(tmp_path / "p.csv").tolist() == [[[1, 0.5], [0, 1]], [[1, 1], [0.25, 0]]]


def test_fixed_patterns_stay_fixed(tmp_path):
    patterns = np.random.default_rng(0).random((2, 5, 5), np.float32)
    np.save(tmp_path / "p.npy", patterns)
    assert np.array_equal(train(tmp_path, patterns=str(tmp_path / "p.npy")).patterns, patterns)


def test_the_authors_release_converts_exactly(tmp_path):
    rng = np.random.default_rng(0)

    def save(name, widths, size, names):
        layers = {
            layer: (rng.normal(0, (a * size * size) ** -0.5, (b, a, size, size)), rng.normal(0, 0.1, b))
            for layer, a, b in zip(names, widths, widths[1:], strict=False)
        }
        np.savez(
            tmp_path / name,
            **{
                f"{layer}/{key}": value
                for layer in reversed(names)
                for key, value in zip("Wb", layers[layer], strict=True)
            },
        )
        return [[torch.from_numpy(value) for value in pair] for pair in layers.values()]

    np.savez(tmp_path / "shot", **{"cn1/W": (patterns := rng.random((2, 25, 1, 1)))})
    widen = save("reconstruct", [2, 5, 12, 25], 5, ["cn1", "cn2", "cn3"])
    refine = save("vdsr", [25, *[64] * 19, 25], 3, [f"cn{index:02d}" for index in range(1, 20)] + ["cnL"])
    convert_release(tmp_path, "theirs").write(tmp_path / "theirs.onnx")
    frames = rng.random((2, 20, 24)) * 0.1
    x = torch.from_numpy(frames * 25)
    for kernel, bias in widen:
        x = torch.conv2d(x, kernel, bias, padding=2)
    tentative = x
    for index, (kernel, bias) in enumerate(refine):
        x = torch.conv2d(x.relu() if index else x, kernel, bias, padding=1)
    decoder = lfrig.load_decoder(tmp_path / "theirs.onnx")
    assert np.allclose(decoder.patterns, patterns.reshape(2, 5, 5))
    assert np.allclose(decoder.decode(frames).views().reshape(25, 20, 24), tentative + x, atol=1e-3)
    (tmp_path / "vdsr.npz").unlink()
    with pytest.raises(lfrig.LfrigError, match=r"vdsr\.npz is missing"):
        convert_release(tmp_path, "theirs")
