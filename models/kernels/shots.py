"""Frames to what a solver reads: one planar frame per pattern, at one instant and at unit brightness."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models import layout
from lfrig.models.kernels import motion
from lfrig.models.kernels.aligning import align_colour, align_sensor
from lfrig.models.kernels.rows import write_rows
from lfrig.models.kernels.sensor import UNMOVED, colour_rows, sample_row, to_root
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    Vector,
    doubled,
    filled,
    inlined,
    load,
    load_edged,
    span_px,
    store_clipped,
    unzipped,
)
from lfrig.models.layout import LAYOUTS, NOTES, TWIN_SHIFT_PX
from lfrig.models.recipe import Timing


class SensorSamples(NamedTuple):
    """What a sensor really counted, once motion is undone."""

    values: Floats  # (pattern, 1, y, x)
    odd: Bytes  # (pattern, block y, block x): 2 for an odd shift down, plus 1 for an odd shift across

    @classmethod
    def unmoved(cls, frames: Floats) -> "SensorSamples":
        return cls(frames, np.empty((len(frames), *UNMOVED.shape), np.uint8))


class SolverInputs(NamedTuple):
    frames: Floats  # (pattern, colour, y, x); a sensor's have one colour
    halved: Floats  # (pattern, rgb, cell y, cell x)
    notes: Floats  # (note, cell y, cell x)
    mono: bool = False
    samples: SensorSamples | None = None  # for a refiner, where they are not those of `frames`


class ColourFrames(NamedTuple):
    """Before they are padded for a solver."""

    frames: Floats  # (pattern, rgb, y, x)
    order: float
    mismatch: Floats | None

    def negative(self) -> "ColourFrames":
        """With red and blue swapped, and moved off the networks' grid."""
        margins = [(TWIN_SHIFT_PX, 0)] * 2
        frames = np.pad(self.frames[:, ::-1], [(0, 0), (0, 0), *margins], "edge")
        mismatch = None if self.mismatch is None else -np.pad(self.mismatch, margins)
        return ColourFrames(np.subtract(1, frames, out=frames), self.order, mismatch)


def unit_mixing(means: Floats, gain: float, leak: float) -> Floats:
    """Row k takes the leak off frame k, and brings it to unit brightness."""
    return np.asarray((gain / means)[:, None] * (np.eye(len(means)) - leak / len(means)), np.float32)


def shortfalls(shape: Sequence[int], solver: layout.SolverName) -> tuple[int, int]:
    below, beside = (-extent % LAYOUTS[solver].alignment_px for extent in shape)
    return below, beside


def sensor_flow(before: Floats, after: Floats, gain: float) -> Floats:
    """From the block means of the outer frames of an A, B, A."""
    early, late = (roots_of(means * np.float32(gain)) for means in (before, after))
    return motion.estimate_flow(early, late, layout.SENSOR_ROUNDS)


