"""Notice when a scene is beyond what a decoder was trained for."""

from collections.abc import Sequence

import numpy as np

from lfrig.lightfield.arrays import Array
from lfrig.lightfield.field import LightField
from lfrig.models.decoder import Decoder, WarpedField, estimate_noise
from lfrig.models.motion import estimate_flow

SHARE = 0.03  # of the picture


def beyond_limits(
    decoder: Decoder, frames: Sequence[Array], field: LightField, video: bool = False
) -> list[str]:
    """One sentence, with its remedy, for each limit that is passed. `frames` is a whole window if `video`."""
    recipe, found = decoder.recipe, []
    if (noise := estimate_noise(frames)) > recipe.noise[1]:
        found.append(
            f"Noise (σ = {noise:.3f}) is beyond the decoder's {recipe.noise[1]:g}. "
            "Add light and lower the gain."
        )
    if video:
        before, after = (
            np.dstack([frame] * 3) if frame.ndim == 2 else frame for frame in (frames[0], frames[2])
        )
        speed = float(np.quantile(np.abs(estimate_flow(before, after)).max(axis=2), 1 - SHARE))
        if speed > recipe.motion_px + 0.5:
            remedy = "Slow it down." if recipe.motion_px else "Hold it still, or choose a dynamic decoder."
            found.append(
                f"Motion ({speed:.1f} px per frame) is beyond the decoder's {recipe.motion_px:g}. {remedy}"
            )
    # Networks stop at the disparity that they know, so reaching it is the sign.
    if (
        isinstance(field, WarpedField)
        and np.mean(np.abs(field.coarse_disparity()) > recipe.disparity_px) > SHARE
    ):
        found.append(
            f"Disparity reaches the decoder's ±{recipe.disparity_px:g} px per view. "
            "Focus nearer the middle of the scene, or move back."
        )
    return found
