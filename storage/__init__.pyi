from .frames import Frame
from .recording import Recording, open_recording
from .sources import Source, open_source
from .still import Capture

__all__ = ["Capture", "Frame", "Recording", "Source", "open_recording", "open_source"]
