"""Listing a thousand files, with and without their summaries; and thumbnails, trimming and comparing."""

import os
import tarfile
import time
from pathlib import Path

from common import row, scratch

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Scene
from lfrig.storage import compare, summarise_folder, thumbnail

FILES, FULL_SIZE = 1000, (1036, 1384)


def processor_s(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def many(path):
    """Links, which spare the disk. The file is therefore in the system's cache."""
    folder = scratch(f"many-{path.stem}")
    folder.mkdir()
    for number in range(FILES):
        os.link(path, folder / f"{number:04d}.h5")
    return folder


with lfrig.Rig.simulated(Scene.flat(FULL_SIZE, 5, 0.5), clock=VirtualClock()) as rig:
    capture = rig.capture("static-live")
    still = capture.save(scratch("still.h5"))
    take = rig.record(scratch("take.h5"), frames=12, model="dynamic-live").path
with tarfile.open(Path(__file__).parent.parent / "tests" / "fixtures" / "lfrig-0.1.tar.xz") as archive:
    archive.extractall(scratch("old"), filter="data")
new, old = many(still), many(scratch("old") / "capture.h5")
field = capture.light_field("static-live")
thumbnail(still)
with lfrig.open_recording(take) as recording:
    for name, work in {
        f"List {FILES} files": lambda: summarise_folder(new),
        f"List {FILES} files of lfrig 0.1": lambda: summarise_folder(old),
        "List those again": lambda: summarise_folder(old),
        "A thumbnail": lambda: thumbnail(still),
        "Trim to 8 light fields": lambda: lfrig.export(recording, scratch("part.h5"), frames=slice(2, 10)),
        "Compare two light fields": lambda: compare(field, field),
    }.items():
        row(name, f"{processor_s(work):.3f} s")
