"""The part of a sensor's picture that a preview decodes, and how coarsely."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Portion:
    """A window of the frames. Each decoded pixel stands for a square of `step` × `step` of theirs.

    The first square is at the window's top left. A light field of a portion has its size and its disparities
    in decoded pixels, so `step` times those are in the sensor's.

    Attributes:
        ys: The rows of the frames.
        xs: Their columns.
        step: 1, 2, 4 or 8.
    """

    ys: range
    xs: range
    step: int = 1

    @classmethod
    def whole(cls, shape: tuple[int, ...], step: int = 1) -> "Portion":
        """All of a frame whose (height, width) is `shape`."""
        return cls(range(shape[0]), range(shape[1]), step)

    @property
    def decoded_px(self) -> float:
        return len(self.ys) * len(self.xs) / self.step**2

    def holds(self, x: int, y: int) -> bool:
        return x in self.xs and y in self.ys

    def place_of(self, x: int, y: int) -> tuple[int, int]:
        """The (x, y) of the decoded pixel that a pixel of the frames falls in."""
        return (x - self.xs.start) // self.step, (y - self.ys.start) // self.step
