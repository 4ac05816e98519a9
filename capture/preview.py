"""The decoder's thread: always the newest frames of video, skipping whatever it has no time for."""

import logging
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from lfrig.capture.snapshot import Decoded
from lfrig.core.errors import NoLightFieldError
from lfrig.lightfield.portion import Portion
from lfrig.models.catalog import load_decoder
from lfrig.storage.conditions import Context, ModelChoice
from lfrig.storage.frames import Frame

if TYPE_CHECKING:
    from lfrig.storage.live import Developed, LiveDeveloper


class Decoding:
    """Of one stretch of video. It runs on the preview's thread, which is also where the decoder is loaded."""

    def __init__(self, context: Context, model: ModelChoice) -> None:
        self.count = 0  # light fields so far
        self._context, self._model = context, model
        self._logged: set[type] = set()

    def attempt(self, frames: tuple[Frame, ...], portion: Portion | None) -> Decoded | Exception | None:
        """None for frames that start with the wrong pattern for this decoder."""
        try:
            decoder = self._developer.decoder
            if frames[0].pattern not in decoder.recipe.phases and decoder.recipe.timing == "v-shape":
                return None
            decoded = _as_published(self._developer.develop(frames, portion), frames)
        except NoLightFieldError:  # as for B, A, B with an imported decoder that takes no phase
            return None
        except Exception as error:
            if type(error) not in self._logged:  # it may come back with every frame
                self._logged.add(type(error))
                logging.getLogger(__name__).exception("The preview failed")
            return error
        self.count += 1
        return decoded

    @cached_property
    def _developer(self) -> "LiveDeveloper":
        from lfrig.storage.live import LiveDeveloper  # only now, so that the camera's picture comes first

        return LiveDeveloper(self._context, load_decoder(self._model))


def _as_published(developed: "Developed", frames: tuple[Frame, ...]) -> Decoded:
    develop_again = developed.again

    def again(portion: Portion | None) -> Decoded:
        return _as_published(develop_again(portion), frames)

    return Decoded(developed.field, frames, developed.provider, developed.portion, developed.took_s, again)


class Preview:
    """Only `close` waits for it. An error is published in place of one light field, and it carries on."""

    def __init__(self, publish: Callable[[Decoded | Exception], None]) -> None:
        self._publish = publish
        self._decoding: Decoding | None = None
        self._waiting: tuple[Frame, ...] = ()
        self._portion: Portion | None = None
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="lfrig-preview", daemon=True)
        self._thread.start()

    def offer(self, decoding: Decoding, frames: tuple[Frame, ...]) -> None:
        """Three frames in a row, in place of any that still wait."""
        with self._changed:
            self._decoding, self._waiting = decoding, frames
            self._changed.notify()

    def set_portion(self, portion: Portion | None) -> None:
        """What every later decode is to cover. None is the whole frames, at full resolution."""
        self._portion = portion

    def forget(self) -> None:
        """Nothing that was offered so far is published after this."""
        with self._changed:
            self._decoding, self._waiting = None, ()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed:
            self._decode_next()

    def _decode_next(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            decoding, frames, self._waiting = self._decoding, self._waiting, ()
        if decoding and frames and (result := decoding.attempt(frames, self._portion)) is not None:
            with self._changed:
                if decoding is self._decoding:
                    self._publish(result)
