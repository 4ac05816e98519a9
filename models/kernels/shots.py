"""Frames to what a solver reads: one planar frame per pattern, at one instant and at unit brightness."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models import layout
from lfrig.models.kernels import motion
from lfrig.models.kernels.sensor import fill_row, fill_window, moved_sites, sample_rows, sample_sites, to_root
from lfrig.models.layout import LAYOUTS, NOTES, TWIN_SHIFT_PX
from lfrig.models.recipe import Timing


class Shots(NamedTuple):
    frames: Floats  # (pattern, colour, y, x); a sensor's have one colour
    mean: Floats  # (rgb, y, x)
    halved: Floats  # (pattern, rgb, cell y, cell x)
    notes: Floats  # (note, cell y, cell x)
    mono: bool = False


class Samples(NamedTuple):
    """What a sensor really counted, once motion is undone."""

    values: Floats  # (pattern, 1, y, x)
    odd: Bytes  # (pattern, block y, block x): 2 for an odd shift down, plus 1 for an odd shift across

    @classmethod
    def unmoved(cls, frames: Floats) -> "Samples":
        blocks = (extent // layout.BLOCK_PX for extent in frames.shape[2:])
        return cls(frames, np.zeros((len(frames), *blocks), np.uint8))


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


def sensor_shots(
    frames: Sequence[Floats],
    mixing: Floats,
    timing: Timing,
    phase: int,
    gain: float,
    mono: bool,
    refined: bool,
) -> tuple[Shots, Samples | None]:
    """From RGGB or grey frames that are padded already. Frames that are moved and `refined` need samples."""
    samples = None
    height, width = frames[0].shape
    notes = np.zeros((NOTES, height // 2, width // 2), np.float32)
    notes[0], notes[1] = _order(timing, phase), mono
    if timing == "v-shape":
        before, after = (to_root(motion.block_means(frame) * np.float32(gain)) for frame in frames[::2])
        flow = motion.estimate_flow(before, after, layout.SENSOR_ROUNDS)
        outer, mismatch = motion.align(
            fill_window(frames[0], mono), fill_window(frames[2], mono), flow, sites=not refined
        )
        off_column, off_row = cv2.split(np.square(np.sin(flow * np.float32(np.pi / 2))))
        if refined:
            odd = np.zeros((2, *off_row.shape), np.uint8)
            odd[phase] = 2 * (off_row > 0.5) + (off_column > 0.5)
            samples = _moved_samples([outer, fill_window(frames[1], mono)], odd, mixing, phase)
            outer = _sampled(outer, np.zeros_like(odd[0]))
        cv2.resize(off_column + off_row, (width // 2, height // 2), notes[2], interpolation=cv2.INTER_NEAREST)
        if not mono:
            cv2.resize(-off_row, (width // 2, height // 2), notes[1], interpolation=cv2.INTER_NEAREST)
        over_rows(
            lambda a, b: _note_mismatch(outer, mismatch, np.float32(gain), notes[3], a, b),
            height // 2,
            2 * width,
        )
        frames = [outer, frames[1]]
    roots = recycled_empty((len(frames), 1, height, width), np.float32)
    ordered = tuple(frames[::-1] if phase else frames)
    over_rows(lambda a, b: _mix_roots(ordered, mixing, roots, a, b), height, width)
    return _completed(roots, notes, mono), samples


def _moved_samples(outer_and_middle: list[Floats], odd: Bytes, mixing: Floats, phase: int) -> Samples:
    """From (y, x, rgb) frames. The leak is taken off in the colour that each pattern's pixel counted."""
    ordered = outer_and_middle[::-1] if phase else outer_and_middle
    height, width = ordered[0].shape[:2]
    values = recycled_empty((len(ordered), 1, height, width), np.float32)
    for index in range(len(ordered)):
        mosaics, weights = tuple(_sampled(frame, odd[index]) for frame in ordered), mixing[index : index + 1]
        over_rows(partial(_mix_roots, mosaics, weights, values[index : index + 1]), height, width)
    return Samples(values, odd)


def _sampled(frame: Floats, odd: Bytes) -> Floats:
    """The mosaic of a (y, x, rgb) frame."""
    out = recycled_empty(frame.shape[:2], np.float32)
    over_rows(partial(_sample_moved, frame, odd, out), *out.shape)
    return out


@kernel
def _sample_moved(frame: Floats, odd: Bytes, out: Floats, first: int, last: int) -> None:
    sites = np.empty(out.shape[1], np.uint8)
    for y in range(first, last):
        moved_sites(odd, y, sites)
        sample_sites(frame[y, :, 0], frame[y, :, 1], frame[y, :, 2], sites, False, out[y])


