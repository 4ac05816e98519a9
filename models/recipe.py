"""Everything that decides what a training run produces. Each model carries its recipes."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lfrig.models.layout import SolverName

PAPER_NOISE = 0.005
GRIDS = range(2, 10)
MOST_FRAMES, MOST_TRAINED_FRAMES = 81, 4
Architecture = Literal["live", "refined", "paper", "imported"]
PatternMode = Literal["free", "rotated", "fixed"]
# still: all frames at one instant. pair: A then B. v-shape: A, B, A around the decoded instant.
Timing = Literal["still", "pair", "v-shape"]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    network: Architecture = "live"
    grid: int = Field(default=5, ge=GRIDS[0], le=GRIDS[-1])
    frames: int = Field(default=2, ge=1, le=MOST_FRAMES, description="distinct patterns")
    patterns: PatternMode = "free"
    timing: Timing = "still"
    both_phases: bool = Field(default=True, description="false for an imported graph without `phase`")
    disparity_px: float = Field(default=12.0, gt=0, le=16)
    motion_px: float = Field(default=0.0, ge=0, le=8)
    noise: tuple[float, float] = (0.001, 0.03)
    solvers: tuple[SolverName, ...] = Field(default=("colour",), description="those that this run trains")
    width: int | None = Field(default=None, ge=16, le=256, multiple_of=16, description="of those it trains")
    inner_width: int | None = Field(default=None, ge=16, le=256, multiple_of=16, description="of blocks")
    blocks: int | None = Field(default=None, ge=1, le=2, description="of those it trains")
    lean: bool = Field(default=False, description="thin out the live solvers for mosaics, for speed")
    passes: int | None = Field(default=None, ge=1, le=8, description="of the refining networks")
    rounding: bool = Field(
        default=False, description="train the live networks in their parent's 8-bit ranges"
    )
    twin: bool = Field(default=False, description="full colour: also decode the negative, and average")
    steps: int = Field(default=20_000, ge=1)
    minutes: float | None = Field(default=None, gt=0, description="the run ends then, if it has steps left")
    batch: int = Field(default=8, ge=1)
    patch_px: int = Field(default=64, ge=16, multiple_of=8)
    patches: int = Field(default=400, ge=1, description="held at a time")
    learning_rate: float = Field(default=0.01, gt=0)
    seed: int = Field(default=0, ge=0)
    transmittance: tuple[float, ...] = Field(
        default=(), description="of each view, on the rig that this is tuned to"
    )
    scenes: tuple[str, ...] = ()
    photos: tuple[str, ...] = Field(default=(), description="textures, besides the usual ones")

    @property
    def sequence(self) -> tuple[int, ...]:
        """The pattern of each input frame."""
        return (0, 1, 0) if self.timing == "v-shape" else tuple(range(self.frames))

    @property
    def phases(self) -> tuple[int, ...]:
        """Phase 1 swaps A and B. The papers' network knows one order only."""
        return (0, 1) if self.timing != "still" and self.network != "paper" and self.both_phases else (0,)

    @model_validator(mode="after")
    def _consistent(self) -> "Recipe":
        if self.frames != 2 and (self.timing != "still" or self.patterns == "rotated"):
            raise ValueError("alternating and rotated patterns come in twos, so frames must be 2")
        if self.frames > MOST_TRAINED_FRAMES and self.network != "imported":
            raise ValueError(f"lfrig's own networks take at most {MOST_TRAINED_FRAMES} frames")
        return self
