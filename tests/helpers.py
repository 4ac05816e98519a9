"""Ground truth made without lfrig's own scene code."""

import subprocess
import sys

import cv2
import numpy as np

# On `layered_views`, a reversed or swapped axis scores far below this; test_decoders.py holds that.
RIGHT_DB = 28


def texture(height, width, seed=0, grain=1.6):
    rng = np.random.default_rng(seed)
    noise = sum(
        cv2.GaussianBlur(rng.standard_normal((height, width)), (0, 0), s) * s for s in (grain, 3 * grain)
    )
    tint = cv2.GaussianBlur(rng.standard_normal((height, width, 3)), (0, 0), 6)
    return np.clip(
        0.45 + 0.18 * (noise / noise.std())[..., None] + 0.04 * tint / tint.std(), 0.02, 0.95
    ).astype(np.float32)


def plane_views(picture, disparity, grid=5):
    """Near things move left as the column rises, and up as the row rises."""
    height, width = picture.shape[:2]
    steps = (np.arange(grid) - (grid - 1) / 2) * -disparity
    return np.array(
        [
            [
                cv2.warpAffine(
                    picture,
                    np.array([[1, 0, dx], [0, 1, dy]]),
                    (width, height),
                    borderMode=cv2.BORDER_REFLECT,
                )
                for dx in steps
            ]
            for dy in steps
        ]
    )


def layered_views(height, width, grid=5, near=1.0, far=-1.0):
    """A near rectangle in the middle half, before a far wall."""
    cover = np.zeros((height, width, 3), np.float32)
    cover[height // 4 : -height // 4, width // 4 : -width // 4] = 1
    cover = plane_views(cover, near, grid)
    return cover * plane_views(texture(height, width, 1), near, grid) + (1 - cover) * plane_views(
        texture(height, width, 2), far, grid
    )


def encode(views, patterns, noise=0.0):
    frames = np.tensordot(patterns, views, 2) / patterns[0].size
    return frames + np.random.default_rng(0).normal(0, noise, frames.shape)


def mosaic(frames, bayer):
    out = np.empty(frames.shape[:-1], frames.dtype)
    for index, letter in enumerate(bayer):
        sites = (..., slice(index // 2, None, 2), slice(index % 2, None, 2))
        out[sites] = frames[..., "RGB".index(letter)][sites]
    return out


def region_views(picture, disparity, grid=5):
    """Each view is the mean of 3×3 pinholes across its region of the aperture."""
    pinholes = plane_views(picture, disparity / 3, 3 * grid)
    return pinholes.reshape(grid, 3, grid, 3, *picture.shape).mean(axis=(1, 3))


def psnr(estimate, truth):
    return -10 * np.log10(np.mean((np.clip(estimate, 0, 1) - truth) ** 2))


def matched_psnr(estimate, truth):
    return psnr(estimate * (truth.mean() / estimate.mean()), truth)


def parallax(views):
    """Disparity of the middle of the picture, across columns and across rows."""
    middle, (height, width) = len(views) // 2, views.shape[2:4]
    crop = views[:, :, height * 5 // 16 : -height * 5 // 16, width * 5 // 16 : -width * 5 // 16].astype(
        np.float32
    )
    grey = crop.mean(axis=-1) if crop.ndim == 5 else crop
    shifts = np.arange(-8, 9)

    def best(first, last, axis):
        return shifts[
            np.argmin([np.median(np.abs(np.roll(last, shift, axis) - first)) for shift in shifts])
        ] / (len(views) - 1)

    return best(grey[middle, 0], grey[middle, -1], 1), best(grey[0, middle], grey[-1, middle], 0)


def save_views(folder, views, name="view_{r:02d}_{c:02d}.png"):
    folder.mkdir(exist_ok=True)
    for r, c in np.ndindex(views.shape[:2]):
        path = folder / name.format(
            r=r,
            c=c,
            r1=r + 1,
            c1=c + 1,
            r3=r + 3,
            c3=c + 3,
            n=r * views.shape[1] + c,
            n1=r * views.shape[1] + c + 1,
            v=r * -31.7 + 40,
            u=c * 9.25 - 12,
        )
        view = views[r, c]
        path.write_bytes(
            cv2.imencode(
                path.suffix.lower(), view[..., [2, 1, 0, 3][: view.shape[2]]] if view.ndim == 3 else view
            )[1].tobytes()
        )
    return folder


def lfrig_process(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "lfrig", *map(str, arguments)], capture_output=True, text=True, **options
    )
