"""What the window remembers from one day to the next."""

from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel, Field

from lfrig.core.errors import LfrigError
from lfrig.core.files import numbered, read_json, write_json
from lfrig.core.home import home

RECENT_FILES = 10


class Preferences(BaseModel):
    format_version: Literal[1] = 1
    theme: Literal["dark", "light"] = "dark"
    folder: Path = Field(default_factory=lambda: platformdirs.user_documents_path() / "lfrig")
    live_model: str = "dynamic-live"
    full_video: bool = Field(default=False, description="Decode every pixel of moving video, however slowly")
    still_model: str = "static"
    average: int = Field(default=1, ge=1, le=256)
    record_until: Literal["stopped", "seconds", "frames"] = "stopped"
    record_amount: int = Field(default=10, ge=1, le=10**7)
    lapse_interval_s: int = Field(default=60, ge=1, le=86_400)
    lapse_stills: int = Field(default=0, ge=0, le=10**6, description="0 goes on until it is stopped")
    epi_px: int = Field(default=70, ge=1, le=1000)
    recent: list[Path] = []

    @classmethod
    def load(cls) -> tuple["Preferences", str]:
        """With a complaint if the file is damaged. It is then kept under another name."""
        path = home() / "settings.json"
        try:
            return read_json(path, cls) if path.exists() else cls(), ""
        except LfrigError as error:
            kept = path.replace(numbered(home(), "settings-damaged", ".json"))
            return (
                cls(),
                f"{str(error).rsplit('. ', 1)[0]}. It was kept as {kept.name}, and the defaults are in use.",
            )

    def save(self) -> None:
        write_json(home() / "settings.json", self)

    def remember(self, path: Path) -> None:
        self.recent = [path.absolute(), *(other for other in self.recent if other != path.absolute())][
            :RECENT_FILES
        ]
