"""The one way to disk: claim a name, write aside, sync, and publish by renaming."""

import json
import os
import re
import shutil
import time
import zlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from lfrig.core.errors import BusyError, ExistsError, LfrigError

Move = tuple[Path, Path]
_PREFIX = ".lfrig-"
_JOURNAL = "moves.json"
_SYNCS_AT_ONCE = 8  # a disk confirms several files in about the time of one
_ON_WINDOWS = os.name == "nt"
_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_LONGEST_WINDOWS_NAME = 255  # a longer one is reported as merely missing, until it is written
_WINDOWS_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
# Windows' virus scanners and indexers hold fresh files for a moment.
_RENAME_PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8) if _ON_WINDOWS else ()


class Output:
    """The exclusive right, among threads and processes, to write one file or folder.

    Write to `draft`, then `publish`. Leaving the `with` block, or `release`, discards what is unpublished.

    Args:
        path: The user's name for it. Errors show this one.
        overwrite: Whether something that is there may be replaced.
        folder: Whether it is a folder, in which case `draft` is to be made as one.
        resumable: Whether a draft that was left may be of use. Then call `take_up` before writing.
        inputs: Files and folders that are being read, which must stay as they are.
        wait_s: How long to wait for another writer, before refusing.
    """

    def __init__(
        self,
        path: Path,
        overwrite: bool = False,
        *,
        folder: bool = False,
        resumable: bool = False,
        inputs: Collection[Path] = (),
        wait_s: float = 0,
    ) -> None:
        if _ON_WINDOWS:
            _check_windows_name(path)
        self.path, self._overwrite, self._keeps_draft = path, overwrite, resumable
        self.target = _real(path)  # through links, so that each file has one claim
        self._inputs = {_real(file) for file in inputs}
        self._work = _work_folder(self.target)
        self.draft = self._work / "new" / (self.target.name if folder else path.name)
        self.scratch = self._work / "scratch"  # for what is not whole enough even for the draft
        self._lock = filelock.FileLock(self._work.with_suffix(".lock"), timeout=wait_s, thread_local=False)
        with self.naming_errors():
            if not os.path.isdir(self.target.anchor):  # noqa: PTH112 (a drive that is not ready raises)
                raise missing_drive(path)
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
                if not resumable:
                    self.take_up(None)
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

    def take_up(self, job: str | None) -> None:
        """Start with the draft that was left for this same job, if any, and leave it if interrupted.

        Args:
            job: Identifies the source's content and every option. None starts afresh, and leaves nothing.
        """
        label, self._keeps_draft = self._work / "job", job is not None
        if job is None or not label.exists() or label.read_bytes() != job.encode():
            label.unlink(missing_ok=True)
            remove(self._work)
        remove(self.scratch)
        self.scratch.mkdir(parents=True)
        self.draft.parent.mkdir(exist_ok=True)
        if job is not None:
            label.write_bytes(job.encode())

    def spare_inputs(self, doomed: Collection[Path]) -> None:
        """Refuse to delete or replace these, if an input is among them or inside one."""
        places = set(doomed)
        for file in self._inputs:
            if places.intersection((file, *file.parents)):
                raise LfrigError(f"Writing {self.path} would replace its input {file}. Choose another name.")

    def publish(self, retired: Collection[Path] = (), manifest: Path | None = None) -> None:
        """Put the draft in place. A folder's entries join those that are there; this may be repeated.

        Args:
            retired: What lfrig's own manifest lists under `target`, and goes away in the same step.
            manifest: A file in the draft, or beside it, that describes it. Its old version leaves first and
                it arrives last, so that it never describes anything else.
        """
        with self.naming_errors():
            sync(self.draft.parent)
            if not self._overwrite:
                self._refuse_existing()  # another program may have taken the name meanwhile
            arriving = list(_merged(self.draft, self.target, set(retired)))
            if manifest is not None and manifest.parent != self.draft:
                arriving += _merged(manifest, self.target.with_name(manifest.name), set())
            arriving.sort(key=lambda move: move[0] == manifest)
            leaving = list(retired)
            if len(arriving) > 1:
                # Old parts go first, so that old and new are never seen together.
                replaced = [new for _, new in arriving[::-1] if new != self.target and os.path.lexists(new)]
                leaving = list(dict.fromkeys(replaced + leaving))
            self.spare_inputs(leaving)
            trash = self._work / "old"
            trash.mkdir(exist_ok=True)
            self._move([(old, trash / str(number)) for number, old in enumerate(leaving)] + arriving)
            self._overwrite = True  # what is there now is this writer's own
            remove(trash)
            remove(self.draft)

    def release(self) -> None:
        if not self._lock.is_locked:
            return
        try:
            self._finish_moves()
            if not (self._keeps_draft and self.draft.exists()):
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
        if self.target in self._inputs:
            raise LfrigError(f"{self.path} is the input itself. Choose another name.")
        if not self._overwrite:
            self._refuse_existing()
        if self.target.exists() and not (self.target.is_dir() if folder else self.target.is_file()):
            wanted = "folder" if folder else "file"
            raise LfrigError(f"{self.path} already exists, and is not a {wanted}. Choose another name.")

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


