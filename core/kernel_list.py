"""A JSON file that names, for each job, the kernels that it calls and their argument types."""

import gc
import json
import logging
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from lfrig.core.signatures import Signature, rebuild_type

Entry = tuple[str, list[Any]]  # a `kernel_name`, and what `describe_type` gives for each argument


def kernel_name(function: Callable[..., object]) -> str:
    return f"{function.__module__}:{function.__qualname__}"


def entries(path: Path, job: str) -> list[Entry]:
    """In the order in which the job first calls them."""
    return [(name, arguments) for name, arguments in json.loads(path.read_bytes())[job]]


def missing(listed: Iterable[Entry]) -> Iterator[tuple[Any, Signature]]:
    """Numba's function and the signature, for each entry whose code is not on the disk."""
    for name, arguments in listed:
        try:
            compiled, signature = pkgutil.resolve_name(name).compiled(), tuple(map(rebuild_type, arguments))
        except (ImportError, AttributeError):  # the list is older than the code, which only costs time
            logging.getLogger(__name__).info("There is no kernel %s", name)
            continue
        if compiled.is_missing(signature):
            yield compiled, signature


def compile_missing(path: Path, jobs: Iterable[str]) -> None:
    """From the end of each job, since the process that waits for it compiles from the start."""
    for job in jobs:
        for compiled, signature in missing(reversed(entries(path, job))):
            try:
                compiled.compile_unless_taken(signature)
            except Exception:  # whoever calls the kernel will meet the same error, and report it
                continue


def main() -> None:
    """A helper process. Its arguments are the list's file, and the jobs to compile."""
    gc.set_threshold(50_000)  # Numba makes objects by the million
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]  # Numba would spend 0.3 s on importing it
    compile_missing(Path(sys.argv[1]), sys.argv[2:])
