"""lfrig's own kernels for 8-bit networks, held to ONNX Runtime and to plain arithmetic."""

import numpy as np
import onnx
import pytest
from helpers import encode, layered_views, mosaic
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import lfrig
from lfrig.core.parallel import lean_kernel
from lfrig.models import graphs
from lfrig.models.card import ModelFile
from lfrig.models.catalog import shipped_model, shipped_names
from lfrig.models.kernels.network import running, session
from lfrig.models.kernels.network.running import ByteNetwork
from lfrig.models.kernels.network.weights import UnusualNetworkError
from lfrig.models.kernels.vector_code import INDEX, Code, vector_of
from lfrig.models.kernels.vectors import operation


def decoder_with(monkeypatch, model, own_kernels):
    monkeypatch.setattr(session, "prefers_own_kernels", lambda: own_kernels)
    return lfrig.Decoder(model, "int8")


def one_layer(kernel, bias, **settings):
    side = kernel.shape[-1]
    settings = {"pads": [(side - 1) // 2] * 4, "strides": [1, 1]} | settings
    node = helper.make_node("Conv", ["net.input", "net.weight", "net.bias"], ["net.output"], **settings)
    weights = [numpy_helper.from_array(kernel, "net.weight"), numpy_helper.from_array(bias, "net.bias")]
    return graphs.stage_graph("net", [node], weights)


@pytest.mark.parametrize("name", ["static", "dynamic-live"])
def test_views_are_as_close_to_float32_as_onnx_runtimes_are(name, monkeypatch):
    model = shipped_model(name)
    frames = mosaic(encode(layered_views(96, 128), model.card.sequence_patterns, 0.005), "RGGB")
    exact = lfrig.Decoder(model, "float32").decode(frames, bayer="RGGB").views()
    own, theirs = (
        np.std(decoder_with(monkeypatch, model, flag).decode(frames, bayer="RGGB").views() - exact)
        for flag in (True, False)
    )
    assert 0 < own < 1.1 * theirs and own != theirs


def test_every_shipped_network_is_a_usual_one(monkeypatch):
    monkeypatch.setattr(session, "prefers_own_kernels", lambda: True)
    for model in map(shipped_model, shipped_names()):
        for stage, limits in model.card.plane_limits.items():
            opened = session.StageSession(model, stage, "int8", range(len(limits)))
            assert isinstance(opened._network, ByteNetwork), (model.card.name, stage)


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([4, 20, 48]),
    st.sampled_from([16, 28, 48]),
    st.sampled_from([1, 3]),
    st.sampled_from([(-3.0, 3.0), (0.0, 6.0), (-5.0, 1.0)]),
)
def test_no_input_overflows_a_sum(seed, inputs, outputs, side, span):
    rng = np.random.default_rng(seed)
    kernel = rng.choice([-1, 1, 1], (outputs, inputs, side, side)) * rng.uniform(0.5, 1, (inputs, side, side))
    kernel[:, rng.random((inputs, side, side)) < 0.2] = 0
    kernel, bias = (
        (kernel / kernel[0].size).astype(np.float32),
        rng.normal(0, 0.3, outputs).astype(np.float32),
    )
    network = ByteNetwork(one_layer(kernel, bias), "net", {"net.input": span, "net.output": (-4.0, 4.0)})
    # Side by side, the patches that drive each output highest, and then lowest.
    worst = np.hstack([*(kernel > 0).transpose(0, 2, 3, 1), *(kernel < 0).transpose(0, 2, 3, 1)])
    levels = np.ascontiguousarray(worst * np.uint8(255))
    (step, zero), (output_step, output_zero) = graphs.step_and_zero(span), graphs.step_and_zero((-4.0, 4.0))
    values = np.pad((levels - float(zero)) * step, [(side // 2,) * 2, (side // 2,) * 2, (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(values, (side, side), (0, 1))
    exact = (np.einsum("yxcij,ocij->yxo", patches, kernel) + bias) / output_step + output_zero
    assert np.abs(network(levels, outputs) - exact.clip(0, 255)).max() < 3


@pytest.mark.parametrize("stage", ["coarse.live", "mosaic.refiner"])
def test_bands_join_exactly_whatever_the_number_of_cores(stage, monkeypatch):
    model = shipped_model("static")
    network = ByteNetwork(model.graph, stage, model.card.ranges)
    given_channels, channels = network._layers.channels[[0, -1]]
    inputs = np.random.default_rng(0).integers(100, 156, (118, 10, given_channels), np.uint8)
    monkeypatch.setattr(running, "CORES", 1)
    whole = network(inputs, channels).copy()
    assert whole.std() > 1

    def each_apart(work, rows, row_px):
        for row in reversed(range(rows)):
            work(row, row + 1)

    monkeypatch.setattr(running, "over_rows", each_apart)
    for cores in (2, 3, 16):
        monkeypatch.setattr(running, "CORES", cores)
        assert np.array_equal(network(inputs, channels), whole)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [((16, 6, 1, 1), {}), ((8, 4, 1, 1), {}), ((16, 4, 5, 5), {}), ((16, 4, 3, 3), {"dilations": [2, 2]})],
)
def test_layers_that_the_kernels_do_not_know_are_refused(shape, settings):
    graph = one_layer(np.full(shape, 0.01, np.float32), np.zeros(shape[0], np.float32), **settings)
    with pytest.raises(UnusualNetworkError):
        ByteNetwork(graph, "net", {"net.input": (-1, 1), "net.output": (-1, 1)})


def test_onnx_runtime_takes_over_an_unusual_network(monkeypatch):
    model, graph = shipped_model("static-live"), onnx.GraphProto()
    graph.CopyFrom(model.graph)
    for node in graph.node:
        if node.op_type == "Conv":
            node.attribute.append(helper.make_attribute("dilations", [1, 1]))
    frames = mosaic(encode(layered_views(32, 32), model.card.sequence_patterns, 0.005), "RGGB")
    usual = decoder_with(monkeypatch, model, False).decode(frames, bayer="RGGB").views()
    unusual = decoder_with(monkeypatch, ModelFile(model.card, graph), True).decode(frames, bayer="RGGB")
    assert np.array_equal(unusual.views(), usual)


@operation
def store_pair_products(code, first, second, out):
    """Row 0 with this processor's instructions, and row 1 with those that any has."""
    lanes = 32 // first.dtype.itemsize
    vectors = [code.read(each.start, vector_of(each.element, lanes)) for each in (first, second)]
    for row, writer in enumerate([code, Code(code.builder, has_avx2=False)]):
        code.write(code.address(out, (INDEX(row), INDEX(0))), writer.pair_products(*vectors))


@lean_kernel
def multiply_pairs(first, second, out):
    store_pair_products(first, second, out)


@pytest.mark.parametrize(("given_type", "weight_type", "wide"), [("u1", "i1", "i2"), ("i2", "i2", "i4")])
def test_every_processor_multiplies_pairs_alike(given_type, weight_type, wide):
    rng, limits, lanes = np.random.default_rng(0), np.iinfo(given_type), 32 // np.dtype(given_type).itemsize
    first = rng.integers(limits.min, limits.max, lanes, given_type, endpoint=True)
    second, out = rng.integers(-63, 64, lanes, weight_type), np.empty((2, lanes // 2), wide)
    multiply_pairs(first, second, out)
    assert (out == (first.astype(int) * second).reshape(-1, 2).sum(1)).all()


def test_rounding_keeps_the_sum_of_each_inputs_taps():
    kernel = np.random.default_rng(0).uniform(-63, 63, (16, 8, 3, 3))
    rounded = graphs.rounded_kernel(kernel)
    assert np.array_equal(rounded, np.rint(rounded)) and np.abs(rounded - kernel).max() < 1
    assert np.abs((rounded - kernel).sum((2, 3))).max() <= 0.5
