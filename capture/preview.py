"""The decoder's thread during video: always the newest frames, skipping whatever it has no time for."""

import logging
import threading
from collections.abc import Callable

from lfrig.capture.snapshot import Decoded
from lfrig.models.catalog import load_decoder
from lfrig.storage.conditions import Context, ModelChoice
from lfrig.storage.frames import Frame
from lfrig.storage.live import LiveDeveloper


class Preview:
    """An error is published in place of one light field, and the next frames are tried as usual."""

    def __init__(
        self, context: Context, model: ModelChoice, publish: Callable[[Decoded | Exception], None]
    ) -> None:
        self.decoded = 0  # how many so far
        self._context, self._model, self._publish = context, model, publish
        self._developer: LiveDeveloper | None = None
        self._waiting: tuple[Frame, ...] = ()
        self._stopping = False
        self._logged: set[type] = set()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="lfrig-preview", daemon=True)
        self._thread.start()

    def offer(self, frames: tuple[Frame, ...]) -> None:
        """Three in a row. Never waits."""
        with self._changed:
            self._waiting = frames
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while frames := self._next_frames():
            try:
                self._develop(frames)
            except Exception as error:
                if type(error) not in self._logged:  # it may come back with every frame
                    self._logged.add(type(error))
                    logging.getLogger(__name__).exception("The preview failed")
                self._publish(error)

    def _next_frames(self) -> tuple[Frame, ...]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            frames, self._waiting = self._waiting, ()
            return () if self._stopping else frames

    def _develop(self, frames: tuple[Frame, ...]) -> None:
        self._developer = self._developer or LiveDeveloper(self._context, load_decoder(self._model))
        decoder = self._developer.decoder
        if frames[0].pattern in decoder.recipe.phases or decoder.recipe.timing != "v-shape":
            field = self._developer.develop(frames)
            self.decoded += 1
            self._publish(Decoded(field, frames, decoder.provider))