def colour_frames(
    frames: Sequence[Floats], mixing: Floats, timing: Timing, phase: int, gain: float
) -> ColourFrames:
    """From (y, x, rgb) frames."""
    mismatch = None
    if timing == "v-shape":
        before, after = (motion.block_means(frame) * np.float32(gain) for frame in frames[::2])
        outer, mismatch = motion.align(
            frames[0], frames[2], motion.estimate_flow(before, after, layout.COLOUR_ROUNDS)
        )
        mismatch *= layout.DIFFERENCE_GAIN * (mixing[phase, phase] - mixing[phase, 1 - phase])
        frames = [outer, frames[1]]
    height, width = frames[0].shape[:2]
    planar = recycled_empty((len(frames), 3, height, width), np.float32)
    ordered = tuple(frames[::-1] if phase else frames)
    over_rows(lambda a, b: _mix_colours(ordered, mixing, planar, a, b), height, width)
    return ColourFrames(planar, _order(timing, phase), mismatch)


def colour_shots(given: ColourFrames) -> Shots:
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
    roots = np.pad(given.frames, [(0, 0), (0, 0), (0, below), (0, beside)], "reflect")
    rows = roots.reshape(-1, roots.shape[3])
    over_rows(lambda a, b: _take_roots(rows[a:b].reshape(-1)), *rows.shape)
    return roots


def sampled_shots(roots: Floats) -> Shots:
    """What an RGGB sensor would see of frames in full colour."""
    _, _, height, width = roots.shape
    mosaics = recycled_empty((len(roots), 1, height, width), np.float32)
    over_rows(lambda a, b: sample_rows(roots, False, mosaics, a, b), height, width)
    return _completed(mosaics, np.zeros((NOTES, height // 2, width // 2), np.float32))


def coarse_levels(frames: Floats, count: int = layout.COARSE_LEVELS) -> list[Shots]:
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


def _completed(frames: Floats, notes: Floats, mono: bool = False) -> Shots:
    count, _, height, width = frames.shape
    mean = recycled_empty((3, height, width), np.float32)
    halved = recycled_empty((count, 3, height // 2, width // 2), np.float32)
    over_rows(lambda a, b: _average(frames, mono, mean, halved, a, b), height // 2, 2 * width)
    return Shots(frames, mean, halved, notes, mono)


@kernel
def _average(frames: Floats, mono: bool, mean: Floats, halved: Floats, first: int, last: int) -> None:
    """Over the frames, and over each frame's cells."""
    filled, share = np.empty((3, frames.shape[3]), np.float32), np.float32(1 / len(frames))
    halved[:, :, first:last] = 0
    for y in range(2 * first, 2 * last):
        mean[:, y] = 0
        for index in range(len(frames)):
            if frames.shape[1] == 1:
                fill_row(frames[index, 0], y, mono, filled)
            for colour in range(3):
                row = filled[colour] if frames.shape[1] == 1 else frames[index, colour, y]
                add_scaled(row, share, mean[colour, y])
                cells = halved[index, colour, y >> 1]
                for x in range(len(cells)):
                    cells[x] += (row[2 * x] + row[2 * x + 1]) * np.float32(0.25)


@lean_kernel
def _take_roots(values: Floats) -> None:
    for x in range(len(values)):
        values[x] = to_root(values[x])


@lean_kernel
def _mix_row(frames: tuple[Floats, ...], weights: Floats, y: int, out: Floats) -> None:
    out[:] = 0
    for index in range(len(frames)):
        if weights[index]:
            add_scaled(frames[index][y].reshape(-1), weights[index], out)


@lean_kernel
def _mix_roots(frames: tuple[Floats, ...], mixing: Floats, out: Floats, first: int, last: int) -> None:
    for y in range(first, last):
        for index in range(len(out)):
            _mix_row(frames, mixing[index], y, out[index, 0, y])
            _take_roots(out[index, 0, y])


@kernel
def _mix_colours(frames: tuple[Floats, ...], mixing: Floats, out: Floats, first: int, last: int) -> None:
    row = np.empty(3 * out.shape[3], np.float32)
    for y in range(first, last):
        for index in range(len(frames)):
            _mix_row(frames, mixing[index], y, row)
            red, green, blue = out[index, 0, y], out[index, 1, y], out[index, 2, y]
            for x in range(len(red)):
                red[x], green[x], blue[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]


@lean_kernel
def _note_mismatch(
    outer: Floats, mismatch: Floats, gain: np.float32, out: Floats, first: int, last: int
) -> None:
    quarter = gain / np.float32(4)
    for y in range(first, last):
        upper, lower, row = outer[2 * y], outer[2 * y + 1], out[y]
        above, below = mismatch[2 * y], mismatch[2 * y + 1]
        for x in range(len(row)):
            level = abs(upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * quarter
            size = abs(above[2 * x]) + abs(above[2 * x + 1]) + abs(below[2 * x]) + abs(below[2 * x + 1])
            row[x] = (
                size
                * quarter
                * np.float32(layout.DIFFERENCE_GAIN)
                / np.sqrt(level + np.float32(layout.ROOT_TOE**2))
            )
