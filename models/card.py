"""A model file: ONNX networks, with a card in their metadata that says how to use them."""

import copy
import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, model_validator

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import replacing
from lfrig.lightfield.instrument import Bayer
from lfrig.models.graphs import Range, stage_graph, stored_stage, to_model
from lfrig.models.layout import (
    FIRST_RESIDUAL,
    FLOWS,
    LAYOUTS,
    LIVE_PLANES,
    REFINED_PLANES,
    SolverName,
    stage_name,
)
from lfrig.models.recipe import Recipe

FORMAT_VERSION = 4
METADATA_KEY = "lfrig"
MAX_BYTES = 500_000_000


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class MixWeights(BaseModel, allow_inf_nan=False):
    flow: list[list[list[float]]] = Field(description="(view, yx, flow plane)")
    residual: list[list[list[float]]] = Field(description="(view, rgb, residual plane)")
    deblurring: list[list[list[float]]] = Field(default=[], description="(pattern, row, column) taps")


class GraphInput(BaseModel):
    """What an imported graph's `frames` must be."""

    sensor: Bayer | Literal["colour", "grey"]
    multiple_px: int = Field(default=1, ge=1, le=64, description="of their height and width")

    @property
    def bayer(self) -> Bayer | None:
        return None if self.sensor == "colour" or self.sensor == "grey" else self.sensor


class Card(_Versioned, allow_inf_nan=False):
    name: str
    recipes: list[Recipe] = Field(min_length=1, description="each run that led to these weights, in order")
    patterns: list[list[float]] = Field(description="(distinct pattern, view) transmittances")
    origin: str = "lfrig train"
    shipped: bool = Field(default=False, description="with lfrig, so a later release's may stand in for it")
    passes: dict[SolverName, NonNegativeInt] = Field(default={}, description="of each solver that it holds")
    mixes: dict[str, MixWeights] = {}
    ranges: dict[str, Range] = Field(default={}, description="of each activation, for 8-bit inference")
    plane_limits: dict[str, list[float]] = Field(default={}, description="how far each stage's planes reach")
    graph_input: GraphInput | None = None

    @property
    def recipe(self) -> Recipe:
        return self.recipes[-1]

    @property
    def runnable(self) -> bool:
        """The warping networks of format 1 read other features. Only their patterns still serve."""
        return self.format_version > 1 or self.recipe.network == "paper"

    @property
    def stages(self) -> dict[str, int]:
        """The networks in the file, and how many planes each gives."""
        stages = {stage_name(solver, "live"): LAYOUTS[solver].live_outputs for solver in self.passes}
        return stages | {
            stage_name(solver, "refiner"): REFINED_PLANES for solver, count in self.passes.items() if count
        }

    @property
    def distinct_patterns(self) -> Array:
        """(pattern, V, V), as they are to be shown."""
        return np.array(self.patterns, np.float32).reshape(-1, self.recipe.grid, self.recipe.grid)

    @property
    def passed_patterns(self) -> Array:
        """(pattern, view), as the rig that the model was tuned to passes them."""
        return np.array(self.patterns, np.float32) * np.array(self.recipe.transmittance or 1, np.float32)

    @property
    def sequence_patterns(self) -> Array:
        """(N, V, V): the pattern of each input frame."""
        return self.distinct_patterns[list(self.recipe.sequence)]

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, stored: Any) -> Any:
        """Before format 3 a model held one solver, for full colour."""
        if not isinstance(stored, dict) or not stored.get("flow_mix") or not stored.get("recipes"):
            return stored
        recipe = Recipe.model_validate(stored["recipes"][-1])
        return stored | {
            "passes": {"colour": recipe.passes if recipe.network == "refined" else 0},
            "mixes": {"colour": {"flow": stored["flow_mix"], "residual": stored.get("residual_mix")}},
        }

    @model_validator(mode="after")
    def _parts_fit_together(self) -> "Card":
        views = self.recipe.grid**2
        if np.shape(self.patterns) != (self.recipe.frames, views):
            raise ValueError("its patterns do not match its grid and frame count")
        if (self.recipe.network == "imported") != (self.graph_input is not None):
            raise ValueError("it does not say which frames its graph takes")
        if self.recipe.network in ("paper", "imported"):
            return self
        has_half_a_pyramid = ("mosaic" in self.passes) != ("coarse" in self.passes)
        if not self.passes or has_half_a_pyramid:
            raise ValueError("it lacks a solver")
        for solver, count in self.passes.items():
            mixes = self.mixes.get(LAYOUTS[solver].mixes)
            needed = (REFINED_PLANES if count else LIVE_PLANES) - FIRST_RESIDUAL
            if (
                mixes is None
                or np.shape(mixes.flow) != (views, 2, FLOWS)
                or np.array(mixes.residual, ndmin=3)[..., :needed].shape != (views, 3, needed)
            ):
                raise ValueError("its view weights do not match its network")
            side = len(mixes.deblurring[0]) if mixes.deblurring else 0
            if side and np.shape(mixes.deblurring) != (self.recipe.frames, side, side):
                raise ValueError("its deblurring taps do not match its patterns")
        if any(len(self.plane_limits.get(stage, ())) != planes for stage, planes in self.stages.items()):
            raise ValueError("its planes do not match its network")
        return self


