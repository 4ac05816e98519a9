"""Pictures from other software: set right, refused, or decoded with a finding; and good ones left alone."""

import cv2
import numpy as np
import pytest
from helpers import RIGHT_DB, encode, layered_views, matched_psnr, plane_views, psnr, texture

import lfrig
from lfrig.lightfield.colour import to_srgb
from lfrig.storage.foreign import open_coded_pictures

# With shadows, as real scenes have. A pedestal shows only against them.
VIEWS = layered_views(128, 128) * np.clip(np.linspace(-0.3, 2, 128, dtype=np.float32), 0.03, 1)[:, None]
STILL, VIDEO = "static-live", "dynamic-live"


def shares(views=VIEWS, model=STILL, noise=0.002):
    """Of a sensor's range."""
    patterns = lfrig.load_decoder(model).patterns
    return encode(views, patterns, noise) / patterns.mean(axis=(1, 2)).max()


def words(frames, white=65535):
    return np.rint(np.clip(frames, 0, 1) * white).astype(np.uint8 if white == 255 else np.uint16)


def mosaics(frames):
    mosaic = frames[..., 1].copy()
    mosaic[:, ::2, ::2], mosaic[:, 1::2, 1::2] = frames[:, ::2, ::2, 0], frames[:, 1::2, 1::2, 2]
    return mosaic


@pytest.fixture
def decode(tmp_path):
    def call(frames, model=STILL, suffix=".png", index=1, **options):
        paths = [tmp_path / f"frame{number}{suffix}" for number in range(len(frames))]
        for path, frame in zip(paths, frames, strict=True):
            if suffix == ".npy":
                np.save(path, frame)
            else:
                best = [cv2.IMWRITE_JPEG_QUALITY, 100] if suffix == ".jpg" else []
                cv2.imwrite(str(path), frame[..., ::-1] if frame.ndim == 3 else frame, best)
        return open_coded_pictures(paths, lfrig.load_decoder(model), **options).light_field(index)

    return call


def kinds(field):
    return [finding.kind for finding in field.findings]


def is_right(field, views=VIEWS):
    decoded = field.views()
    return decoded.mean() == pytest.approx(views.mean(), rel=0.02) and psnr(decoded, views) > RIGHT_DB


def deep(disparity):
    """Each view is blurred over its region's area."""
    return plane_views(cv2.blur(texture(192, 192, grain=3), (round(abs(disparity)) | 1,) * 2), disparity)


def lamps():
    picture = np.zeros((128, 128, 3), np.float32)
    picture[30:36, 40:46], picture[90:94, 70:74, 0] = 1, 0.8
    return plane_views(picture, 2)


GOOD = {
    "plain": lambda: VIEWS,
    "dim": lambda: VIEWS / 5,
    "red": lambda: VIEWS * np.float32([1, 0.01, 0.01]),
    "blue": lambda: VIEWS * np.float32([0.01, 0.01, 1]),
    "blank": lambda: np.full_like(VIEWS, 0.5),
    "in focus": lambda: plane_views(VIEWS[2, 2], 0),
    "lamps": lamps,
    "white just fills the range": lambda: np.minimum(VIEWS * 2, 1),
    "deep": lambda: deep(-lfrig.load_decoder(STILL).recipe.disparity_px),
}


@pytest.mark.parametrize("case", GOOD)
@pytest.mark.parametrize("model", [STILL, VIDEO])
def test_good_frames_have_no_findings(decode, case, model):
    assert decode(words(mosaics(shares(GOOD[case](), model))), model, bayer="RGGB").findings == ()


