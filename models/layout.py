"""The tensors that pass between a warping decoder's networks and the code around them.

Networks work on cells of 2×2 pixels, so a full-resolution plane takes four channels.

Features, per cell: the local mean colour (3), which frame is the middle one (1), how badly the outer
frames agree after alignment (3), the local contrast (1), then for each pattern three planes of opponent
colour (12). The first pattern's planes hold the mean frame less its local mean; the others hold frame
differences. All but the first four are divided by the contrast: see `models.levelling`.

Planes, the compact light field: a central image (3), flow weights (FLOWS) and residual weights.
View m is `image(p + flow_mix[m] · flows(p)) + residual_mix[m] · residuals(p)`.
"""

import numpy as np

FLOWS = 3
LIVE_PLANES = 16
REFINED_PLANES = 21
PHASE_CHANNEL, MISMATCH_CHANNEL, CONTRAST_CHANNEL, HEADER_CHANNELS = 3, 4, 7, 8
LOCAL_MEAN_CELLS = 5
CONTRAST_CELLS = 5
ALIGNMENT_PX = 8  # whole cells at the coarsest level of any network

# Each gain brings its signal to about unit size, so that one 8-bit scale suits all channels.
DETAIL_GAIN = 5.0
DIFFERENCE_GAIN = 16.0
ERROR_GAIN = 40.0
COLOUR_UNIT = 0.12
FEATURE_LIMIT = 3.0
CONTRAST_GAIN = 1.7
LEAST_CONTRAST = 0.25  # so that flat places are not made of noise alone

OPPONENT = np.array([[1, 1, 1], [1.5, 0, -1.5], [-0.9, 1.8, -0.9]], np.float32) / 3
TO_RGB = np.linalg.inv(OPPONENT).astype(np.float32)


def feature_channels(frames: int) -> int:
    return HEADER_CHANNELS + 12 * frames
