"""What a decoded light field keeps of its frames, to work out its disparity if that is asked for."""

from collections.abc import Sequence

import cv2
import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.parallel import kernel, over_rows
from lfrig.lightfield.depth.coded import CELL_PX, CodedFrames
from lfrig.lightfield.grid import view_offsets
from lfrig.models import layout
from lfrig.models.card import ModelFile
from lfrig.models.kernels import motion
from lfrig.models.kernels.planes import Planes, plane_rows, plane_scratch
from lfrig.models.kernels.render import Warp
from lfrig.models.kernels.shots import unit_mixing
from lfrig.models.kernels.vectors import STEP_PX, variable

assert CELL_PX == layout.BLOCK_PX


def coded_frames(model: ModelFile, blocks: Sequence[Floats], phase: int, leak: float) -> CodedFrames:
    """From each frame's `motion.block_means`. The other arguments are those of `Decoder.decode`."""
    card, patterns = model.card, model.card.passed_patterns

    def cells() -> list[Floats]:
        still = [_at_middle(blocks[0], blocks[2]), blocks[1]] if card.recipe.timing == "v-shape" else blocks
        mixing = unit_mixing(patterns.mean(axis=1), 1, leak)
        return list(np.einsum("pf,fyx->pyx", mixing, still[::-1] if phase else still))

    grid = card.recipe.grid
    return CodedFrames(cells, patterns.reshape(-1, grid, grid), quick=card.recipe.network == "live")


def flow_disparity(warp: Warp, corner: tuple[int, int], height: int, width: int) -> Floats:
    """The part of the flows that is parallax, at every second pixel of the window that starts at `corner`."""
    offsets = view_offsets(round(len(warp.flow_mix) ** 0.5))
    shares = np.einsum("va,vaf->f", offsets, warp.flow_mix) / np.square(offsets).sum()
    out = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    over_rows(lambda a, b: _mix_flows(warp.planes, shares, *corner, out, a, b), *out.shape)
    return out


def _at_middle(before: Floats, after: Floats) -> Floats:
    gain = np.float32(1 / max(float(before.max()), 1e-30))
    roots = [np.sqrt(np.maximum(each * gain, 0) + np.float32(layout.ROOT_TOE**2)) for each in (before, after)]
    flow = motion.estimate_flow(roots[0], roots[1], layout.COLOUR_ROUNDS) / np.float32(CELL_PX)
    places = cv2.merge(list(np.indices(before.shape, np.float32)[::-1]))
    early, late = (
        cv2.remap(picture, moved, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        for picture, moved in ((before, places - flow), (after, places + flow))
    )
    return np.asarray((early + late) / 2, np.float32)


@kernel
def _mix_flows(
    planes: Planes, shares: Floats, top: int, left: int, out: Floats, first: int, last: int
) -> None:
    width = (planes.contrast.shape[1] * 2 // STEP_PX + 1) * STEP_PX
    flows, scratch = np.empty((layout.FLOWS, width), np.float32), plane_scratch(width)
    for y in range(first, last):
        plane_rows(planes, variable(layout.FIRST_FLOW), top + 2 * y, variable(0), flows, scratch)
        row = out[y]
        row[:] = 0
        for index in range(layout.FLOWS):
            flow, share = flows[index, left:], shares[index]
            for x in range(len(row)):
                row[x] += share * flow[2 * x]
