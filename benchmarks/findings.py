"""Inspection's false alarms and misses: `python benchmarks/findings.py SCENE...`.

Each scene, whole and as a corner of 128 px, is photographed by a noisy RGGB sensor for each family of
patterns, saved as pictures, and opened as `lfrig decode` would. Nothing is decoded.
"""

import functools
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

import lfrig
from lfrig.calibration.correction import Corrector
from lfrig.lightfield.colour import to_linear
from lfrig.lightfield.grid import view_offsets
from lfrig.models.card import Card
from lfrig.models.catalog import shipped_model
from lfrig.storage.foreign import open_coded_pictures
from lfrig.storage.inspection import inspect
from lfrig.storage.shots import Shot

FULL_WELL_E, READ_NOISE_E, OFFSET, FULL = 10_000, 6, 1024, 65520
MODELS = {5: ("static", "rotated", "static-4", "dynamic"), 8: ("static-8x8", "dynamic-8x8")}
OTHER_PATTERNS = {"static": "static-4", "dynamic": "rotated", "rotated": "static"}
DISPARITY_PX, MOTION_PX = 12, 8
RNG = np.random.default_rng(0)


@functools.cache
def card_of(name: str) -> Card:
    """With the limits that the figures are stated for, whichever weights are installed."""
    card = shipped_model(name).card
    limits = {"disparity_px": DISPARITY_PX, "motion_px": MOTION_PX if name.startswith("dynamic") else 0}
    return card.model_copy(update={"recipes": [card.recipe.model_copy(update=limits)]})


def without_network(name: str) -> SimpleNamespace:
    """A decoder that spares the time of decoding."""
    card = card_of(name)

    def decode(frames, phase, bayer, leak):
        return lfrig.ArrayField(np.zeros((1, 1, 1, 1)))

    return SimpleNamespace(
        card=card, recipe=card.recipe, name=name, patterns=card.sequence_patterns, decode=decode
    )


