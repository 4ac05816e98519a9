"""Disparity and depth on ray-traced scenes: from their true views, and through the bench and a raw file.

    python benchmarks/depth.py [--picture FILE] [--speed] [MODEL...]

It needs `pip install ".[benchmarks]"`. The first run renders the scenes, which takes some minutes.
"""

import argparse
import time

import common
import cv2
import numpy as np
import traced_scenes as scenes
from helpers import encode, mosaic

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.lightfield.depth_picture import disparity_picture

LENS = lfrig.Geometry.from_lens(scenes.FOCAL_MM, scenes.F_NUMBER, 1000 * scenes.PIXEL_MM, scenes.FOCUS_MM)


def fields(name, views, models):
    yield "true views", lfrig.ArrayField(views)
    with lfrig.Rig.simulated(views, clock=VirtualClock()) as rig:
        path = rig.capture().save(common.scratch(f"{name}.h5"))
    with lfrig.open_recording(path) as file:
        for model in models:
            yield model, file.light_field(model=model)


def quality(models, picture):
    common.row(
        "Scene", "From", "100 × MSE", "Median depth error, mm", "Over 0.9, %", "Of those within 0.3 px, %"
    )
    columns = []
    for name in scenes.SCENES:
        views, depth, truth = scenes.load(name)
        span = (truth.min(), truth.max())
        column = [lfrig.ArrayField(views).picture(views[2, 2]), disparity_picture(truth, span)]
        for source, field in fields(name, views, models):
            field.geometry = LENS
            error, sure = np.abs(field.disparity() - truth), field.confidence() > 0.9
            depth_error = np.nanmedian(np.abs(field.depth_mm() - depth))
            figures = (
                100 * np.mean(error**2),
                depth_error,
                100 * sure.mean(),
                100 * np.mean(error[sure] < 0.3),
            )
            common.row(name, source, *(f"{figure:.1f}" for figure in figures))
            column.append(disparity_picture(field.disparity(), span, field.confidence()))
        columns.append(np.vstack(column[:4]))
    if picture:
        whole = cv2.resize(np.hstack(columns), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        cv2.imwrite(picture, whole[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 9])


def speed(models):
    def milliseconds(make, work):
        """The median wall and processor times, each time on a new object."""
        times = []
        for _ in range(4):
            made, start = make(), (time.perf_counter(), time.process_time())
            work(made)
            times.append(np.subtract((time.perf_counter(), time.process_time()), start))
        return "{:.0f} ({:.0f})".format(*1000 * np.median(times[1:], axis=0))

    common.row("Light field", "Size", "decode, ms (processor ms)", "disparity, ms (processor ms)")
    for name in ("garden", "deep"):
        small = np.uint8(scenes.load(name)[0] * 255)
        for height, width in ((384, 384), (1036, 1384)):
            views, size = np.tile(small, (1, 1, 3, 4, 1))[:, :, :height, :width], f"{width}×{height}"
            imported = milliseconds(lambda views=views: lfrig.ArrayField(views), lfrig.LightField.disparity)
            common.row(f"{name}, imported", size, "", imported)
            for decoder in map(lfrig.load_decoder, models if name == "garden" else ()):
                frames = np.tile(mosaic(encode(small / 255, decoder.patterns), "RGGB"), (1, 3, 4))
                frames = np.float32(frames[:, :height, :width])

                def decode(_=None, decoder=decoder, frames=frames):
                    return decoder.decode(frames, bayer="RGGB")

                times = milliseconds(list, decode), milliseconds(decode, lfrig.LightField.disparity)
                common.row(decoder.name, size, *times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["static", "static-live"])
    parser.add_argument("--picture")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    speed(options.models) if options.speed else quality(options.models, options.picture)