def sensor_shots(
    frames: Sequence[Floats],
    mixing: Floats,
    timing: Timing,
    phase: int,
    gain: float,
    mono: bool,
    refined: bool,
    flow: Floats | None,
) -> SolverInputs:
    """From RGGB or grey frames that are padded already.

    An A, B, A needs its `sensor_flow`, and gets samples if it is to be `refined`.
    """
    height, width = frames[0].shape
    notes = recycled_empty((NOTES, height // 2, width // 2), np.float32)
    if flow is None:
        _fill_notes(notes, [_order(timing, phase), mono, 0, 0])
        return _completed(_mixed_roots(frames[::-1] if phase else frames, mixing), notes, mono)

    off_site = np.square(np.sin(np.moveaxis(flow, 2, 0) * np.float32(np.pi / 2), order="C"))
    odd = np.zeros((1 + refined, *flow.shape[:2]), np.uint8)
    if refined:
        odd[1] = (off_site[0] > 0.5).view(np.uint8) + 2 * (off_site[1] > 0.5).view(np.uint8)
    outer, mismatch = align_sensor(frames[0], frames[2], flow, mono, odd)
    work = partial(
        _note_motion, outer[0], mismatch, off_site, _order(timing, phase), float(gain), mono, notes
    )
    over_rows(work, height // 2, 2 * width)

    def in_order(moved: Floats, middle: Floats) -> list[Floats]:
        return [middle, moved] if phase else [moved, middle]

    shots = _completed(_mixed_roots(in_order(outer[0], frames[1]), mixing), notes, mono)
    if not refined:
        return shots
    # The leak is taken off in the colour that each pattern's pixel counted.
    values = _mixed_roots(in_order(outer[1], _sampled(frames[1][None, None], odd[1], mono)[0, 0]), mixing)
    middle, roots = 1 - phase, shots.frames
    over_rows(lambda a, b: np.copyto(values[middle, 0, a:b], roots[middle, 0, a:b]), height, width)
    return shots._replace(samples=SensorSamples(values, odd if phase else odd[::-1].copy()))


def colour_frames(
    frames: Sequence[Floats], mixing: Floats, timing: Timing, phase: int, gain: float
) -> ColourFrames:
    """From (y, x, rgb) frames."""
    mismatch = None
    if timing == "v-shape":
        before, after = (motion.block_means(frame) * np.float32(gain) for frame in frames[::2])
        outer, mismatch = align_colour(
            frames[0], frames[2], motion.estimate_flow(before, after, layout.COLOUR_ROUNDS)
        )
        mismatch *= layout.DIFFERENCE_GAIN * (mixing[phase, phase] - mixing[phase, 1 - phase])
        frames = [outer, frames[1]]
    height, width = frames[0].shape[:2]
    planar = recycled_empty((len(frames), 3, height, width), np.float32)
    ordered = tuple(frames[::-1] if phase else frames)
    over_rows(lambda a, b: _mix_colours(ordered, mixing, planar, a, b), height, width)
    return ColourFrames(planar, _order(timing, phase), mismatch)


def colour_shots(given: ColourFrames) -> SolverInputs:
    below, beside = shortfalls(given.frames.shape[2:], "colour")
    frames = np.pad(given.frames, [(0, 0), (0, 0), (0, below), (0, beside)], "edge")
    notes = np.zeros((NOTES, frames.shape[2] // 2, frames.shape[3] // 2), np.float32)
    notes[0] = given.order
    if given.mismatch is not None:
        mismatch = np.pad(given.mismatch, [(0, below), (0, beside)])
        notes[1:] = mismatch[::2, ::2], mismatch[::2, 1::2], mismatch[1::2, ::2]
    return _completed(frames, notes)


def colour_roots(given: ColourFrames) -> Floats:
    """Padded as for the pyramid."""
    below, beside = shortfalls(given.frames.shape[2:], "mosaic")
    return roots_of(np.pad(given.frames, [(0, 0), (0, 0), (0, below), (0, beside)], "reflect"))


def sampled_shots(roots: Floats) -> SolverInputs:
    """What an RGGB sensor would see of frames in full colour."""
    _, _, height, width = roots.shape
    return _completed(_sampled(roots, UNMOVED, False), np.zeros((NOTES, height // 2, width // 2), np.float32))


def coarse_levels(frames: Floats, count: int = layout.COARSE_LEVELS) -> list[SolverInputs]:
    """The frames and their halves, the coarsest first."""
    notes = np.zeros((NOTES, frames.shape[2] // 2, frames.shape[3] // 2), np.float32)
    notes[0] = count == 1
    shots = _completed(frames, notes)
    return [*coarse_levels(shots.halved, count - 1), shots] if count > 1 else [shots]


def halve(frames: Floats) -> Floats:
    halves = [cv2.resize(plane, None, fx=0.5, fy=0.5) for plane in frames.reshape(-1, *frames.shape[2:])]
    return np.stack(halves).reshape(*frames.shape[:2], *halves[0].shape)


def _order(timing: Timing, phase: int) -> float:
    return 0.0 if timing == "still" else 1.0 - 2 * phase


def _fill_notes(notes: Floats, values: Sequence[float]) -> None:
    column = np.array(values, np.float32)[:, None, None]
    over_rows(lambda a, b: np.copyto(notes[:, a:b], column), *notes.shape[1:])


def _completed(frames: Floats, notes: Floats, mono: bool = False) -> SolverInputs:
    count, _, height, width = frames.shape
    halved = recycled_empty((count, 3, height // 2, width // 2), np.float32)
    over_rows(partial(_average_cells, frames, UNMOVED, mono, span_px(width), halved), height // 2, 2 * width)
    return SolverInputs(frames, halved, notes, mono)


def roots_of(light: Array) -> Floats:
    """`sensor.to_root` of a whole array."""
    rows = light.reshape(-1, light.shape[-1])
    return _mixed_roots([rows], np.ones((1, 1), np.float32)).reshape(light.shape)


def _mixed_roots(frames: Sequence[Floats], mixing: Floats) -> Floats:
    """(row of `mixing`, 1, y, x), from (y, x) frames."""
    out = recycled_empty((len(mixing), 1, *frames[0].shape), np.float32)
    over_rows(partial(_mix_roots, tuple(frames), mixing, out), *frames[0].shape)
    return out


def _sampled(frames: Floats, odd: Bytes, mono: bool) -> Floats:
    """What pixels at the sites that `odd` gives would count of (frame, colour, y, x), as (frame, 1, y, x)."""
    count, _, height, width = frames.shape
    out = recycled_empty((count, 1, height, width), np.float32)
    over_rows(partial(_sample, frames, UNMOVED, odd, mono, span_px(width), out), height, width)
    return out


@kernel
def _sample(
    frames: Floats, unmoved: Bytes, odd: Bytes, mono: bool, span: int, out: Floats, first: int, last: int
) -> None:
    rgb = np.empty((3, span), np.float32)
    for index in range(len(frames)):
        for y in range(first, last):
            for left in range(0, out.shape[3], span):
                colour_rows(frames[index], unmoved, mono, y, left, rgb)
                sample_row(rgb, odd, mono, y, left, rgb[0])
                write_rows(rgb, out[index], y, left)


@inlined
def _cell_sums(first: Vector, second: Vector) -> Vector:
    even, odd = unzipped(first, second)
    return even + odd


@kernel
def _average_cells(
    frames: Floats, odd: Bytes, mono: bool, span: int, out: Floats, first: int, last: int
) -> None:
    upper, lower = np.empty((3, span), np.float32), np.empty((3, span), np.float32)
    for index in range(len(frames)):
        for y in range(first, last):
            for left in range(0, frames.shape[3], span):
                colour_rows(frames[index], odd, mono, 2 * y, left, upper)
                colour_rows(frames[index], odd, mono, 2 * y + 1, left, lower)
                for colour in range(3):
                    for x in range(0, span, STEP_PX):
                        before = load(upper, colour, x) + load(lower, colour, x)
                        after = load(upper, colour, x + LANES) + load(lower, colour, x + LANES)
                        store_clipped(
                            _cell_sums(before, after) * 0.25, out, index, colour, y, (left + x) >> 1
                        )


@lean_kernel
def _mix_roots(frames: tuple[Floats, ...], mixing: Floats, out: Floats, first: int, last: int) -> None:
    for y in range(first, last):
        for index in range(len(out)):
            for x in range(0, out.shape[3], LANES):
                light = filled(0)
                for frame in range(len(frames)):
                    light += load_edged(frames[frame], y, x) * mixing[index, frame]
                store_clipped(to_root(light), out, index, 0, y, x)


@kernel
def _mix_colours(frames: tuple[Floats, ...], mixing: Floats, out: Floats, first: int, last: int) -> None:
    row = np.empty(3 * out.shape[3], np.float32)
    for y in range(first, last):
        for index in range(len(frames)):
            row[:] = 0
            for frame in range(len(frames)):
                if mixing[index, frame]:
                    add_scaled(frames[frame][y].reshape(-1), mixing[index, frame], row)
            red, green, blue = out[index, 0, y], out[index, 1, y], out[index, 2, y]
            for x in range(len(red)):
                red[x], green[x], blue[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]


@lean_kernel
def _note_motion(
    outer: Floats,
    mismatch: Floats,
    off_site: Floats,
    order: float,
    gain: float,
    mono: bool,
    notes: Floats,
    first: int,
    last: int,
) -> None:
    """All notes of a sensor's moved frame. `off_site` is (xy, block y, block x): how odd each shift is."""
    for y in range(first, last):
        for x in range(0, notes.shape[2], LANES):
            off_column = doubled(load_edged(off_site, 0, y >> 1, x >> 1))
            off_row = doubled(load_edged(off_site, 1, y >> 1, x >> 1))
            level = size = filled(0)
            for row in range(2 * y, 2 * y + 2):
                left, right = 2 * x, 2 * x + LANES
                level += _cell_sums(load_edged(outer, row, left), load_edged(outer, row, right))
                size += _cell_sums(
                    np.abs(load_edged(mismatch, row, left)), np.abs(load_edged(mismatch, row, right))
                )
            noise = np.sqrt(np.abs(level) * (gain / 4) + layout.ROOT_TOE**2)
            store_clipped(filled(order), notes, 0, y, x)
            # One note serves twice: it is 1 for a grey sensor, and else tells odd rows from odd columns.
            store_clipped(filled(1) if mono else 0 - off_row, notes, 1, y, x)
            store_clipped(off_column + off_row, notes, 2, y, x)
            store_clipped(size * (gain / 4 * layout.DIFFERENCE_GAIN) / noise, notes, 3, y, x)
