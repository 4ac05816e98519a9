"""The error that users are meant to read."""


class LfrigError(ValueError):
    """Something the user can put right. The message is one line: the cause, then the remedy."""


class CancelledError(LfrigError):
    """The user stopped a long job."""