@dataclass(frozen=True)
class ModelFile:
    """What a model's file holds.

    Attributes:
        card: The patterns, and how to use the networks.
        graph: The networks, each under its stage's name.
        imported: All of a user's own file, whose graph has its own operator sets.
    """

    card: Card
    graph: onnx.GraphProto
    imported: onnx.ModelProto | None = None

    @classmethod
    def join(cls, card: Card, stages: list[onnx.GraphProto]) -> "ModelFile":
        """A model of that `card`, whose graph holds all the `stages`."""
        graph = stage_graph(stages[0].name, stages[0].node, stages[0].initializer)
        for stage in stages[1:]:
            graph.MergeFrom(stage)
        return cls(card, graph)

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        if path.stat().st_size > MAX_BYTES:
            raise LfrigError(f"{path} is not an lfrig model: models are under {MAX_BYTES // 10**6} MB.")
        return cls.parse(path.read_bytes(), str(path))

    @classmethod
    def parse(cls, data: bytes, label: str) -> "ModelFile":
        """From a file's content, `data`. Errors call it by `label`."""
        remedy = "Choose one from `lfrig models`, or make one with `lfrig train`."
        try:
            model = onnx.load_model_from_string(data)
        except DecodeError:
            raise LfrigError(
                f"{label} is not an lfrig model: it is not a whole ONNX file. {remedy}"
            ) from None
        text = {entry.key: entry.value for entry in model.metadata_props}.get(METADATA_KEY)
        if text is None:
            raise LfrigError(
                f"{label} is not an lfrig model: it carries no aperture patterns. "
                "`lfrig models import` joins a graph of your own with its patterns."
            )
        try:
            version = _Versioned.model_validate_json(text).format_version
            if version > FORMAT_VERSION:
                raise LfrigError(f"{label} is a model of format {version}, from a newer lfrig. Update lfrig.")
            card = Card.model_validate_json(text)
            return cls(card, model.graph, model if card.graph_input else None)
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise LfrigError(f"{label} is a damaged lfrig model ({cause}). {remedy}") from None

    @cached_property
    def digest(self) -> str:
        """Tells apart weights that share a name."""
        return hashlib.sha256(self.graph.SerializeToString()).hexdigest()[:8]

    def first_stage(self) -> "ModelFile":
        """The live networks that a refined model starts from, as a model of their own."""
        if self.card.recipe.network != "refined":
            return self
        changes = {
            "name": f"{self.card.name}-live",
            "recipes": [*self.card.recipes[:-1], self.card.recipe.model_copy(update={"network": "live"})],
            "passes": dict.fromkeys(self.card.passes, 0),
        }
        card = self.card.model_copy(update=changes)
        return ModelFile.join(card, [stored_stage(self.graph, stage) for stage in card.stages])

    def to_bytes(self) -> bytes:
        model = copy.deepcopy(self.imported) if self.imported else to_model(self.graph)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        onnx.helper.set_model_props(model, metadata | {METADATA_KEY: self.card.model_dump_json()})
        return bytes(model.SerializeToString())

    def write(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self.to_bytes())
