"""The one way to disk: claim a name, write aside, sync, and publish by renaming."""

import json
import os
import shutil
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from lfrig.core.errors import BusyError, ExistsError, LfrigError

Move = tuple[Path, Path]
_PREFIX = ".lfrig-"
_JOURNAL = "moves.json"
# Windows' virus scanners and indexers hold fresh files for a moment.
_RENAME_PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8) if os.name == "nt" else ()


class Output:
    """The exclusive right, among threads and processes, to write one file or folder.

    Write to `draft`, then `publish`. Leaving the `with` block, or `release`, discards what is unpublished.

    Args:
        path: The user's name for it. Errors show this one.
        overwrite: Whether something that is there may be replaced.
        folder: Whether it is a folder, in which case `draft` is to be made as one.
        job: Identifies the source's content and every option. A draft that was left with the same `job` is
            taken up again, and one that is unpublished is kept for that.
        wait_s: How long to wait for another writer, before refusing.
    """

    def __init__(
        self, path: Path, overwrite: bool = False, *, folder: bool = False, job: str = "", wait_s: float = 0
    ) -> None:
        self.path, self._overwrite, self._job = path, overwrite, job
        self.target = Path(os.path.realpath(path))  # through links, so that each file has one claim
        self._work = _work_folder(self.target)
        self.draft = self._work / "new" / self.target.name
        self.scratch = self._work / "scratch"  # for what is not whole enough even for the draft
        self._lock = filelock.FileLock(self._work.with_suffix(".lock"), timeout=wait_s, thread_local=False)
        with self.naming_errors():
            self._work.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise BusyError(
                    f"{path} is being written by another command or window. "
                    "Wait for that, or choose another name."
                ) from None
            try:
                self._finish_moves()
                self._check_target(folder)
                self._prepare_work()
            except BaseException:
                self._unlock()
                raise

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self.naming_errors():
            self.release()
        if error is not None and (named := self._named(error)) is not error:
            raise named from error

    def publish(self, retired: Collection[Path] = (), beside: Collection[str] = ()) -> None:
        """Put the draft in place. A folder's entries join those that are there; this may be repeated.

        Args:
            retired: Files that lfrig's own manifest lists, and that go away in the same step.
            beside: Names of files next to the draft, such as a sidecar, that are published with it.
        """
        with self.naming_errors():
            sync(self.draft.parent)
            if not self._overwrite:
                self._refuse_existing()  # another program may have taken the name meanwhile
            companions = [(self.draft.with_name(name), self.target.with_name(name)) for name in beside]
            arriving = list(_merged(self.draft, self.target)) + companions
            leaving = list(retired)
            if len(arriving) > 1:
                # Old parts go first, so that old and new are never seen together.
                leaving += [new for _, new in arriving if new != self.target and os.path.lexists(new)]
            trash = self._work / "old"
            trash.mkdir(exist_ok=True)
            removals = [(old, trash / str(number)) for number, old in enumerate(dict.fromkeys(leaving))]
            self._move(removals + arriving)
            self._overwrite = True  # what is there now is this writer's own
            self._job = ""
            shutil.rmtree(trash, ignore_errors=True)

    def release(self) -> None:
        if not self._lock.is_locked:
            return
        try:
            self._finish_moves()
            if not (self._job and self.draft.exists()):
                shutil.rmtree(self._work, ignore_errors=True)
        finally:
            self._unlock()

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Have errors speak of the user's path, never of a draft's."""
        try:
            yield
        except (OSError, LfrigError) as error:
            if (named := self._named(error)) is error:
                raise
            raise named from error

    def _named(self, error: BaseException) -> BaseException:
        if isinstance(error, LfrigError):
            error.args = (str(error).replace(str(self.draft), str(self.path)),)
        if not isinstance(error, OSError):
            return error
        if error.filename is None:
            ours = type(error) is OSError or _PREFIX in str(error)
        else:
            file = Path(os.fsdecode(error.filename))
            ours = _PREFIX in str(file) or file.is_relative_to(self.target) or file in self.target.parents
        if not ours:
            return error
        cause = os.strerror(error.errno) if error.errno else "writing failed"
        return LfrigError(
            f"{self.path} cannot be used: {cause}. "
            "Check the name, its permissions and the disk, and that no other program has it open."
        )

    def _refuse_existing(self) -> None:
        if is_taken(self.target):
            raise ExistsError(
                f"{self.path} already exists. Choose another name, or allow it with --overwrite."
            )

    def _check_target(self, folder: bool) -> None:
        with suppress(FileNotFoundError):
            self.target.stat()  # a name that the disk cannot hold fails now, not after the work
        if not self._overwrite:
            self._refuse_existing()
        if self.target.exists() and not (self.target.is_dir() if folder else self.target.is_file()):
            wanted = "folder" if folder else "file"
            raise LfrigError(f"{self.path} already exists, and is not a {wanted}. Choose another name.")

    def _prepare_work(self) -> None:
        label = self._work / "job"
        if not (self._job and label.exists() and label.read_bytes() == self._job.encode()):
            label.unlink(missing_ok=True)
            if self._work.exists():
                shutil.rmtree(self._work)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        self.draft.parent.mkdir(exist_ok=True)
        if self._job:
            label.write_bytes(self._job.encode())

    def _move(self, moves: list[Move]) -> None:
        """Several renames count as one: a failure undoes them, and after a kill the next claim ends them."""
        journal = self._work / _JOURNAL
        if len(moves) > 1:
            relative = [[os.path.relpath(path, self._work) for path in move] for move in moves]
            write_whole(journal, json.dumps(relative).encode())
        undo: list[Move] | None = []
        try:
            for old, new in moves:
                replaces = os.path.lexists(new)
                rename(old, new)
                if undo is not None and not replaces:
                    undo.append((new, old))
                else:
                    undo = None
        except OSError:
            if undo is not None:
                for new, old in reversed(undo):
                    rename(new, old)
                journal.unlink(missing_ok=True)
            raise
        for folder in {new.parent for _, new in moves if not new.is_relative_to(self._work)}:
            _sync_entry(folder)
        journal.unlink(missing_ok=True)

    def _finish_moves(self) -> None:
        journal = self._work / _JOURNAL
        if not journal.exists():
            return
        for move in json.loads(journal.read_bytes()):
            old, new = (Path(os.path.normpath(self._work / path)) for path in move)
            if os.path.lexists(old) and (old.is_relative_to(self._work) or not os.path.lexists(new)):
                rename(old, new)
        journal.unlink()
        shutil.rmtree(self._work, ignore_errors=True)

    def _unlock(self) -> None:
        with suppress(OSError):  # on Windows it goes with the release
            Path(self._lock.lock_file).unlink()
        self._lock.release()


def is_taken(path: Path) -> bool:
    """Whether writing there would replace or join something. An empty folder is free."""
    if path.is_dir():
        return any(not entry.name.startswith(_PREFIX) for entry in path.iterdir())
    return path.exists()


def is_half_replaced(path: Path) -> bool:
    """Whether a writer was killed between the renames that publish it."""
    return (_work_folder(Path(os.path.realpath(path))) / _JOURNAL).exists()


def rename(old: Path, new: Path) -> None:
    for pause_s in _RENAME_PAUSES_S:
        with suppress(PermissionError):
            old.replace(new)
            return
        time.sleep(pause_s)
    old.replace(new)


def write_whole(path: Path, data: bytes) -> None:
    """For a writer's own notes among its drafts: after any interruption the file is the old or the new."""
    unfinished = path.with_name(f"{_PREFIX}note")
    unfinished.write_bytes(data)
    sync(unfinished)
    rename(unfinished, path)


