"""Exports that appear all at once: one light field, a recording as one array, and movies."""

import io
import math
import os
import time
from collections.abc import Iterator

from lfrig.core.arrays import Array
from lfrig.core.files import read_json
from lfrig.core.output import write_whole
from lfrig.lightfield.formats import movies
from lfrig.lightfield.formats.pictures import orbit_viewpoint
from lfrig.lightfield.formats.sidecar import Sidecar, publish
from lfrig.lightfield.formats.views import each_picture, write_npy_header, write_npy_values
from lfrig.lightfield.formats.writers import FORMATS
from lfrig.storage.export_job import CHECKPOINT_S, ExportJob

ORBIT_PICTURES, ORBIT_S = 48, 1.92


def write_one(job: ExportJob) -> None:
    with job.claim(folder=not FORMATS[job.form].suffix) as output:
        job.require_space(1)
        for _, field in job.fields(job.frames):
            assert field is not None  # or `require_space` would have raised its error
            job.write(field, output.draft)
        publish(output, job.sidecar(job.frames))


def write_array(job: ExportJob) -> None:
    """A .npy file with a leading axis of time. Only what was synced and noted counts as done."""
    with job.claim(folder=False, resumable=True) as output:
        output.take_up(job.digest_with_frames)
        notes = output.draft.with_name("progress.json")
        header = io.BytesIO()
        write_npy_header(header, (0, *job.shape))
        start, size = header.tell(), 4 * math.prod(job.shape)
        earlier = read_json(notes, Sidecar) if notes.exists() and output.draft.exists() else None
        if earlier and output.draft.stat().st_size < start + len(earlier.frames) * size:
            earlier = None
        written = earlier.frames if earlier else []
        left = [index for index in job.frames if not written or index > written[-1]]
        if earlier:
            job.recall(earlier, left)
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
                    write_npy_values(file, field)
                    del field
                    written.append(index)
                    if time.monotonic() - noted > CHECKPOINT_S:
                        noted = checkpoint()
            finally:
                checkpoint()
            file.truncate()
            file.seek(0)
            write_npy_header(file, (len(written), *job.shape))
        publish(output, job.sidecar(written))


def write_movie(job: ExportJob) -> None:
    with job.claim(folder=False) as output:
        orbit = job.form == "orbit"
        movies.require_room(
            job.out, math.prod(job.shape[2:4]) * (ORBIT_PICTURES if orbit else len(job.frames))
        )
        shown: list[int] = []
        pictures = _orbit(job, shown) if orbit else _over_time(job, shown)
        movies.write_movie(output.draft, pictures, str(job.description.provenance))
        publish(output, job.sidecar(shown))


def _orbit(job: ExportJob, shown: list[int]) -> Iterator[tuple[float, Array]]:
    """Of the first light field, whose frame is added to `shown`."""
    index, field = next((index, field) for index, field in job.fields(job.frames) if field is not None)
    shown.append(index)
    viewpoints = [orbit_viewpoint(step / ORBIT_PICTURES, field.grid - 1) for step in range(ORBIT_PICTURES)]
    for step, picture in enumerate(each_picture(field, viewpoints, job.style.brightness)):
        job.progress("Exporting", step + 1, ORBIT_PICTURES)
        yield step * ORBIT_S / ORBIT_PICTURES, picture


def _over_time(job: ExportJob, shown: list[int]) -> Iterator[tuple[float, Array]]:
    """The central views. Their frames are added to `shown`."""
    times = job.source.times_s
    assert times is not None
    for index, field in job.fields(job.frames):
        if field is None:
            continue
        shown.append(index)
        picture = field.picture(field.view(field.centre, field.centre), job.style.brightness)
        del field
        yield times[index] - times[shown[0]], picture