def test_half_saturated_frames_are_decoded_with_a_finding(decode):
    frames = shares()
    assert kinds(decode(words(frames / np.median(frames)))) == ["saturation"]
    assert kinds(decode(words(np.minimum(frames, 0.5)))) == ["saturation"]  # a sensor that clips early


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (7, 9), (50, 3000), (70, 66)])
@pytest.mark.parametrize("model", [STILL, VIDEO])
def test_frames_of_any_shape_can_be_inspected(decode, shape, model):
    views = np.broadcast_to(texture(70, 3000)[: shape[0], : shape[1], 1], (5, 5, *shape))
    assert decode(words(shares(views, model, noise=0)), model, bayer="none").findings == ()


def test_the_decoder_gets_mosaics(decode, monkeypatch):
    decoder, given = lfrig.load_decoder(STILL), []
    real = decoder.decode
    monkeypatch.setattr(
        decoder, "decode", lambda *args, **options: given.append(args) or real(*args, **options)
    )
    decode(words(mosaics(shares())), bayer="RGGB")
    ((frames, _, bayer),) = given
    assert np.shape(frames) == (2, 128, 128) and bayer == "RGGB"


A, B = shares()
BLACK = np.random.default_rng(0).normal(0.01, 0.002, A.shape)
IMPOSSIBLE = {
    "black, A": (lambda: [BLACK, A], STILL, "frame0.png is black"),
    "A, black on a pedestal": (lambda: [A + 0.2, BLACK + 0.2], STILL, "frame1.png is black"),
    "black, A, B": (lambda: [BLACK, A, B], VIDEO, "frame0.png is black"),
    "all black": (lambda: [BLACK / 20] * 2, STILL, "are black"),
    "A twice": (lambda: [A, A], STILL, "same pattern"),
    "A, B, B": (lambda: [A, B, B], VIDEO, "do not alternate"),
    "two scenes": (lambda: [A, B[::-1, ::-1]], STILL, "one scene"),
    "static-4's": (lambda: shares(model="static-4")[:2], STILL, "patterns of static-4"),
    "rotated's": (lambda: shares(model="rotated"), STILL, "patterns of rotated"),
    "rotated's, as video": (lambda: shares(model="rotated")[[0, 1, 0]], VIDEO, "patterns of rotated"),
    "a turned panel": (lambda: shares(np.rot90(VIEWS)), STILL, "turned or mirrored"),
}


@pytest.mark.parametrize("case", IMPOSSIBLE)
def test_frames_that_fit_no_scene_are_refused(decode, case):
    frames, model, cause = IMPOSSIBLE[case]
    with pytest.raises(lfrig.LfrigError, match=cause):
        decode(words(frames()), model, bits=16)


MENDABLE = {
    "A at half": (lambda: words([A / 2, B]), ["gain"]),
    "B at 96%": (lambda: words([A, B * 0.96]), ["gain"]),
    "B as dim as if it were A": (lambda: words([A, B * 0.837]), ["gain"]),
    "B, A": (lambda: words([B, A]), ["order"]),
    "B at half, A": (lambda: words([B / 2, A]), ["order", "gain"]),
    "a pedestal": (lambda: words([A * 0.95 + 0.05, B * 0.95 + 0.05]), ["pedestal"]),
    "a pedestal, and A at half": (lambda: words([A * 0.49 + 0.02, B * 0.98 + 0.02]), ["pedestal", "gain"]),
    "sRGB": (lambda: words(to_srgb(shares(noise=0)), 255), ["gamma"]),
}


@pytest.mark.parametrize("case", MENDABLE)
def test_what_the_frames_settle_is_set_right(decode, case):
    frames, expected = MENDABLE[case]
    field = decode(frames())
    assert kinds(field) == expected and {finding.severity for finding in field.findings} == {"corrected"}
    assert is_right(field)


@pytest.mark.parametrize(
    ("model", "order"), [("rotated", [0, 1]), ("rotated", [1, 0]), ("static-4", [3, 1, 2, 0])]
)
def test_equally_bright_patterns_are_put_in_order(decode, model, order):
    field = decode(words(shares(model=model)[order]), model)
    assert kinds(field) == (["order"] if order != sorted(order) else []) and is_right(field)


