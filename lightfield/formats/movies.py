"""MP4 and GIF."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array

MOVIE_SUFFIXES = (".mp4", ".gif")
_TICKS_PER_S = 1000


def write_movie(path: Path, pictures: Iterable[tuple[float, Array]], comment: str) -> None:
    """Each 8-bit picture comes with its time, so lost frames leave pauses and nothing speeds up."""
    import av
    from PIL import Image

    if path.suffix.lower() == ".gif":
        timed = [(time, Image.fromarray(picture).quantize()) for time, picture in pictures]
        pauses = np.diff(np.round([time * 100 for time, _ in timed]) * 10).clip(20).tolist() or [100]
        timed[0][1].save(
            path,
            save_all=True,
            append_images=[image for _, image in timed[1:]],
            duration=[*pauses, pauses[-1]][: len(timed)],
            loop=0,
            comment=comment,
        )
        return
    # An open file, since FFmpeg would read a colon in a name as a protocol.
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", options={"crf": "16", "preset": "veryfast"})
        stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        last = -1
        for time, picture in pictures:
            # Players need even sizes.
            even = np.pad(
                picture,
                [(0, extent % 2) for extent in picture.shape[:2]] + [(0, 0)] * (picture.ndim - 2),
                "edge",
            )
            if last < 0:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(even, "rgb24" if even.ndim == 3 else "gray")
            frame.pts = last = max(last + 1, round(time * _TICKS_PER_S))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
