"""The camera's video in the viewer: only what the screen can show while it runs, and all of it on pause."""

from PySide6.QtCore import QObject, QTimer

from lfrig.app.window.browsing import Browser
from lfrig.app.window.station import Station
from lfrig.app.window.steering import Steering
from lfrig.app.window.subjects import video_subject
from lfrig.app.window.viewer import Viewer
from lfrig.capture import Decoded, Snapshot, State
from lfrig.lightfield.portion import Portion

PAUSE_MS = 100  # a capture also stops the video, and is being opened by then


class LiveView(QObject):
    def __init__(
        self, parent: QObject, *, station: Station, steering: Steering, viewer: Viewer, browser: Browser
    ) -> None:
        super().__init__(parent)
        self._engine, self._steering = station.engine, steering
        self._viewer, self._browser = viewer, browser
        self._shown: object = None
        self._portion: Portion | None = None
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._complete)
        station.changed.connect(self._show_snapshot)

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        video = snapshot.video
        if _is_paused(snapshot):
            self._pause.start()
        elif video and video.frame and snapshot.rig and self._browser.source is None:
            decoded = snapshot.preview if isinstance(snapshot.preview, Decoded) else None
            newest = decoded or video.frame
            if newest is not self._shown:
                self._shown = newest
                subject = video_subject(video, decoded)
                self._viewer.show_subject(subject)
                self._steering.note(subject)
            self._ask_for(self._steering.portion(video.context, snapshot.rig.frames_per_s))

    def _ask_for(self, portion: Portion | None) -> None:
        if portion != self._portion:
            self._portion = portion
            self._engine.set_portion(portion)

    def _complete(self) -> None:
        if self._browser.opener.busy:
            self._pause.start()
        elif self._browser.source is None and _is_paused(self._engine.snapshot):
            self._viewer.complete()


def _is_paused(snapshot: Snapshot) -> bool:
    return snapshot.live_model is None or snapshot.state is State.DISCONNECTED
