"""The training of the depth networks."""

import numpy as np
import pytest
import torch

import lfrig
from lfrig.core import inference
from lfrig.models.training import depth
from lfrig.models.training.depth_examples import clues_of_import
from lfrig.models.training.depth_network import DepthNetwork
from lfrig.models.training.depth_scenes import random_scene


def run(path, planes):
    return inference.open_session(path.read_bytes(), inference.CPU, 1).run(None, {"planes": planes})


@pytest.mark.parametrize("subtle", [False, True])
def test_a_scene_shows_the_disparity_that_it_claims(subtle):
    views, truth = random_scene(np.random.default_rng(1), 96, subtle)
    field = lfrig.ArrayField(views)
    sure = field.confidence() > 0.9  # a plain surface shows nothing
    assert np.ptp(truth[sure]) > 1
    assert np.median(np.abs(field.disparity() - truth)[sure]) < 0.1


def test_training_lessens_the_error_and_the_saved_network_is_the_trained_one(tmp_path):
    rng = np.random.default_rng(1)
    views, truth = random_scene(rng, 64)
    example = depth.make_example(rng, clues_of_import(rng, views), truth)
    torch.manual_seed(0)
    network = DepthNetwork("views")
    depth.train(rng, network, [example], steps=30)
    network.save(tmp_path / "views.onnx")

    planes, needed, unit_px = example.planes.permute(2, 0, 1)[None].float().split([network.planes, 1, 1], 1)
    change, confidence = run(tmp_path / "views.onnx", planes.contiguous().numpy())
    assert np.mean((change * unit_px.numpy() - needed.numpy()) ** 2) < 0.9 * needed.square().mean()
    assert confidence == pytest.approx(network(planes)[1].detach().numpy(), abs=1e-4)


def test_both_networks_learn_from_one_folder_of_examples(tmp_path):
    stamps = []
    for source in ("frames", "views"):
        network = depth.train_network(source, tmp_path / "examples", scenes=1, steps=1, scene_px=64)
        network.save(tmp_path / "network.onnx")
        change, _ = run(tmp_path / "network.onnx", np.zeros((1, network.planes, 16, 24), np.float32))
        assert change.shape == (1, 1, 16, 24) and np.isfinite(change).all()
        stamps.append({path: path.stat().st_mtime_ns for path in (tmp_path / "examples").iterdir()})
    assert len(stamps[0]) == 2 and stamps[0] == stamps[1]
