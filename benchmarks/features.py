"""Seconds, processor seconds and added memory of each feature, through Python. Linux only.

Usage: features.py [PART[=OPTION,...]]...

    exports[=SIZE,...]  Every form of export of one decoded light field, and comparing (320×240, 1384×1036)
    tabs[=SIZE,...]     A picture or a movie of each of the window's tabs
    imports[=GRID,PX]   A light field from elsewhere, in each form (17×17 views of 512 px)
    recordings          A recording of 10 frames, and one of an hour, both of tiny frames
    library             A folder of 1000 files

Without a part it runs them all. A size is written as 5472x3648. Where the processor's time is no more than
the seconds, more cores would not help. The variable ONLY, a regular expression, chooses rows.
"""

import copy
import os
import re
import shutil
import sys
import tarfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from common import memory_mb, row, scratch

# isort: split
import cv2
import numpy as np
import scipy.io
import tifffile
from inputs import LENGTHS, capture_file, capture_of, recording_file
from PySide6.QtGui import QGuiApplication

import lfrig
from lfrig.app.window import tab_pictures
from lfrig.app.window.drawing import Subject, ViewState, draw
from lfrig.core.process import return_free_memory
from lfrig.core.prompts import no_progress
from lfrig.drivers.simulated import Scene
from lfrig.lightfield.formats.writers import FORMATS
from lfrig.storage import compare, open_source, summarise_folder, thumbnail

USUAL_SIZES = ("320x240", "1384x1036")
LENS = lfrig.Geometry.from_lens(25, 1.4, 6.45, 500)
OUT = scratch("out")
LIBRARY_FILES, SERIES_FRAMES = 1000, 200


def measure(name, work, quietly=False):
    """Whatever `work` writes into `OUT` is deleted afterwards."""
    OUT.mkdir()
    return_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts afresh
    before_mb, wall, processor = memory_mb(), time.perf_counter(), time.process_time()
    try:
        work()
        added_gb = (memory_mb("VmHWM") - before_mb) / 1000
        cells = [time.perf_counter() - wall, time.process_time() - processor, added_gb]
    except lfrig.LfrigError as error:
        cells = [f"refused: {error}"]
    if not quietly:
        row(name, *cells)
    shutil.rmtree(OUT)


def measure_all(title, works):
    row(title, "Seconds", "Processor seconds", "Added GB")
    for name, work in works.items():
        if re.search(os.environ.get("ONLY", ""), name):
            measure(name, work)


def at_each_size(works_for, sizes):
    """`works_for` gets a light field. A tiny one comes first, and loads what they need."""
    for size in (None, *(sizes or USUAL_SIZES)):
        width, height = map(int, (size or "96x64").split("x"))
        field = capture_of((height, width), "static-live").light_field("static-live")
        field.geometry = LENS
        if size:
            measure_all(f"{width}×{height}", works_for(field))
        else:
            for name, work in works_for(field).items():
                measure(name, work, quietly=True)


def exports(*sizes):
    def works_for(field):
        def export(form, suffix):  # of a copy, so that none profits from what another has worked out
            return lambda: lfrig.export(copy.copy(field), OUT / f"a{suffix}", form)

        return {
            **{form.description: export(name, form.suffix) for name, form in FORMATS.items()},
            "Figure, PDF": export("figure", ".pdf"),
            "Orbit, MP4": export("orbit", ".mp4"),
            "Orbit, GIF": export("orbit", ".gif"),
            "One refocus": lambda: copy.copy(field).refocus(1.3),
            "Compare": lambda: compare(field, field),
        }

    at_each_size(works_for, sizes)


def tabs(*sizes):
    def works_for(field):
        def drawing(mode):
            return draw(Subject(copy.copy(field), {}), ViewState(mode), None)

        def picture(mode):
            tab_pictures.save_picture([drawing(mode)], OUT / "a.png", False, ())

        def movie(mode):
            tab_pictures.save_movie(
                tab_pictures.in_a_loop(drawing(mode)), OUT / "a.mp4", False, (), no_progress
            )

        return {
            **{f"Show {mode}": partial(drawing, mode) for mode in ("View", "Refocus", "Disparity", "Mosaic")},
            **{f"Picture of {mode}": partial(picture, mode) for mode in ("Disparity", "Mosaic")},
            **{f"Movie of {mode}": partial(movie, mode) for mode in ("View", "Refocus")},
        }

    application = QGuiApplication(["lfrig", "-platform", "offscreen"])  # for the colour bar's text
    at_each_size(works_for, sizes)
    application.shutdown()