def through(light: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    return np.tensordot(patterns, light, 2) / patterns.sum(axis=(1, 2)).max()


def plane(picture: np.ndarray, disparity: float, grid: int) -> np.ndarray:
    """Views of a flat picture, each blurred over its region's area."""
    blurred = cv2.blur(picture, (int(abs(disparity)) | 1,) * 2)
    return np.array(
        [shifted(blurred, *(-disparity * offset[::-1])) for offset in view_offsets(grid)]
    ).reshape(grid, grid, *picture.shape)


def lamps(shape: tuple[int, ...]) -> np.ndarray:
    picture = np.zeros(shape, np.float32)
    for x, y in RNG.integers(shape[1::-1], size=(5, 2)).tolist():
        cv2.circle(picture, (x, y), int(RNG.integers(2, 7)), RNG.uniform(0.3, 1, 3).tolist(), -1)
    return picture


def shifted(picture: np.ndarray, x: float, y: float) -> np.ndarray:
    matrix = np.float32([[1, 0, x], [0, 1, y]])
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def panned(frames: np.ndarray, speed: tuple[int, int]) -> np.ndarray:
    return np.array([shifted(frame, speed[0] * t, speed[1] * t) for t, frame in enumerate(frames, -1)])


def counts(frames: np.ndarray, offset: int) -> np.ndarray:
    mosaic = frames[..., 1].clip(0)
    mosaic[:, ::2, ::2], mosaic[:, 1::2, 1::2] = frames[:, ::2, ::2, 0], frames[:, 1::2, 1::2, 2]
    spread = np.sqrt(mosaic.clip(0) * FULL_WELL_E + READ_NOISE_E**2) / FULL_WELL_E
    noisy = (mosaic + spread * RNG.standard_normal(mosaic.shape, np.float32)) * (FULL - offset) + offset
    return np.uint16(16 * np.rint(noisy / 16).clip(0, FULL // 16))


def made_from(light: np.ndarray) -> dict[str, np.ndarray]:
    """Flat scenes, of its central view and of lamps."""
    grid, picture = len(light), light[2, 2]
    planes = {f"plane at ±{d} px": plane(picture, d * RNG.choice([-1, 1]), grid) for d in (6, DISPARITY_PX)}
    planes["a few lamps"] = plane(lamps(picture.shape), RNG.uniform(-3, 3), grid)
    return planes | {"too deep": plane(picture, DISPARITY_PX * 4 / 3, grid)}


def good_cases(
    light: np.ndarray, planes: dict[str, np.ndarray], name: str
) -> Iterator[tuple[str, np.ndarray]]:
    patterns = shipped_model(name).card.sequence_patterns
    frames, shares = through(light, patterns), through(np.ones_like(light[..., :1, :1, :]), patterns)
    cases = {
        "as it is": frames,
        "dim (a tenth)": frames / 10,
        "red": frames * np.float32([1, 0.01, 0.01]),
        "blue": frames * np.float32([0.01, 0.01, 1]),
        "flat: in focus": shares * light[2, 2],
        "flat: blank": shares * np.full_like(light[2, 2], 0.5),
        "half saturated": frames / max(np.median(frames), 0.02),
        **{label: through(views, patterns) for label, views in planes.items() if label != "too deep"},
    }
    for label, each in cases.items():
        yield label, panned(each, (2, -1)) if name.startswith("dynamic") else each
    if name.startswith("dynamic"):
        yield f"moving by {MOTION_PX} px", panned(frames, (MOTION_PX, -3))


def bad_cases(
    light: np.ndarray, planes: dict[str, np.ndarray], name: str
) -> Iterator[tuple[str, np.ndarray]]:
    card = card_of(name)
    patterns, video = card.sequence_patterns, name.startswith("dynamic")
    frames = through(light, patterns)

    def second_times(factor: float | np.ndarray) -> np.ndarray:
        return np.array(
            [frame * (factor if index == 1 else 1) for index, frame in enumerate(frames)], np.float32
        )

    yield "black among them", second_times(0)
    yield "B at half", second_times(0.5)
    yield "B at 95%", second_times(0.95)
    yield (
        "half of B in shade",
        second_times(np.where(np.arange(frames.shape[2]) < frames.shape[2] / 2, 0.6, 1)[:, None]),
    )
    yield "A twice", frames[[0, 0, *range(2, len(frames))]]
    yield "B of another scene", np.array([frames[0], frames[1, ::-1, ::-1], *frames[2:]])
    yield "panel turned", through(light, np.rot90(patterns, axes=(1, 2)))
    yield "underexposed (1%)", frames / 100
    if name in OTHER_PATTERNS:
        others = shipped_model(OTHER_PATTERNS[name]).card.distinct_patterns
        yield "other patterns", through(light, others[list(card.recipe.sequence)])
    yield "too deep", through(planes["too deep"], patterns)
    if video:
        yield "too fast", panned(frames, (MOTION_PX + 4, 0))
    else:
        yield f"B, A{' (rotated)' if name == 'rotated' else ''}", frames[[1, 0, *range(2, len(frames))]]


def outcome(frames: np.ndarray, name: str, folder: Path, black: bool = True, offset: int = OFFSET) -> str:
    """The refusal, or the kinds of the findings."""
    np.save(folder / "frames.npy", counts(frames, offset))
    np.save(folder / "black.npy", np.full(frames.shape[1:3], OFFSET, np.uint16))
    try:
        source = open_coded_pictures(
            [folder / "frames.npy"], without_network(name), folder / "black.npy" if black else None, "RGGB"
        )
    except lfrig.LfrigError as error:
        return f"refused: {error}"
    return "+".join(finding.kind for finding in source.light_field(0).findings) or "nothing"


def inspection_ms(name: str, shape: tuple[int, int]) -> float:
    """Of a window whose other frames have been seen before, as in playback; or of a still. Processor time."""
    card = card_of(name)
    picture = cv2.resize(RNG.random((shape[0] // 8, shape[1] // 8), np.float32), shape[::-1])
    frames = [np.uint16(picture * 60_000 * pattern.mean()) for pattern in card.sequence_patterns]
    corrector, times = Corrector(0.0, FULL, 0.7, "RGGB", saturation=FULL), []
    shots = [Shot((f,), p, corrector) for f, p in zip(frames, card.recipe.sequence, strict=True)]
    for _ in range(9):
        for index in [0] if name == "dynamic" else range(len(shots)):
            shots[index] = Shot((frames[index],), shots[index].pattern, corrector)
            assert shots[index].light.size  # correction is not part of inspection
        start = time.process_time()
        inspect(shots, card)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main(paths: list[Path], verbose: bool) -> None:
    tables: dict[str, dict[str, Counter[str]]] = {
        "Good frames": defaultdict(Counter),
        "Bad frames": defaultdict(Counter),
    }

    def count(table: str, label: str, where: str, result: str) -> None:
        tables[table][label][result.split(":")[0]] += 1
        if verbose:
            print(table, label, where, result, sep=" | ")

    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            whole = np.float32(to_linear(lfrig.read_light_field(path).views()))
            whole = whole if whole.ndim == 5 else np.stack([whole] * 3, axis=-1)
            for light in (whole, np.ascontiguousarray(whole[:, :, :128, :128])):
                planes = made_from(light)
                for name in MODELS[len(light)]:
                    where = f"{path.name} {light.shape[2]} {name}"
                    for table, cases in (("Good frames", good_cases), ("Bad frames", bad_cases)):
                        for label, frames in cases(light, planes, name):
                            count(table, label, where, outcome(frames, name, Path(scratch)))
                    frames = through(light, shipped_model(name).card.sequence_patterns)
                    for offset in (OFFSET, 4 * OFFSET):
                        label = f"pedestal of {offset / FULL:.1%}{' (rotated)' if name == 'rotated' else ''}"
                        count("Bad frames", label, where, outcome(frames, name, Path(scratch), False, offset))
                    count(
                        "Good frames",
                        "no black frame",
                        where,
                        outcome(frames, name, Path(scratch), black=False, offset=0),
                    )
    for title, table in tables.items():
        print(f"\n| {title} | Cases | Outcomes |\n|---|---|---|")
        for label, results in table.items():
            told = ", ".join(f"{result} {number}" for result, number in results.most_common())
            print(f"| {label} | {results.total()} | {told} |")
    for shape in ((1036, 1384), (3000, 4096)):
        print(
            f"{shape[1]}×{shape[0]}:",
            *(f"{n} {inspection_ms(n, shape):.0f} ms" for n in ("static", "dynamic")),
        )


if __name__ == "__main__":
    main([Path(path) for path in sys.argv[1:] if Path(path).is_dir()], "--each" in sys.argv)
