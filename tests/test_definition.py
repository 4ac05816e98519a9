"""The torch definition is the truth: the kernels, plain graphs and the GPU's graphs must agree with it."""

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import encode, layered_views, mosaic, plane_views, psnr, texture
from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app
from lfrig.core.inference import CPU
from lfrig.models import accelerated
from lfrig.models.card import ModelFile
from lfrig.models.catalog import shipped_model, shipped_names
from lfrig.models.definition.loading import load_definition
from lfrig.models.evaluation import shift
from lfrig.models.importing import import_plain_graph
from lfrig.models.kernels.pipeline import Pipeline

# The kernels round the networks' inputs and outputs to eight bits, and the central image to ten.
EQUAL_DB = 46
SENSORS = ["colour", "grey", "RGGB", "GRBG", "GBRG", "BGGR"]


def frames_for(decoder, sensor, phase=0, views=None):
    views = layered_views(45, 59, decoder.recipe.grid) if views is None else views
    frames = encode(views, decoder.patterns, 0.003).astype(np.float32)
    if decoder.recipe.timing == "v-shape":
        frames = np.stack([shift(frames[(i + phase) % 2], 1.3 * (i - 1), -3 * (i - 1)) for i in range(3)])
    if sensor in ("colour", "grey"):
        return frames if sensor == "colour" else frames.mean(axis=3), None
    return mosaic(frames, sensor), sensor


def agreement(model, sensor, phase=0, views=None, scale=1.0):
    decoder = lfrig.Decoder(model, "float32")
    frames, bayer = frames_for(decoder, sensor, phase, views)
    frames *= scale
    with torch.no_grad():
        defined = load_definition(model)(
            torch.from_numpy(frames), torch.tensor(phase), torch.tensor(0.03), bayer
        )
    defined = (defined[..., 0] if sensor == "grey" else defined).numpy() / scale
    return psnr(decoder.decode(frames, phase, bayer, leak=0.03).views() / scale, defined.clip(0, 1))


@pytest.mark.parametrize("name", shipped_names())
def test_the_kernels_compute_the_definition(name):
    model = shipped_model(name)
    for sensor in SENSORS if name.endswith("live") else SENSORS[:3]:
        for phase in model.card.recipe.phases:
            assert agreement(model, sensor, phase) > EQUAL_DB, (sensor, phase)


@pytest.mark.parametrize(("sensor", "scale"), [("grey", 1), ("GRBG", 1), ("RGGB", 3.5)])
def test_they_agree_on_a_model_that_holds_only_the_colour_solver(sensor, scale):
    """As those of format 2 do."""
    shipped = shipped_model("static-live")
    model = ModelFile(shipped.card.model_copy(update={"passes": {"colour": 0}}), shipped.graph)
    assert agreement(model, sensor, scale=scale) > EQUAL_DB


@pytest.mark.parametrize("sensor", ["colour", "RGGB"])
def test_they_also_agree_on_deep_dim_and_over_range_frames(sensor):
    model = shipped_model("static")
    assert agreement(model, sensor, views=plane_views(texture(70, 70, grain=3), 7)) > EQUAL_DB - 4
    assert agreement(model, sensor, scale=3.5) > EQUAL_DB
    assert agreement(model, sensor, scale=0.15) > EQUAL_DB - 4


def test_a_plain_graph_runs_in_bare_onnx_runtime_at_any_size(tmp_path):
    out = tmp_path / "plain.onnx"
    result = CliRunner().invoke(
        app,
        ["models", "export", "dynamic-live", "--out", str(out), "--bayer", "gbrg"],
        catch_exceptions=False,
    )
    assert result.exit_code == 0, result.output
    session, decoder = (
        onnxruntime.InferenceSession(out, providers=[CPU]),
        lfrig.Decoder(shipped_model("dynamic-live"), "float32"),
    )
    assert [item.name for item in session.get_inputs()] == ["frames"]
    for size, phase in (((45, 59), 0), ((64, 32), 1), ((45, 59), 1)):
        frames, bayer = frames_for(decoder, "GBRG", phase, layered_views(*size))
        (views,) = session.run(
            ["views"], {"frames": frames} | ({"phase": np.array(1, np.int64)} if phase else {})
        )
        assert views.dtype == np.float32 and views.shape == (5, 5, *size, 3)
        assert psnr(views, decoder.decode(frames, phase, bayer).views().clip(0, 1)) > EQUAL_DB
    again = lfrig.Decoder(import_plain_graph(out, "again", None, None))
    assert np.array_equal(again.patterns, decoder.patterns)
    assert np.allclose(again.decode(frames, phase, bayer).views(), views, atol=1e-5)


def test_the_gpus_graphs_draw_what_the_processor_does_and_are_used_only_if_they_agree(monkeypatch):
    model = shipped_model("static-live")
    decoder, reference = lfrig.Decoder(model, "float32"), Pipeline(model, "int8")
    frames, _ = frames_for(decoder, "colour")
    graphs = accelerated.traced_graphs(model, CPU, (True, None))
    monkeypatch.setattr(accelerated, "traced_graphs", lambda *_: graphs)
    request = list(frames), 0, None, 0.02, (5, 5, 45, 59, 3)
    field, expected = (
        accelerated.Accelerated(model, CPU, reference).decode(*request),
        decoder.decode(frames, leak=0.02),
    )
    for look in (
        lambda f: f.views(),
        lambda f: f.view(0.5, 3.2),
        lambda f: f.epi(x=7),
        lambda f: f.views(np.uint8) / 255,
    ):
        assert psnr(look(field), look(expected).clip(0, 1)) > EQUAL_DB

    monkeypatch.setattr(graphs, "draw", lambda *request, real=graphs.draw: real(*request) * 1.1)
    assert accelerated.Accelerated(model, CPU, reference).decode(*request) is None
