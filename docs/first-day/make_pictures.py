"""Make the pictures of docs/first-day.md again, on the simulated bench.

Usage: python docs/first-day/make_pictures.py
"""

import tempfile
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import tifffile
from matplotlib.figure import Figure
from PIL import Image

import lfrig
from lfrig.drivers.simulated import Scene
from lfrig.lightfield.formats.writers import PictureStyle

FOLDER = Path(__file__).parent
LENS = lfrig.Geometry.from_lens(focal_mm=25, f_number=1.4, pixel_um=6.45, focus_mm=500)
BALLOONS = (830, 704)  # (x, y)
CLOSE_UP = np.s_[630:750, 740:900]
WIDTH_PX, DPI = 900, 100
JPEG = {"quality": 82, "optimize": True}


def panels(titles, height_px, **options):
    """A figure with a row of titled panels."""
    figure = Figure((WIDTH_PX / DPI, height_px / DPI), DPI, layout="constrained")
    row = figure.subplots(1, len(titles), **options)
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, fontsize=10)
        axes.set(xticks=[], yticks=[])
    return figure, row


def draw_calibration():
    """The same misaligned bench before and after. A small sensor keeps the run short."""
    titles = ["Before calibration", "Its disparity", "After calibration", "Its disparity"]
    figure, row = panels(titles, 200)
    with lfrig.Rig.simulated(Scene.procedural((384, 512)), misaligned=1) as rig:
        before = rig.capture().light_field()
        rig.calibrate(report=lambda step, outcome: print(outcome.headline(step.name)))
        after = rig.capture().light_field()
    for field, (view_axes, disparity_axes) in zip((before, after), row.reshape(2, 2), strict=True):
        view_axes.imshow(field.picture(field.view(2, 2)))
        disparity_axes.imshow(field.disparity(), vmin=-2.5, vmax=2.5)
    figure.savefig(FOLDER / "calibration.jpg", pil_kwargs=JPEG)


def draw_coded_frames(capture, field):
    titles = ["Pattern A", "The frame through A", "Pattern B", "The frame through B"]
    figure, row = panels(titles, 215, width_ratios=[3, 4, 3, 4])
    patterns = lfrig.load_decoder("static").patterns
    for pattern, frame, pair in zip(patterns, capture.coded_frames(), row.reshape(2, 2), strict=True):
        words = (frame / pattern.mean()).clip(0, 1) * 65535
        colours = cv2.cvtColor(words.astype(np.uint16), cv2.COLOR_BayerRGGB2RGB)
        pair[0].imshow(pattern, "gray", vmin=0, vmax=1)
        pair[1].imshow(field.picture(colours[CLOSE_UP]))
    figure.savefig(FOLDER / "frames.jpg", pil_kwargs=JPEG)


def draw_view_and_epis(field, scratch):
    lfrig.export(field, scratch / "figure.png", "figure", style=PictureStyle(crosshair=BALLOONS))
    with Image.open(scratch / "figure.png") as picture:
        picture.thumbnail((WIDTH_PX, 800))
        picture.convert("RGB").save(FOLDER / "figure.jpg", **JPEG)


def draw_depth(field, scratch):
    lfrig.export(field, scratch / "depth.tif", "depth", geometry=LENS)
    depth_mm, confidence = tifffile.imread(scratch / "depth.tif")
    figure, (left, right) = panels(["depth_mm (grey is unknown)", "confidence"], 315)
    colours = matplotlib.colormaps["viridis_r"].with_extremes(bad="grey")
    figure.colorbar(left.imshow(depth_mm, colours, vmin=450, vmax=560), label="mm", shrink=0.8)
    figure.colorbar(right.imshow(confidence, "gray", vmin=0, vmax=1), shrink=0.8)
    figure.savefig(FOLDER / "depth.jpg", pil_kwargs=JPEG)
    x, y = BALLOONS
    print(f"The balloons are {depth_mm[y, x]:.0f} mm away. {np.isnan(depth_mm).mean():.0%} is unknown.")


if __name__ == "__main__":
    draw_calibration()
    with lfrig.Rig.simulated() as rig:
        capture = rig.capture()
    field = capture.light_field()
    draw_coded_frames(capture, field)
    with tempfile.TemporaryDirectory() as scratch:
        draw_view_and_epis(field, Path(scratch))
        draw_depth(field, Path(scratch))
