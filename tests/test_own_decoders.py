"""Plain graphs that users bring."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from helpers import encode, layered_views, mosaic, psnr, save_views
from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app
from lfrig.models.importing import import_plain_graph

PATTERNS = np.stack([np.eye(3) * 0.8 + 0.2, np.tri(3)]).astype(np.float32)
# Every view is the last frame over its pattern's mean.
EVERY_VIEW = """
    last = Constant<value = int64 {-1}>()
    frame = Gather(pictures, last)
    gain = Constant<value = float {1.5}>()
    view = Mul(frame, gain)
    grid = Constant<value = int64[5] {3, 3, 1, 1, 3}>()
    views = Expand(view, grid)
"""
AS_GIVEN = "pictures = Identity(frames)"
AS_GREY = "axis = Constant<value = int64[1] {3}>() pictures = Unsqueeze(frames, axis)"
WHOLE_CELLS = """
    first = Transpose<perm = [0, 3, 1, 2]>(frames)
    cells = SpaceToDepth<blocksize = 4>(first)
    again = DepthToSpace<blocksize = 4>(cells)
    pictures = Transpose<perm = [0, 2, 3, 1]>(again)
"""


@pytest.fixture
def imported(tmp_path):
    def make(inputs="float[2,h,w,3] frames", start=AS_GIVEN, patterns=PATTERNS, bayer=None, change=("", "")):
        text = f"g ({inputs}) => (float[a,b,h,w,3] views) {{ {start} {EVERY_VIEW} }}".replace(*change)
        graph = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {text}')
        onnx.save(graph, tmp_path / "plain.onnx")
        np.save(tmp_path / "patterns.npy", patterns)
        model = import_plain_graph(tmp_path / "plain.onnx", "mine", str(tmp_path / "patterns.npy"), bayer)
        model.write(tmp_path / "mine.onnx")
        return lfrig.load_decoder(tmp_path / "mine.onnx")

    return make


def test_the_manuals_network_is_scored_captured_with_and_stored_in_its_files(tmp_path, monkeypatch, rig):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    save_views(tmp_path / "train", np.uint8(layered_views(32, 32) * 255))
    save_views(tmp_path / "test", np.uint8(layered_views(48, 56) * 255))
    page = (Path(__file__).parent.parent / "docs" / "own-decoders.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    commands = re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines()
    results = [CliRunner().invoke(app, command.split()[1:], catch_exceptions=False) for command in commands]
    mine, static = (float(re.search(r"mean\s+([\d.]+)", result.stdout)[1]) for result in results[1:])
    assert 20 < mine < static

    rig.capture("mine.onnx").save("still.h5")
    rig.record("take.h5", frames=4, model="mine.onnx")
    Path("mine.onnx").unlink()
    for name, frame in (("still.h5", 0), ("take.h5", 1)):
        with lfrig.open_recording(name) as stored:
            field = stored.light_field(frame)
        assert field.provenance["decoder"].startswith("mine ")
        assert psnr(field.views(), layered_views(96, 128)) > 20


@pytest.mark.parametrize("start", [AS_GIVEN, WHOLE_CELLS])
def test_a_colour_graph_takes_any_camera_and_size(imported, start):
    decoder = imported(start=start)
    truth = np.broadcast_to(layered_views(37, 51)[2, 2], (3, 3, 37, 51, 3))
    frames = encode(truth, PATTERNS)
    assert np.array_equal(decoder.patterns, PATTERNS)
    assert np.allclose(decoder.decode(frames).views(), truth, atol=1e-5)
    assert np.allclose(
        decoder.decode(frames + 0.05 * frames.mean(0), leak=0.05 / 1.05).views(), truth, atol=1e-5
    )
    assert np.allclose(decoder.decode(frames[..., 1]).views(), truth[..., 1], atol=1e-5)
    assert psnr(decoder.decode(mosaic(frames, "GRBG"), bayer="GRBG").views(), truth) > 30


@pytest.mark.parametrize("bayer", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_mosaic_graph_gets_its_own_layout_from_any(imported, bayer):
    first_pixel = """
        zero = Constant<value = int64[2] {0, 0}>()  one = Constant<value = int64[2] {1, 1}>()
        axes = Constant<value = int64[2] {1, 2}>()  corner = Slice(frames, zero, one, axes)
        size = Shape(frames)  flat = Expand(corner, size)
    """ + AS_GREY.replace("(frames", "(flat")
    decoder = imported("float[2,h,w] frames", first_pixel, bayer="bggr")
    frames = encode(np.broadcast_to([0.2, 0.4, 0.6], (3, 3, 9, 12, 3)), PATTERNS)
    for views in (decoder.decode(mosaic(frames, bayer), bayer=bayer).views(), decoder.decode(frames).views()):
        assert views.shape == (3, 3, 9, 12, 3) and np.allclose(views, 0.6)


def test_a_grey_graph_decodes_each_colour(imported):
    truth = np.broadcast_to(layered_views(20, 24)[2, 2], (3, 3, 20, 24, 3))
    decoder = imported("float[2,h,w] frames", AS_GREY, bayer="none")
    assert np.allclose(decoder.decode(encode(truth, PATTERNS)).views(), truth, atol=1e-5)


def test_three_frames_of_two_patterns_are_dynamic(imported):
    with_phase = "turn = Cast<to = 1>(phase)  pictures = Add(frames, turn)"
    decoder = imported("float[3,h,w,3] frames, int32[1] phase", with_phase, PATTERNS[[0, 1, 0]])
    assert decoder.decode(np.zeros((3, 4, 4, 3)), phase=1).views().min() == 1.5
    decoder = imported("float[3,h,w,3] frames")
    assert np.array_equal(decoder.patterns, PATTERNS[[0, 1, 0]])
    with pytest.raises(lfrig.LfrigError, match="no phase 1"):
        decoder.decode(np.zeros((3, 4, 4, 3)), phase=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"change": ("frames", "x")}, "no input `frames`. Its inputs are: `x`"),
        ({"change": ("views", "y")}, "no output `views`. Its outputs are: `y`"),
        ({"inputs": "float[2,h,w,3] frames, float sigma"}, "needs an input `sigma`"),
        ({"inputs": "double[2,h,w,3] frames"}, "`frames` is double"),
        ({"inputs": "float[1,2,3,h,w] frames"}, r"`frames` is \(1, 2, 3, any, any\)"),
        ({"inputs": "float[2,64,48,3] frames"}, "`frames` has a fixed size, 48×64"),
        ({"inputs": "float[4,h,w,3] frames"}, "`frames` holds 4 frames, and there are 2 patterns"),
        ({"inputs": "float[1,h,w,3] frames, int64 phase", "patterns": PATTERNS[:1]}, "`phase` swaps two"),
        ({"patterns": np.ones((2, 5, 5))}, r"`views` of \(3, 3, .* With 5×5 patterns"),
        ({"patterns": np.ones((2, 12, 12))}, "2 to 9 regions a side"),
        ({"patterns": np.ones((4, 2, 4))}, "square patterns"),
        ({"change": ("{1.5}", "{inf}")}, "`views` with NaN or infinite"),
        ({"change": ("Mul", "Unheard")}, "does not load .*Unheard"),
        ({"bayer": "RGGB"}, "Leave out --bayer"),
    ],
)
def test_a_graph_that_breaks_the_contract_is_refused_by_name(imported, options, cause):
    with pytest.raises(lfrig.LfrigError, match=cause):
        imported(**options)


def test_weights_in_a_second_file_are_taken_in(imported, tmp_path):
    imported()
    graph, plain = onnx.load(tmp_path / "plain.onnx"), tmp_path / "split.onnx"
    graph.graph.node.remove(next(node for node in graph.graph.node if node.output == ["gain"]))
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.full(3, 2, np.float32), "gain"))
    onnx.save(graph, plain, save_as_external_data=True, location="split.data", size_threshold=0)
    import_plain_graph(plain, "whole", str(tmp_path / "patterns.npy"), None).write(tmp_path / "whole.onnx")
    (tmp_path / "split.data").unlink()
    assert lfrig.load_decoder(tmp_path / "whole.onnx").decode(np.ones((2, 4, 4, 3))).views().min() == 2
    with pytest.raises(lfrig.LfrigError, match="second file"):
        import_plain_graph(plain, "whole", "static", None)
