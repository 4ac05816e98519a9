"""MP4 and GIF."""

import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.cores import CORES
from lfrig.core.errors import LfrigError
from lfrig.core.files import require_space

if TYPE_CHECKING:
    from PIL import Image

MOVIE_SUFFIXES = (".mp4", ".gif")
MAX_GIF_PIXELS = 2e9  # a GIF is assembled in memory
_GIF_BYTES_PER_PIXEL, _MP4_BYTES_PER_PIXEL = 0.7, 0.1
_TICKS_PER_S = 1000
# The fastest preset, with three cheap tools of the slower ones. Encoding then costs a small part of decoding.
_X264_TOOLS = "cabac=1:8x8dct=1:deblock=0,0"
# FFmpeg converts RGB by this matrix. Unless told so, players assume another for large pictures.
_X264_COLOURS = "colormatrix=smpte170m:colorprim=bt709:transfer=iec61966-2-1"
_X264_OPTIONS = {"preset": "ultrafast", "crf": "19", "x264-params": f"{_X264_TOOLS}:{_X264_COLOURS}"}
_GIF_TICK_MS, _GIF_SHORTEST_MS, _GIF_LONE_PICTURE_MS = 10, 20, 100
_GIF_PALETTE_SAMPLE_PX = 100_000


def require_room(path: Path, pixels: int) -> None:
    """Refuse a movie of so many pixels in all, if the memory or the disk cannot hold it."""
    gif = path.suffix.lower() == ".gif"
    if gif and pixels > MAX_GIF_PIXELS:
        raise LfrigError(
            f"A GIF may hold {MAX_GIF_PIXELS / 1e9:.0f} gigapixels in all. Save an MP4, or fewer frames."
        )
    require_space(path, pixels * (_GIF_BYTES_PER_PIXEL if gif else _MP4_BYTES_PER_PIXEL))


def write_movie(path: Path, pictures: Iterable[tuple[float, Array]], comment: str) -> None:
    """Write an MP4 or a GIF, as the suffix of `path` says.

    Args:
        path: The file.
        pictures: Each 8-bit picture after its time in seconds, so that lost frames leave pauses.
        comment: Stored in the file.
    """
    write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
    write(path, pictures, comment)


def _write_mp4(path: Path, pictures: Iterable[tuple[float, Array]], comment: str) -> None:
    import av  # slow to import

    # An open file, since FFmpeg would read a colon in a name as a protocol.
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", options=_X264_OPTIONS)
        stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        stream.codec_context.thread_count = CORES  # its own count ignores a container's quota
        last_tick = -1
        for time_s, picture in pictures:
            # Players need even sizes.
            below, beside = picture.shape[0] % 2, picture.shape[1] % 2
            even = cv2.copyMakeBorder(picture, 0, below, 0, beside, cv2.BORDER_REPLICATE)
            if last_tick < 0:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            frame = av.VideoFrame.from_numpy_buffer(
                np.asarray(even, np.uint8), "rgb24" if even.ndim == 3 else "gray"
            )
            frame.pts = last_tick = max(last_tick + 1, round(time_s * _TICKS_PER_S))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _write_gif(path: Path, pictures: Iterable[tuple[float, Array]], comment: str) -> None:
    times_s, images = zip(*((time_s, _with_palette(picture)) for time_s, picture in pictures), strict=True)
    ticks = np.round(np.array(times_s) * 1000 / _GIF_TICK_MS)
    pauses_ms = (np.diff(ticks) * _GIF_TICK_MS).clip(_GIF_SHORTEST_MS).tolist()
    pauses_ms.append(pauses_ms[-1] if pauses_ms else _GIF_LONE_PICTURE_MS)
    images[0].save(
        path,
        save_all=True,
        append_images=images[1:],
        duration=pauses_ms,
        loop=0,
        comment=comment,
        optimize=False,
    )


def _with_palette(picture: Array) -> "Image.Image":
    """Its own 256 colours, chosen from a sample of its pixels."""
    from PIL import Image

    if picture.ndim == 2:
        return Image.fromarray(picture)
    step = math.ceil(math.sqrt(math.prod(picture.shape[:2]) / _GIF_PALETTE_SAMPLE_PX))
    palette = Image.fromarray(picture[::step, ::step]).quantize()
    return Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE)
