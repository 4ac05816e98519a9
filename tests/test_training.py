from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import encode, plane_views, psnr, texture

import lfrig
from lfrig.core.errors import CancelledError
from lfrig.models.catalog import shipped_model
from lfrig.models.chainer import convert_release
from lfrig.models.planning import plan_training, read_patterns
from lfrig.models.training import loop
from lfrig.models.training.batches import Batch, draw_batch
from lfrig.models.training.codec import WarpCodec
from lfrig.models.training.export import warm_start
from lfrig.models.training.pool import build_pool

TINY = {"steps": 2, "batch": 2, "patches": 3, "patch_px": 16}


def train(tmp_path, parents=(), method=None, patterns=None, report=lambda *_: None, **options):
    parents = [shipped_model(name) for name in parents]
    recipe, fixed = plan_training(parents, method, patterns, TINY | options)
    loop.train(recipe, tmp_path / "mine.onnx", tmp_path, parents=parents, patterns=fixed, report=report)
    return lfrig.load_decoder(tmp_path / "mine.onnx")


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"method": "single"}, (1, 5, 5)),
        ({"method": "2-S"}, (2, 5, 5)),
        ({"method": "2-D"}, (2, 5, 5)),
        ({"method": "v-shape"}, (3, 5, 5)),
        ({"frames": 4, "grid": 8}, (4, 8, 8)),
        ({"patterns": "rotated"}, (2, 5, 5)),
        ({"network": "paper"}, (2, 5, 5)),
        ({"network": "paper", "method": "v-shape"}, (3, 5, 5)),
        ({"parents": ["static-live"], "rounding": True, "width": 32}, (2, 5, 5)),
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
    assert decoder.recipe.steps == 2
    if options.get("network") == "paper" and shape[0] == 2:
        assert sum(np.prod(tensor.dims) for tensor in decoder.model.graph.initializer) == 702_885


def test_a_live_network_of_format_1_is_not_frozen_under_levelled_features():
    with lfrig.open_recording(Path(__file__).parent / "fixtures" / "format-1.h5") as recording:
        old = recording.context.model
    assert plan_training([old], None, None, {})[0].network == "live"
    for options in ({"network": "refined"}, {"rounding": True}):
        with pytest.raises(lfrig.LfrigError, match="format 1"):
            plan_training([old], None, None, options)


def test_training_learns(tmp_path, scene):
    decoder, truth = train(tmp_path, steps=150, batch=4, patches=60, patch_px=32), scene.views()
    assert (
        psnr(decoder.decode(encode(truth, decoder.patterns)).views(), truth)
        > psnr(truth.mean(axis=(0, 1)), truth) + 1
    )


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 2)
    straight, steps = train(tmp_path, steps=5).model.digest, []

    def interrupt(what, done, total):
        if done == 3 and what.startswith("Training"):
            raise CancelledError

    with pytest.raises(CancelledError):
        train(tmp_path, steps=5, report=interrupt)
    with pytest.raises(lfrig.LfrigError, match="other options"):
        train(tmp_path, steps=6)
    assert (
        train(tmp_path, steps=5, report=lambda what, done, total: steps.append(done)).model.digest == straight
    )
    assert steps == [3, 4, 5]


@pytest.mark.parametrize("name", ["static-live", "dynamic-live"])
def test_the_runtime_computes_what_was_trained(name, scene):
    model = shipped_model(name)
    codec, decoder = WarpCodec(model.card.recipe), lfrig.Decoder(model, "float32")
    warm_start(codec, model)
    frames = encode(scene.views(), decoder.patterns, 0.005).astype(np.float32)
    batch = Batch(torch.from_numpy(frames).movedim(-1, 1)[None], None, torch.arange(25), np.zeros(1, int))
    with torch.no_grad():
        merged, header = codec.merge(batch)
        features, contrast = codec.features(merged, header)
        trained = codec.render(merged.mean(1), codec.run(codec.live, features), contrast, batch.views)
    assert (
        psnr(
            trained[0].movedim(1, -1).numpy(),
            decoder.decode(frames).views().reshape(25, 96, 128, 3).clip(0, 1),
        )
        > 46
    )


def test_mirrored_batches_keep_the_parallax_convention(tmp_path):
    recipe, _ = plan_training([], None, None, TINY | {"patch_px": 48, "batch": 1})

    field = (plane_views(texture(48, 48), 1) * 255).astype(np.uint8).reshape(25, 48, 48, 3)
    pool = build_pool(recipe, [field], tmp_path, lambda done: None)
    for seed in range(12):
        batch = draw_batch(np.random.default_rng(seed), pool, recipe, torch.eye(25)[[7, 13]] * 25, 25)
        views = batch.truth[0, batch.views.argsort()].mean(1).numpy()
        assert np.corrcoef(views[18, 4:-4, 4:-4].ravel(), views[12, 5:-3, 5:-3].ravel())[0, 1] > 0.999
        assert (
            np.corrcoef(views[7].ravel(), batch.frames[0, 0].mean(0).ravel())[0, 1]
            > np.corrcoef(views[17].ravel(), batch.frames[0, 0].mean(0).ravel())[0, 1]
        )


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
