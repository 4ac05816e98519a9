"""Exports that appear all at once: one light field, a recording as one array, and movies."""

import io
import math
import os
import time
from collections.abc import Iterator

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import read_json, require_space
from lfrig.core.output import write_whole
from lfrig.lightfield.formats import movies
from lfrig.lightfield.formats.pictures import orbit_viewpoint
from lfrig.lightfield.formats.sidecar import Sidecar, publish
from lfrig.lightfield.formats.writers import FORMATS
from lfrig.storage.export_job import CHECKPOINT_S, ExportJob

ORBIT_PICTURES, ORBIT_S = 48, 1.92
MAX_GIF_PIXELS = 2e9  # a GIF is assembled in memory


def write_one(job: ExportJob) -> None:
    with job.claim(folder=not FORMATS[job.form].suffix) as output:
        job.require_space(1)
        for _ in job.fields(job.frames):
            job.write(job.first, output.draft)
        publish(output, job.sidecar(job.frames))


def write_array(job: ExportJob) -> None:
    """A .npy file with a leading axis of time. Only what was synced and noted counts as done."""
    with job.claim(folder=False, resumable=True) as output:
        output.take_up(job.digest_with_frames)
        notes = output.draft.with_name("progress.json")
        start, size = len(_array_header(0, job.first.shape)), 4 * math.prod(job.first.shape)
        written: list[int] = []
        if notes.exists() and output.draft.exists():
            earlier = read_json(notes, Sidecar)
            if output.draft.stat().st_size >= start + len(earlier.frames) * size:
                written = earlier.frames
                job.recall(earlier, [index for index in job.frames if not written or index > written[-1]])
        left = [index for index in job.frames if not written or index > written[-1]]
        job.require_space(len(left))
        with output.draft.open("r+b" if written else "wb") as file:

            def checkpoint() -> float:
                file.flush()
                os.fsync(file.fileno())
                write_whole(notes, job.sidecar(written).to_bytes())
                return time.monotonic()

            noted = time.monotonic()
            file.seek(start + len(written) * size)
            try:
                for index, field in job.fields(left):
                    if field is None:
                        continue
                    for row, column in np.ndindex(field.grid, field.grid):
                        file.write(np.ascontiguousarray(field.view(row, column), "<f4").data)
                    written.append(index)
                    if time.monotonic() - noted > CHECKPOINT_S:
                        noted = checkpoint()
            finally:
                checkpoint()
            file.truncate()
            file.seek(0)
            file.write(_array_header(len(written), job.first.shape))
        publish(output, job.sidecar(written))


def _array_header(count: int, shape: tuple[int, ...]) -> bytes:
    """NumPy pads it, so that its length is the same for any count."""
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (count, *shape)}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def write_movie(job: ExportJob) -> None:
    with job.claim(folder=False) as output:
        orbit, gif = job.form == "orbit", job.out.suffix.lower() == ".gif"
        pixels = job.first.height * job.first.width * (ORBIT_PICTURES if orbit else len(job.frames))
        if gif and pixels > MAX_GIF_PIXELS:
            raise LfrigError(
                f"A GIF may hold {MAX_GIF_PIXELS / 1e9:.0f} gigapixels in all. "
                "Export an MP4, or fewer --frames."
            )
        require_space(job.out, pixels * (0.7 if gif else 0.1))
        shown: list[int] = []
        pictures = _orbit(job, shown) if orbit else _over_time(job, shown)
        movies.write_movie(output.draft, pictures, str(job.first.provenance))
        publish(output, job.sidecar(shown))


def _orbit(job: ExportJob, shown: list[int]) -> Iterator[tuple[float, Array]]:
    index, field = next((index, field) for index, field in job.fields(job.frames) if field is not None)
    shown.append(index)
    for step in range(ORBIT_PICTURES):
        job.progress("Exporting", step + 1, ORBIT_PICTURES)
        view = field.view(*orbit_viewpoint(step / ORBIT_PICTURES, field.grid - 1))
        yield step * ORBIT_S / ORBIT_PICTURES, field.picture(view, job.style.brightness)


def _over_time(job: ExportJob, shown: list[int]) -> Iterator[tuple[float, Array]]:
    times = job.source.times_s
    assert times is not None
    for index, field in job.fields(job.frames):
        if field is not None:
            shown.append(index)
            view = field.view(field.centre, field.centre)
            yield times[index] - times[shown[0]], field.picture(view, job.style.brightness)
