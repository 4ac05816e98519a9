from .comparing import Comparison, comparable, compare
from .frames import Frame
from .library import summarise, summarise_folder
from .recording import Recording, open_recording
from .sources import Source, open_source
from .still import Capture
from .summary import FileSummary
from .thumbnails import thumbnail

__all__ = [
    "Capture",
    "Comparison",
    "FileSummary",
    "Frame",
    "Recording",
    "Source",
    "comparable",
    "compare",
    "open_recording",
    "open_source",
    "summarise",
    "summarise_folder",
    "thumbnail",
]
