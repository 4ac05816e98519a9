"""The error that users are meant to read."""


class LfrigError(ValueError):
    """Something the user can put right. The message is one line: the cause, then the remedy."""


class CancelledError(LfrigError):
    """The user stopped a long job."""


class ExistsError(LfrigError):
    """Writing would replace something."""


class BusyError(LfrigError):
    """Another command or window is writing the same output."""


class DamagedError(LfrigError):
    """Stored bytes are not the ones that were written."""


class NoLightFieldError(LfrigError, IndexError):
    """A frame has no light field, though others of the same source may."""


class NoDecoderError(LfrigError):
    """Frames were taken through patterns for which no decoder is known."""


class AmbiguousError(LfrigError):
    """A file can be read in several ways. One option settles it, and the window can ask for that.

    Args:
        message: The error's text.
        option: The name of the argument that settles it.
        question: What the window asks.
        choices: For each answer, that argument's value.
    """

    def __init__(self, message: str, option: str, question: str, choices: dict[str, object]) -> None:
        super().__init__(message)
        self.option, self.question, self.choices = option, question, choices
