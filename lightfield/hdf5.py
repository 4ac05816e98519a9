"""Opening lfrig's HDF5 files with errors that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError

FORMAT_VERSION = 1
MAX_ARRAY_BYTES = 4_000_000_000


def stamp(file: h5py.File, kind: str) -> None:
    file.attrs.update(format="lfrig", format_version=FORMAT_VERSION, kind=kind)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong with its contents."""
    try:
        yield
    except LfrigError:
        raise
    except BlockingIOError:
        raise LfrigError(f"{path} is still being written. Stop that recording first.") from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        cause = "cut short" if "truncated" in str(error) else "damaged"
        raise LfrigError(
            f"{path} is {cause} ({str(error).splitlines()[0]}). Copy it again from its source."
        ) from error


def open_stamped(path: Path, kinds: tuple[str, ...]) -> h5py.File:
    if not path.is_file():
        raise LfrigError(f"There is no file {path}. Check the name.")
    with reading(path):
        if not h5py.is_hdf5(path):
            raise LfrigError(
                f"{path} is not an lfrig file: it is not HDF5. Choose an .h5 file that lfrig wrote."
            )
        file = h5py.File(path, "r")
        try:
            if str(file.attrs.get("format")) != "lfrig":
                raise LfrigError(f"{path} is HDF5 from another program. Choose an .h5 file that lfrig wrote.")
            if (version := int(file.attrs["format_version"])) > FORMAT_VERSION:
                raise LfrigError(f"{path} has format version {version}, from a newer lfrig. Update lfrig.")
            if (kind := file.attrs["kind"]) not in kinds:
                raise LfrigError(f"{path} holds a {kind}. Choose a {' or '.join(kinds[:2])}.")
        except BaseException:
            file.close()
            raise
    return file


def read_array(dataset: h5py.Dataset) -> Array:
    if dataset.nbytes > MAX_ARRAY_BYTES:
        raise LfrigError(
            f"{dataset.file.filename} claims {dataset.nbytes / 1e9:.0f} GB for {dataset.name}, past the "
            f"limit of {MAX_ARRAY_BYTES / 1e9:.0f} GB. It is probably damaged."
        )
    values: Array = dataset[()]
    return values
