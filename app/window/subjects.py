"""What the viewer is given to show, from a file or from the camera. No Qt."""

import bisect
import weakref
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from lfrig.app.window.drawing import Subject
from lfrig.capture import Decoded
from lfrig.capture.snapshot import VideoStatus
from lfrig.core.arrays import Array
from lfrig.lightfield.field import LightField
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import CameraState
from lfrig.lightfield.portion import Portion
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.shots import pattern_name
from lfrig.storage.sources import Source

if TYPE_CHECKING:
    from lfrig.storage.live import Developed, LiveDeveloper

Effort = Literal["none", "quick", "best"]  # spent on decoding
# By the function that decoded them, and their frame. Each lasts only while some part of the window holds it.
_in_use: weakref.WeakValueDictionary[tuple[object, int], LightField] = weakref.WeakValueDictionary()


def has_field(source: Source, index: int) -> bool:
    place = bisect.bisect_left(source.frames, index)
    return place < len(source.frames) and source.frames[place] == index


def decoder_of(field: LightField) -> str:
    """Its name alone, or nothing."""
    name = field.provenance.get("decoder", "").split(" (")[0]
    return "" if name == "none" else name


def best_field(source: Source, index: int) -> LightField:
    """`source.light_field(index)`, without decoding it again while it is on show."""
    field = _in_use.get(_key(source, index))
    if field is None:
        field = _in_use[_key(source, index)] = source.light_field(index)
    return field


def for_export(source: Source, model: ModelChoice | None) -> Source:
    """`source.with_model(model)`, which does not decode again what is on show."""
    own = source.with_model(model)
    if own.model is not source.model:
        return own

    def light_field(index: int) -> LightField:
        return _in_use.get(_key(source, index)) or own.light_field(index)

    return replace(own, light_field=light_field)


def _key(source: Source, index: int) -> tuple[object, int]:
    return weakref.ref(source.light_field), index  # the function may itself hold the light field


def load_subject(source: Source, index: int, effort: Effort) -> Subject:
    """A decoder that the user has chosen is used whatever the effort."""
    recording = source.recording
    if recording is None:
        return Subject(best_field(source, index) if has_field(source, index) else None, {})
    is_video = recording.kind == "recording"
    numbers = range(max(0, index - 1), min(len(recording), index + 1)) if is_video else range(len(recording))
    wanted = {int(recording.index["pattern"][number]): number for number in numbers}
    raw = {pattern_name(pattern): recording.frame(wanted[pattern]).pixels for pattern in sorted(wanted)}
    if len(recording.black):
        raw["Black"] = recording.black[0]
    field = None
    if effort != "none" and has_field(source, index):
        quick = effort == "quick" and source.model is None
        field = recording.light_field(index, live=True) if quick else best_field(source, index)
        field.geometry = source.geometry or field.geometry
    return camera_subject(field, raw, recording.context.conditions.camera)


def video_subject(video: VideoStatus, decoded: Decoded | None) -> Subject:
    """The preview's light field, or while there is none the newest raw frame."""
    frames = decoded.frames if decoded else (video.frame,)
    raw = dict(sorted({pattern_name(frame.pattern): frame.pixels for frame in frames if frame}.items()))
    bare = camera_subject(None, raw | {"Black": video.black}, video.context.conditions.camera)
    return _with_field(bare, decoded, None) if decoded else bare


class Playback:
    """A recording that is being played, decoded as the camera's video is. For one thread."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def subject(self, index: int, portion: Portion | None) -> Subject:
        """By the fast decoder. `index` is a frame that has a light field."""
        recording = self._source.recording
        assert recording is not None
        frames = [recording.frame(number) for number in (index - 1, index, index + 1)]
        bare = load_subject(self._source, index, "none")
        return _with_field(bare, self._developer.develop(frames, portion), self._source.geometry)

    @cached_property
    def _developer(self) -> "LiveDeveloper":
        from lfrig.storage.live import LiveDeveloper  # slow to import

        assert self._source.recording is not None
        context = self._source.recording.context
        return LiveDeveloper(context, context.decoder(live=True))


def _with_field(bare: Subject, decoded: "Decoded | Developed", geometry: Geometry | None) -> Subject:
    """`geometry` takes the place of the light field's own."""
    decoded.field.geometry = geometry or decoded.field.geometry
    return replace(
        bare,
        field=decoded.field,
        portion=decoded.portion,
        took_s=decoded.took_s,
        again=lambda portion: _with_field(bare, decoded.again(portion), geometry),
    )


def camera_subject(field: LightField | None, raw: dict[str, Array], camera: CameraState) -> Subject:
    return Subject(field, raw, camera.saturation, camera.bayer)
