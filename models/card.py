"""A model file: ONNX networks, with a card in their metadata that says how to use them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, Field, ValidationError, model_validator

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import replacing
from lfrig.models.graphs import Range, select_stage, stage_graph, to_model
from lfrig.models.layout import FLOWS, LIVE_PLANES, REFINED_PLANES
from lfrig.models.recipe import Recipe

FORMAT_VERSION = 2
METADATA_KEY = "lfrig"
MAX_BYTES = 500_000_000


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class Card(_Versioned, allow_inf_nan=False):
    name: str
    recipes: list[Recipe] = Field(min_length=1, description="each run that led to these weights, in order")
    patterns: list[list[float]] = Field(description="(distinct pattern, view) transmittances")
    origin: str = "lfrig train"
    ranges: dict[str, Range] = Field(default={}, description="of each activation, for 8-bit inference")
    plane_limits: dict[str, list[float]] = Field(default={}, description="how far each stage's planes reach")
    flow_mix: list[list[list[float]]] = []
    residual_mix: list[list[list[float]]] = []

    @property
    def recipe(self) -> Recipe:
        return self.recipes[-1]

    @property
    def levelled(self) -> bool:
        """Networks of format 1 take their features as they are."""
        return self.format_version > 1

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

    @model_validator(mode="after")
    def _patterns_fit_recipe(self) -> "Card":
        if np.shape(self.patterns) != (self.recipe.frames, self.recipe.grid**2):
            raise ValueError("its patterns do not match its grid and frame count")
        if self.recipe.network != "paper":
            views = self.recipe.grid**2
            planes = LIVE_PLANES if self.recipe.network == "live" else REFINED_PLANES
            if (np.shape(self.flow_mix), np.shape(self.residual_mix)) != (
                (views, 2, FLOWS),
                (views, 3, planes - 3 - FLOWS),
            ):
                raise ValueError("its view weights do not match its network")
            stages = {"live": LIVE_PLANES} | ({"refiner": planes} if self.recipe.network == "refined" else {})
            if any(len(self.plane_limits.get(stage, ())) != count for stage, count in stages.items()):
                raise ValueError("its planes do not match its network")
        return self


@dataclass(frozen=True)
class ModelFile:
    card: Card
    graph: onnx.GraphProto

    @classmethod
    def join(cls, card: Card, stages: list[onnx.GraphProto]) -> "ModelFile":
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
        remedy = "Choose one from `lfrig models`, or make one with `lfrig train`."
        try:
            model = onnx.load_model_from_string(data)
        except DecodeError:
            raise LfrigError(
                f"{label} is not an lfrig model: it is not a whole ONNX file. {remedy}"
            ) from None
        text = {entry.key: entry.value for entry in model.metadata_props}.get(METADATA_KEY)
        if text is None:
            raise LfrigError(f"{label} is not an lfrig model: it carries no aperture patterns. {remedy}")
        try:
            version = _Versioned.model_validate_json(text).format_version
            if version > FORMAT_VERSION:
                raise LfrigError(f"{label} is a model of format {version}, from a newer lfrig. Update lfrig.")
            return cls(Card.model_validate_json(text), model.graph)
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise LfrigError(f"{label} is a damaged lfrig model ({cause}). {remedy}") from None

    @cached_property
    def digest(self) -> str:
        """Tells apart weights that share a name."""
        return hashlib.sha256(self.graph.SerializeToString()).hexdigest()[:8]

    def first_stage(self) -> "ModelFile":
        """The live network that a refined model starts from, as a model of its own."""
        if self.card.recipe.network != "refined":
            return self
        residuals = LIVE_PLANES - 3 - FLOWS
        changes = {
            "name": f"{self.card.name}-live",
            "recipes": [*self.card.recipes[:-1], self.card.recipe.model_copy(update={"network": "live"})],
            "residual_mix": np.array(self.card.residual_mix)[..., :residuals].tolist(),
        }
        nodes, weights = select_stage(self.graph, "live")
        tensors = [onnx.numpy_helper.from_array(value, name) for name, value in weights.items()]
        return ModelFile(self.card.model_copy(update=changes), stage_graph("live", nodes, tensors))

    def to_bytes(self) -> bytes:
        model = to_model(self.graph)
        onnx.helper.set_model_props(model, {METADATA_KEY: self.card.model_dump_json()})
        return bytes(model.SerializeToString())

    def write(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self.to_bytes())