def missing_drive(path: Path) -> LfrigError:
    return LfrigError(f"{path} is on a drive that is not there. Connect it, or choose another place.")


def is_taken(path: Path) -> bool:
    """Whether writing there would replace or join something. An empty folder is free."""
    if path.is_dir():
        return any(not entry.name.startswith(_PREFIX) for entry in path.iterdir())
    return path.exists()


def is_half_replaced(path: Path) -> bool:
    """Whether a writer was killed between the renames that publish it."""
    return (_work_folder(_real(path)) / _JOURNAL).exists()


def rename(old: Path, new: Path) -> None:
    for pause_s in _RENAME_PAUSES_S:
        with suppress(PermissionError):
            old.replace(new)
            return
        time.sleep(pause_s)
    old.replace(new)


def remove(path: Path) -> None:
    """Only for a writer's own drafts."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    """For a writer's own notes among its drafts: after any interruption the file is the old or the new."""
    unfinished = path.with_name(f"{_PREFIX}note")
    unfinished.write_bytes(data)
    sync(unfinished)
    rename(unfinished, path)


def sync(path: Path) -> None:
    """Have a file, or a folder with all that is in it, survive a power cut."""
    if path.is_dir():
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list(pool.map(_sync_entry, path.rglob("*")))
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


def _check_windows_name(path: Path) -> None:
    """Windows would take some of these without an error: as a device, a hidden stream, or another name."""
    for name in path.parts[bool(path.anchor) :]:
        if forbidden := _WINDOWS_FORBIDDEN.search(name):
            cause = f"allows no {forbidden[0]!r} in a name"
        elif device := _WINDOWS_DEVICE.fullmatch(name):
            cause = f"keeps the name {device[1]} for a device"
        elif name != ".." and name.endswith((".", " ")):
            cause = "drops a dot or a space at the end of a name"
        elif len(name.encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_WINDOWS_NAME:
            cause = f"allows {_LONGEST_WINDOWS_NAME} characters in a name"
        else:
            continue
        raise LfrigError(f"{path} cannot be used: Windows {cause}. Choose another name.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _work_folder(target: Path) -> Path:
    """Beside the target; or inside a folder that exists, whose parent may be closed or on another disk."""
    # A checksum, since the name itself may be as long as the disk allows. Some disks ignore case.
    name = f"{_PREFIX}{zlib.crc32(os.fsencode(target.name.casefold())):08x}.partial"
    beside = target.parent / name
    in_use = os.path.lexists(beside) or os.path.lexists(beside.with_suffix(".lock"))
    return target / f"{_PREFIX}here.partial" if os.path.isdir(target) and not in_use else beside  # noqa: PTH112


def _merged(draft: Path, target: Path, retired: set[Path]) -> Iterator[Move]:
    """The fewest renames that put everything in `draft` at `target`."""
    if target in retired:
        yield draft, target
    elif draft.is_dir() and target.is_dir():
        for entry in sorted(draft.iterdir()):
            if not entry.name.startswith(_PREFIX):
                yield from _merged(entry, target / entry.name, retired)
    elif target.is_dir() or (draft.is_dir() and os.path.lexists(target)):
        raise LfrigError(f"{target} is in the way, and is not lfrig's to delete. Move it elsewhere.")
    else:
        yield draft, target
