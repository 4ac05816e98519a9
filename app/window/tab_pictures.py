"""What a tab shows, saved at full resolution as a picture or as a movie."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lfrig.app.window.colour_bar import ticks_for, with_colour_bar
from lfrig.app.window.drawing import Drawing, Subject, ViewState, draw_picture
from lfrig.app.window.readouts import depths_of
from lfrig.app.window.subjects import load_subject
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import writing
from lfrig.core.prompts import Progress
from lfrig.lightfield.formats.movies import MOVIE_SUFFIXES, require_room, write_movie
from lfrig.lightfield.formats.pictures import orbit_viewpoint
from lfrig.storage.sources import Source

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")
LOOP_PICTURES, LOOP_PER_S = 60, 20
RAW_FRAME_S = 0.5
MOVIE_MOSAIC_PX = 3840  # wider movies do not play everywhere

Shown = tuple[float, Subject, ViewState]  # from that time on
Movie = tuple[int, Iterator[Shown]]  # how many pictures, and each of them


def save_picture(drawings: Sequence[Drawing], out: Path, overwrite: bool, inputs: Sequence[Path]) -> None:
    """Side by side, and every pixel whatever the zoom. `inputs` are files that must not be replaced."""
    from lfrig.lightfield.formats.images import write_image  # slow to import

    _require_suffix(out, PICTURE_SUFFIXES)
    with writing(out, overwrite, inputs=inputs) as draft:
        pictures = [_with_key(_unshrunk(drawing)) for drawing in drawings]
        write_image(draft, np.hstack(pictures) if len(pictures) > 1 else pictures[0])


def require_movement(drawing: Drawing) -> None:
    """Refuse a tab that `in_a_loop` can make no movie of."""
    if drawing.subject.field and drawing.state.mode in ("Disparity", "Mosaic"):
        raise LfrigError(
            f"Nothing moves in the {drawing.state.mode} tab of one moment. "
            "Save it as a picture, or open a recording."
        )


def over_time(source: Source, frames: range, drawing: Drawing) -> Movie:
    """Those frames of a recording, each in the state of `drawing`."""
    times, state = source.times_s, replace(drawing.state, held_span_px=drawing.span_px)
    assert times is not None
    raw = state.mode == "Raw" and source.recording is not None
    chosen = frames if raw else [index for index in source.frames if index in frames]
    if not chosen:
        raise LfrigError("No frame between the marks has a light field. Move the marks.")

    def each() -> Iterator[Shown]:
        for index in chosen:
            subject = load_subject(source, index, "none" if raw else "best")
            yield float(times[index] - times[chosen[0]]), subject, state

    return len(chosen), each()


def in_a_loop(drawing: Drawing) -> Movie:
    """For one moment: View circles, Refocus sweeps the scene's depth, and Raw shows each frame."""
    subject, state = drawing.subject.in_full(), drawing.state
    field = subject.field
    turns, step_s = (np.arange(LOOP_PICTURES) / LOOP_PICTURES).tolist(), 1 / LOOP_PER_S
    if field is None or state.mode == "Raw":
        states, step_s = [replace(state, raw=name) for name in subject.raw], RAW_FRAME_S
    elif state.mode == "Refocus":
        far, near = depths_of(subject)
        states = [replace(state, focus_px=far + (near - far) * (1 - abs(2 * turn - 1))) for turn in turns]
    else:
        states = [replace(state, viewpoint=orbit_viewpoint(turn)) for turn in turns]
    return len(states), ((number * step_s, subject, each) for number, each in enumerate(states))


def save_movie(movie: Movie, out: Path, overwrite: bool, inputs: Sequence[Path], progress: Progress) -> None:
    count, shown = movie

    def pictures() -> Iterator[tuple[float, Array]]:
        for number, (time_s, subject, state) in enumerate(shown):
            progress("Saving the movie", number, count)
            if drawing := draw_picture(subject, state, None, MOVIE_MOSAIC_PX):
                picture = _with_key(drawing)
                if number == 0:
                    require_room(out, count * picture.shape[0] * picture.shape[1])
                yield time_s, picture

    _require_suffix(out, MOVIE_SUFFIXES)
    with writing(out, overwrite, inputs=inputs) as draft:
        write_movie(draft, pictures(), "From lfrig's window")


def _unshrunk(drawing: Drawing) -> Drawing:
    if drawing.portion is None and drawing.state.mode != "Mosaic":
        return drawing
    state = replace(drawing.state, held_span_px=drawing.span_px)
    return draw_picture(drawing.subject.in_full(), state, None, mosaic_width_px=None) or drawing


def _with_key(drawing: Drawing) -> Array:
    if drawing.span_px is None:
        return drawing.picture
    return with_colour_bar(drawing.picture, ticks_for(drawing.span_px, drawing.bar_geometry))


def _require_suffix(out: Path, suffixes: tuple[str, ...]) -> None:
    if out.suffix.lower() not in suffixes:
        raise LfrigError(f"{out.name} must end in one of: {', '.join(suffixes)}.")
