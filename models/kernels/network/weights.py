"""A convolution's weights, rounded and arranged for the runs of `sums`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Array
from lfrig.models.graphs import Range, rounded_kernel, step_and_zero
from lfrig.models.kernels.network.sums import LEVEL, RUN_STEPS
from lfrig.models.kernels.vectors import LANES
from lfrig.models.layout import STEP_CHANNELS

_MOST_SHORT, _MOST_INT = 2**15 - 1, 2**31 - 1
# No input can overflow a lane of a run, if its weights of either sign add up to no more than this.
_MOST_LANE_WEIGHT = _MOST_SHORT // 255
_ROUNDING_ROOM = 2 * RUN_STEPS  # a level for each of a lane's weights


class UnusualNetworkError(Exception):
    """These kernels cannot run it, though it may be sound."""


class Weights(NamedTuple):
    """Blocks of sixteen output channels, each with its runs."""

    # For each block
    first_channel: Array
    runs: Array  # how many it has
    gains: Array  # int16 (block, 2 × channel): from a run's sums to totals
    biases: Array  # int32 (block, channel), as totals
    # For each run
    levels: Array  # int8 (run, step × channel × 4)
    tap_rows: Array  # (run, step)
    tap_bytes: Array  # (run, step): from the first channel of that row's first tap


def arranged(kernel: Array, bias: Array, given: Range, wanted: Range) -> Weights:
    """For a float (output, input, y, x) kernel, between tensors of those ranges."""
    (input_step, input_zero), (output_step, output_zero) = step_and_zero(given), step_and_zero(wanted)
    kernel = kernel.astype(float) * (LEVEL * input_step / output_step)
    biases = (bias.astype(float) / output_step + output_zero + 0.5) * LEVEL
    # The last block overlaps the one before it, where the channels are no multiple of sixteen.
    firsts = np.minimum(np.arange(0, len(kernel), LANES), len(kernel) - LANES)
    return joined([_block(first, kernel, biases, input_zero) for first in firsts])


def joined(parts: Sequence[Weights]) -> Weights:
    return Weights(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _block(first_channel: int, kernel: Array, biases: Array, input_zero: int) -> Weights:
    """`kernel` is (output, input, y, x). It and the biases are in the unit of totals."""
    kernel, biases = (values[first_channel : first_channel + LANES] for values in (kernel, biases))
    numbers = _dealt_into_runs(_as_steps(kernel))
    lanes = _in_runs(kernel, numbers).reshape(LANES, *numbers.shape, 2, 2)
    heaviest = np.maximum(*(np.maximum(signed, 0).sum((2, 4)).max((1, 2)) for signed in (lanes, -lanes)))
    gains = np.floor(heaviest / (_MOST_LANE_WEIGHT - _ROUNDING_ROOM)) + 1
    levels = rounded_kernel(kernel / gains[:, None, None, None])

    rising, falling = (np.maximum(signed, 0).sum((1, 2, 3)) * gains for signed in (levels, -levels))
    biases = biases - input_zero * (rising - falling)
    largest_total = np.maximum(biases + 255 * rising, 255 * falling - biases).max()
    if not (gains.max() <= _MOST_SHORT and largest_total < _MOST_INT):
        raise UnusualNetworkError("a layer's range is too narrow for its weights")
    tap_rows, tap_bytes = np.divmod(np.maximum(numbers, 0) * STEP_CHANNELS, kernel[0, :, 0].size)
    return Weights(
        first_channel=np.array([first_channel]),
        runs=np.array([len(numbers)]),
        gains=gains.repeat(2).astype(np.int16)[None],
        biases=np.rint(biases).astype(np.int32)[None],
        levels=_in_runs(levels, numbers).transpose(1, 2, 0, 3).reshape(len(numbers), -1).astype(np.int8),
        tap_rows=tap_rows,
        tap_bytes=tap_bytes,
    )


def _as_steps(kernel: Array) -> Array:
    """(output, step, input), numbered in the order in which their inputs lie in memory."""
    return kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1, STEP_CHANNELS)


def _in_runs(kernel: Array, numbers: Array) -> Array:
    """(output, run, step, input)."""
    return np.where(numbers[..., None] < 0, 0, _as_steps(kernel)[:, numbers])


def _dealt_into_runs(steps: Array) -> Array:
    """(run, step): the steps' numbers, or −1 to fill up. Those without any weight are left out.

    Heavy ones go to different runs, since a channel's heaviest run decides how finely it is rounded.
    """
    sizes = np.square(steps).sum((0, 2))
    heaviest_first = np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes))]
    rounds = np.pad(heaviest_first, (0, -len(heaviest_first) % RUN_STEPS), constant_values=-1)
    rounds = rounds.reshape(RUN_STEPS, -1)
    rounds[1::2] = rounds[1::2, ::-1]
    return rounds.T.copy()