def foreign_files(grid, side_px):
    """The same 8-bit views in each form, as other software writes them."""
    scene, folder = Scene.procedural((side_px, side_px), grid, depth=0.3), scratch(f"foreign-{grid}")
    views = np.array([cv2.convertScaleAbs(scene.backdrop(view), alpha=1 / 257) for view in range(grid**2)])
    (folder / "views").mkdir(parents=True)
    for number, view in enumerate(views):
        cv2.imwrite(str(folder / "views" / "out_{:02d}_{:02d}.png".format(*divmod(number, grid))), view)
    tifffile.imwrite(folder / "stack.tif", views)
    views = views.reshape(grid, grid, side_px, side_px, 3)
    np.save(folder / "array.npy", views)
    scipy.io.savemat(folder / "array.mat", {"LF": views})
    for name, axes in (("mosaic", (0, 2, 1, 3, 4)), ("lenslets", (2, 0, 3, 1, 4))):
        cv2.imwrite(str(folder / f"{name}.png"), views.transpose(axes).reshape(grid * side_px, -1, 3))
    return folder


def imports(grid=17, side_px=512):
    def works_for(folder):
        field = lfrig.read_light_field(folder / "array.npy")
        return {
            **{
                f"Import {path.name}": partial(lfrig.read_light_field, path)
                for path in sorted(folder.iterdir())
            },
            "Import the central 5×5": partial(lfrig.read_light_field, folder / "views", central=5),
            "Refocus": lambda: copy.copy(field).refocus(0.4),
            "Disparity": lambda: copy.copy(field).disparity(),
            "Show Mosaic": lambda: draw(Subject(field, {}), ViewState("Mosaic"), None),
            "Compare": lambda: compare(field, field),
            "Export PNG views": lambda: lfrig.export(field, OUT / "views"),
            "Export a refocus stack": lambda: lfrig.export(copy.copy(field), OUT / "stack", "refocus"),
        }

    for name, work in works_for(foreign_files(5, 96)).items():
        measure(name, work, quietly=True)
    measure_all(f"{grid}×{grid} views of {side_px} px", works_for(foreign_files(int(grid), int(side_px))))


def recordings():
    def works_for(source):
        export, last = partial(lfrig.export, source), source.frames[-1]
        return {
            "Open": lambda: open_source(source.inputs[0], "dynamic-live").close(),
            "`info`": source.info,
            "The last light field": lambda: source.light_field(last).views(),
            "Frame times": lambda: export(OUT / "times.csv"),
            "Trim to the last 1000 frames": lambda: export(OUT / "part.h5", frames=slice(-1000, None)),
            f"A movie of {SERIES_FRAMES} frames": lambda: export(OUT / "a.mp4", frames=slice(SERIES_FRAMES)),
            f"Mosaics of {SERIES_FRAMES} frames": lambda: export(
                OUT / "a", "mosaic", frames=slice(SERIES_FRAMES)
            ),
        }

    for title, frames in LENGTHS.items():
        with closing(open_source(path := recording_file(frames), "dynamic-live")) as source:
            if frames < SERIES_FRAMES:
                for name, work in works_for(source).items():
                    measure(name, work, quietly=True)
            measure_all(title, works_for(source))
        path.unlink()


def many(path):
    """Links, which spare the disk. The file is therefore in the system's cache."""
    folder = scratch(f"many-{path.stem}")
    folder.mkdir()
    for number in range(LIBRARY_FILES):
        os.link(path, folder / f"{number:04d}.h5")
    return folder


def library():
    with tarfile.open(Path(__file__).parent.parent / "tests" / "fixtures" / "lfrig-0.1.tar.xz") as archive:
        archive.extractall(scratch("old"), filter="data")
    still = capture_file((1036, 1384))
    new, old = many(still), many(scratch("old") / "capture.h5")
    thumbnail(still)
    works = {
        "List them": lambda: summarise_folder(new),
        "List files of lfrig 0.1": lambda: summarise_folder(old),
        "List those again": lambda: summarise_folder(old),
        "A thumbnail": lambda: thumbnail(still),
    }
    measure_all(f"{LIBRARY_FILES} files", works)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exports, tabs, imports, recordings, library)}
    for chosen in sys.argv[1:] or parts:
        name, _, options = chosen.partition("=")
        parts[name](*options.split(",") if options else ())
