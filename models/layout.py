"""The numbers that a decoder's definition and its fast path share.

A *solver* turns frames at one resolution into *planes*, a compact light field: what to add to the mean
frame to sharpen it (3), flow weights (FLOWS) and residual weights. View m is
`image(p + flow_mix[m] · flows(p)) + residual_mix[m] · residuals(p)`.

Its networks work on cells of 2×2 pixels, so a plane takes four channels. Their features are, per cell: the
local mean colour (3), notes on the frames (NOTES), the local contrast (1), a summary of the coarser level's
planes where there can be one (PRIOR_PLANES), the mean frame less its local mean, and the differences between
frames. Those last two take four channels each for a mosaic, and twelve for colour.

A model that has deblurring taps gives some networks a last input: what the filter that undoes the patterns'
blur adds to the image, at the disparity found so far. The coarse live network reads it in grey, and the
pyramid's refiners in colour.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

SolverName = Literal["colour", "coarse", "mosaic"]

FLOWS = 3
FIRST_FLOW, FIRST_RESIDUAL = 3, 3 + FLOWS
LIVE_PLANES = 16
REFINED_PLANES = 21
SHARE_PLANES = 2  # how much to keep of the coarser level's colours, and of its flows
PRIOR_PLANES = (FIRST_FLOW, 0, FIRST_RESIDUAL, FIRST_RESIDUAL + 1)
NOTES = 4
FIRST_NOTE, CONTRAST_CHANNEL, HEADER_CHANNELS = 3, 7, 8
STEP_CHANNELS = 4  # the processor multiplies so many of a tap's input channels at once
LOCAL_MEAN_CELLS = 5
CONTRAST_CELLS = 5

# Each gain brings its signal to about unit size, so that one 8-bit scale suits all channels.
DETAIL_GAIN = 5.0
DIFFERENCE_GAIN = 16.0
ERROR_GAIN = 40.0
DEBLURRED_GAIN, DEBLURRED_ERROR_GAIN = 10.0, 15.0
COLOUR_UNIT = 0.12
FEATURE_LIMIT = 3.0
CONTRAST_GAIN = 1.7
LEAST_CONTRAST = 0.25  # so that flat places are not made of noise alone
FLOW_SQUASH_PX = 4.0  # networks read a flow f as f / (1 + |f| / this)

DARKEST, BRIGHTEST = -0.125, 1023 / 728 - 0.125  # of the central image
ROOT_TOE = 0.03  # the root curve is straight below about its square, so noise in black stays small
NUDGE_PX = 0.25  # the change of disparity from which the refiner learns the error's slope
CARRIED_GAIN = 4.0

COARSE_LEVELS = 3  # at an eighth, a quarter and half of the frames' size
# Between these disparities a solver hands over to the level that sees the scene half as large.
HANDOVER_PX = (2.0, 4.0)
# Between these, the solver for full colour hands over to the one for mosaics.
COLOUR_HANDOVER_PX = (3.5, 5.0)
DEPTH_LOOK_PX = 5  # at quarter size: how widely the disparity is averaged to decide that
TWIN_SHIFT_PX = 3

# Motion
BLOCK_PX = 4  # the flow's resolution
FASTEST_BLOCKS = 8
COLOUR_ROUNDS, SENSOR_ROUNDS = (3, 2), (3, 2, 2)  # at each level of the flow's pyramid, the coarsest first
DAMPING = 2e-6  # gradients weaker than its root are mostly noise
DAMPING_SHARE = 0.02
STEP_SHARE = 0.42  # central differences understate slopes, so half steps would overshoot
PRIOR_BLOCKS = 5
KEYS = -0.6  # of cubic interpolation, which keeps fine detail better than bilinear
FIRST_BLUR = cv2.getGaussianKernel(3, 0.6).ravel().tolist()
WINDOW_BLUR = cv2.getGaussianKernel(7, 1.8).ravel().tolist()
PYRAMID_BLUR = [1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16]  # as OpenCV's

OPPONENT = np.array([[1, 1, 1], [1.5, 0, -1.5], [-0.9, 1.8, -0.9]], np.float32) / 3
TO_RGB = np.linalg.inv(OPPONENT).astype(np.float32)


@dataclass(frozen=True)
class Layout:
    """What sets one solver's channels apart from another's."""

    colours: int  # per pixel of its frames
    in_pyramid: bool  # works on the root of light, and builds on a coarser level
    alignment_px: int  # frames are padded to a multiple of this
    retreat: float = 0.0  # how far its live network is turned down where the coarser level has taken over
    deblurred_features: int = 0  # channels that its live network reads, given deblurring taps
    deblurred_evidence: int = 0  # and that its refiner reads

    @property
    def mixes(self) -> str:
        """The view weights that it uses. Levels of the pyramid share theirs, so that their planes add up."""
        return "pyramid" if self.in_pyramid else "colour"

    @property
    def header(self) -> int:
        return HEADER_CHANNELS + len(PRIOR_PLANES) * self.in_pyramid

    @property
    def first_levelled(self) -> int:
        """Notes from this channel on are divided by the contrast."""
        return CONTRAST_CHANNEL - 1 if self.in_pyramid else FIRST_NOTE + 1

    @property
    def live_outputs(self) -> int:
        return LIVE_PLANES + SHARE_PLANES * self.in_pyramid

    def features(self, frames: int) -> int:
        return self.header + 4 * self.colours * frames

    def evidence(self, frames: int) -> int:
        """The planes, the pull on the disparity and its strength, features, errors, and carried errors."""
        return 4 * REFINED_PLANES + 8 + self.features(frames) + 24 * frames


LAYOUTS: dict[SolverName, Layout] = {
    "colour": Layout(colours=3, in_pyramid=False, alignment_px=8),
    "coarse": Layout(colours=3, in_pyramid=True, alignment_px=4, deblurred_features=4, deblurred_evidence=12),
    "mosaic": Layout(
        colours=1, in_pyramid=True, alignment_px=4 << COARSE_LEVELS, retreat=0.85, deblurred_evidence=12
    ),
}


def stage_name(solver: SolverName, network: Literal["live", "refiner"]) -> str:
    """What a network is called in a model file."""
    return network if solver == "colour" else f"{solver}.{network}"