def sync(path: Path) -> None:
    """Have a file, or a folder with all that is in it, survive a power cut."""
    if path.is_dir():
        for entry in path.iterdir():
            sync(entry)
    _sync_entry(path)


def _sync_entry(path: Path) -> None:
    folder = path.is_dir()
    try:
        descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        if not folder:  # Windows and some network disks cannot sync folders
            raise


def _work_folder(target: Path) -> Path:
    """Beside the target; or inside a folder that exists, whose parent may be closed or on another disk."""
    # A checksum, since the name itself may be as long as the disk allows. Some disks ignore case.
    name = f"{_PREFIX}{zlib.crc32(os.fsencode(target.name.casefold())):08x}.partial"
    beside = target.parent / name
    in_use = os.path.lexists(beside) or os.path.lexists(beside.with_suffix(".lock"))
    return target / f"{_PREFIX}here.partial" if os.path.isdir(target) and not in_use else beside  # noqa: PTH112


def _merged(draft: Path, target: Path) -> Iterator[Move]:
    """The fewest renames that put everything in `draft` at `target`."""
    if draft.is_dir() and target.is_dir():
        for entry in sorted(draft.iterdir()):
            if not entry.name.startswith(_PREFIX):
                yield from _merged(entry, target / entry.name)
    elif target.is_dir() or (draft.is_dir() and os.path.lexists(target)):
        raise LfrigError(f"{target} is in the way, and is not lfrig's to delete. Move it elsewhere.")
    else:
        yield draft, target
