"""A recording as a folder with an entry for each light field."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from lfrig.core.errors import ExistsError, LfrigError
from lfrig.core.output import Output, is_taken, remove, rename, sync, write_whole
from lfrig.lightfield.formats.sidecar import FOLDER_SIDECAR, Sidecar, publish, read_manifest
from lfrig.storage.export_job import CHECKPOINT_S, ExportJob


def write_series(job: ExportJob) -> None:
    """Entries appear one by one in a new folder, or among other parts of the same job.

    In place of anything else, they are gathered aside until all are whole.
    """
    with job.claim(folder=True, resumable=True, joins=True) as output:
        there, taken = read_manifest(output.target), is_taken(output.target)
        same = there is not None and there.job == job.digest
        if taken and not same and not job.overwrite:
            holds = ", and holds an export of another source or with other options" if there else ""
            raise ExistsError(
                f"{job.out} already exists{holds}. Choose another name, or allow it with --overwrite."
            )
        direct = same or not taken
        output.take_up(None if direct else job.digest_with_frames)
        series = _Series(job, output, direct, there if direct else read_manifest(output.draft))
        try:
            series.write()
        except BaseException:
            with suppress(OSError, LfrigError):  # the first error is the one to tell
                series.add_waiting()
            with suppress(OSError, LfrigError):
                series.checkpoint()
            raise
        series.checkpoint()
        if not direct:
            publish(output, series.sidecar())


class _Series:
    """The sidecar lists each entry before it is there, as pending, so that none is ever unaccounted for."""

    def __init__(self, job: ExportJob, output: Output, direct: bool, earlier: Sidecar | None) -> None:
        self._job, self._output, self._direct = job, output, direct
        self._folder = output.target if direct else output.draft
        self._earlier = earlier = earlier or job.sidecar([])
        self._files, self._frames, self._pending = earlier.files, set(earlier.frames), set(earlier.pending)
        if job.overwrite and direct and self._pending.isdisjoint(job.frames):
            self._left = list(job.frames)  # nothing was interrupted, so it is wanted anew
        else:
            self._left = [index for index in job.frames if not self._is_done(index)]
        for index in set(self._left) - self._frames:
            if (path := self._folder / earlier.entry(index)).exists() and not job.overwrite:
                raise ExistsError(f"{path} already exists. Move it, or allow replacing it with --overwrite.")
        job.recall(earlier, self._left)
        self._frames.update(self._left)
        self._pending.update(self._left)
        self._noted: float | None = None  # when the sidecar was last written
        # An entry that is whole, and is being synced while the next one is written.
        self._waiting: tuple[int, Future[None]] | None = None

    def write(self) -> None:
        self._job.require_space(len(self._left))
        with ThreadPoolExecutor(1, "lfrig-sync") as syncing:
            for index, field in self._job.fields(self._left):
                if field is None:
                    self._pass_over(index)
                    continue
                self._job.write(field, self._in_scratch(index))
                del field
                self.add_waiting()
                self._waiting = index, syncing.submit(sync, self._in_scratch(index))
                if self._noted is not None and time.monotonic() - self._noted > CHECKPOINT_S:
                    self.checkpoint()
            self.add_waiting()

    def add_waiting(self) -> None:
        """Put the entry that was last written into the folder, once the disk has it."""
        if self._waiting is None:
            return
        (index, synced), self._waiting = self._waiting, None
        synced.result()
        entry, draft = self._in_scratch(index), self._output.draft
        if self._noted is None:
            self._files = sorted(path.name for path in entry.iterdir()) if entry.is_dir() else []
            self._note()
        draft.mkdir(exist_ok=True)
        remove(draft / entry.name)
        rename(entry, draft / entry.name)
        if self._direct:
            self._output.publish()
        self._pending.discard(index)

    def sidecar(self) -> Sidecar:
        return self._job.sidecar(
            sorted(self._frames),
            job=self._job.digest,
            files=self._files,
            pending=sorted(self._pending),
            complete=not self._pending,
        )

    def checkpoint(self) -> None:
        if self._noted is not None or self._earlier.frames:
            self._note()

    def _note(self) -> None:
        manifest = self._output.draft / FOLDER_SIDECAR
        manifest.parent.mkdir(exist_ok=True)
        write_whole(manifest, self.sidecar().to_bytes())
        if self._direct:
            self._output.publish(manifest=manifest)
        self._noted = time.monotonic()

    def _is_done(self, index: int) -> bool:
        entry = self._folder / self._earlier.entry(index)
        written = index in self._frames and index not in self._pending
        return written and all(path.is_file() for path in [entry / name for name in self._files] or [entry])

    def _in_scratch(self, index: int) -> Path:
        return self._output.scratch / self._earlier.entry(index)

    def _pass_over(self, index: int) -> None:
        """For a frame that has no light field after all."""
        if not (self._folder / self._earlier.entry(index)).exists():
            self._frames.discard(index)
        self._pending.discard(index)