SHADE = np.where(np.arange(128)[:, None, None] > 100, 0.5, 1)
SPOILED = {
    "disparity": lambda: shares(deep(4 / 3 * lfrig.load_decoder(STILL).recipe.disparity_px)),
    "noise": lambda: shares(VIEWS / 2 + 0.2, noise=0.05),
    "exposure": lambda: shares(VIEWS / 80, noise=0.0005),
    "change": lambda: [A, B * SHADE],
}


@pytest.mark.parametrize("kind", SPOILED)
def test_a_spoiled_scene_is_decoded_with_a_finding(decode, kind):
    assert kinds(decode(words(SPOILED[kind]()), bits=16)) == [kind]


def test_floats_in_another_scale_are_named(decode):
    scaled = encode(VIEWS, lfrig.load_decoder(STILL).patterns)
    field = decode(scaled, suffix=".npy")
    assert kinds(field) == [] and is_right(field)
    assert kinds(decode(scaled * 3, suffix=".npy")) == ["scale"]
    assert kinds(decode(scaled / 100, suffix=".npy")) == ["exposure"]
    counts = np.float32(words([A, B], 4095))
    with pytest.raises(lfrig.LfrigError, match=r"floats.*--bits"):
        decode(counts, suffix=".npy")
    assert is_right(decode(counts, suffix=".npy", bits=12))
    with pytest.raises(lfrig.LfrigError, match=r"frame0\.npy.*not finite"):
        decode(np.where(counts > 3000, np.nan, counts), suffix=".npy")


@pytest.mark.parametrize("white", [1023, 4095, 16383])
def test_a_pgm_is_as_bright_as_its_header_says(tmp_path, white):
    for name, frame in zip("ab", words([A, B], white)[..., 1], strict=True):
        (tmp_path / f"{name}.pgm").write_bytes(b"P5\n128 128\n%d\n" % white + frame.astype(">u2").tobytes())
    field = open_coded_pictures([tmp_path], lfrig.load_decoder(STILL)).light_field(0)
    assert kinds(field) == [] and is_right(field, VIEWS[..., 1])


@pytest.mark.parametrize(("curve", "expected"), [(to_srgb, []), (np.asarray, ["gamma"])])
def test_a_jpeg_is_srgb_unless_its_frames_are_linear(decode, curve, expected):
    field = decode(words(curve(shares(noise=0)[..., 1]), 255), suffix=".jpg")
    assert kinds(field) == expected and is_right(field, VIEWS[..., 1])


def test_a_mosaic_with_its_greens_elsewhere_is_refused(decode):
    frames = words(mosaics(shares(VIEWS * np.float32([0.9, 0.7, 0.3]))))
    with pytest.raises(lfrig.LfrigError, match="RGGB or BGGR"):
        decode(frames, bayer="GRBG")


@pytest.mark.parametrize("shell", [False, True])
def test_video_is_read_in_the_typed_order_or_by_number_from_a_shell(tmp_path, shell):
    names = [f"f{number}.png" for number in range(8, 13)] if shell else [f"{name}.png" for name in "zyxwv"]
    for name, frame in zip(names, words([B, A, B, A, B]), strict=True):
        cv2.imwrite(str(tmp_path / name), frame[..., ::-1])
    paths = [tmp_path / name for name in (sorted(names) if shell else names)]
    source = open_coded_pictures(paths, lfrig.load_decoder(VIDEO))
    assert [path.name for path in source.inputs] == names
    for field in map(source.light_field, source.frames):
        assert kinds(field) == [] and matched_psnr(field.views(), VIEWS) > RIGHT_DB


def test_a_size_past_the_limit_is_refused_from_the_header(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.pgm").write_bytes(b"P5\n12000 12000\n255\n")
    with pytest.raises(lfrig.LfrigError, match="70 megapixels"):
        open_coded_pictures([tmp_path], lfrig.load_decoder(STILL))
