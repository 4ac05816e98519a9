"""The camera score of the shipped decoders, in each of the conditions that they cover, and the docs' figure.

Usage: camera.py FOLDER_OF_5x5_SCENES FOLDER_OF_DEEP_SCENES FOLDER_OF_8x8_SCENES
"""

import sys
from pathlib import Path

from common import row

# isort: split
import cv2
import numpy as np
from quality import read_scenes

import lfrig
from lfrig.capture.comparison import view_with_epis
from lfrig.drivers.simulated import Scene
from lfrig.drivers.simulated.scene import DEEP
from lfrig.lightfield import textures
from lfrig.lightfield.colour import to_linear, to_srgb
from lfrig.lightfield.formats.images import write_image
from lfrig.models.catalog import shipped_names
from lfrig.models.evaluation import Sensor, psnr, through_sensor

MAIN = ["static", "dynamic", "static-live", "dynamic-live"]
UNSEEN_SEED = 10**6  # training uses small ones
USUAL = Sensor()
LAMP_PX, LAMP_SPACING_PX, AROUND_PX = 6, 64, 8


def score(decoder, light, trial, sensor=USUAL, motion=None, where=...):
    """As `lfrig evaluate --sensor` gives it, without the time that SSIM takes."""
    truth = light if sensor.bayer else light.mean(axis=-1)
    views = through_sensor(decoder, light, sensor, trial, motion)
    return psnr(to_srgb(views[where]), to_srgb(truth[where].clip(0, 1)))


def mean_score(decoder, scenes, *options, **named):
    return float(
        np.mean([score(decoder, light, trial, *options, **named) for trial, light in enumerate(scenes)])
    )


def light_of(scene):
    views = np.stack([scene.backdrop(view) for view in range(25)]) / np.float32(65535)
    return views.reshape(5, 5, *views.shape[1:])


def planes(disparity):
    """Textured, facing the camera, and nearer and further than focus in turn."""
    for index in range(6):
        picture = to_linear(cv2.pyrDown(textures.surface(np.random.default_rng(UNSEEN_SEED + index), 512)))
        yield light_of(Scene.slope(picture, 5, *[disparity * (-1) ** index] * 2))


def lamp_mask(size, margin=0):
    places = (np.arange(size) - LAMP_SPACING_PX // 2 + margin) % LAMP_SPACING_PX < LAMP_PX + 2 * margin
    return np.outer(places, places)


def with_lamps(light, level):
    lit = light.copy()
    lit[:, :, lamp_mask(light.shape[2])] = level
    return lit


def conditions(decoder, scenes):
    around = (slice(None), slice(None), ~lamp_mask(scenes[0].shape[2], AROUND_PX))
    results = {
        f"{layout or 'mono'}": mean_score(decoder, scenes, Sensor(layout))
        for layout in ("GRBG", "GBRG", "BGGR", None)
    }
    results |= {
        f"{count:,} electrons": mean_score(decoder, scenes, Sensor(electrons=count))
        for count in (1000, 50_000)
    }
    for speed in (0, 4, 8):
        moves = decoder.recipe.timing != "still"
        results[f"motion of {speed} px"] = mean_score(decoder, scenes, motion=speed) if moves else ""
    results |= {f"planes at ±{size} px": mean_score(decoder, planes(size)) for size in (0, 3, 6, 9, 12)}
    results["around the lamps' places"] = mean_score(decoder, scenes, where=around)
    results["around clipped lamps"] = mean_score(
        decoder, (with_lamps(light, 8) for light in scenes), where=around
    )
    dark = with_lamps(np.full_like(scenes[0], 0.002), 0.8)
    results["lamps on black"] = score(decoder, dark, 0)
    results["their level, of 0.8"] = float(
        through_sensor(decoder, dark, USUAL)[:, :, lamp_mask(dark.shape[2])].mean()
    )
    return results


def figure(path, shape=(390, 520)):
    """The bench's deep street."""
    light = light_of(Scene.procedural(shape, depth=DEEP))
    truth, ours = to_srgb(light), to_srgb(through_sensor(lfrig.load_decoder("static"), light, USUAL))
    fields = (lfrig.ArrayField(views, "srgb") for views in (ours, truth, 5 * abs(ours - truth)))
    panels = [view_with_epis(field, shape[1] // 4, shape[0] * 2 // 3) for field in fields]
    write_image(
        path, np.hstack([np.pad(panel, ((0, 0), (6, 6), (0, 0)), constant_values=255) for panel in panels])
    )
    return psnr(ours, truth)


if __name__ == "__main__":
    usual, deep, large = (
        [to_linear(views) for views in read_scenes(folder, grid).values()]
        for folder, grid in zip(sys.argv[1:], (5, 5, 8), strict=True)
    )
    row("", "usual scenes", "deep scenes")
    for decoder in map(lfrig.load_decoder, shipped_names()):
        sets = (usual, deep) if decoder.recipe.grid == 5 else (large,)
        row(decoder.name, *(mean_score(decoder, scenes) for scenes in sets))
    row("the figure", figure(Path(__file__).parent.parent / "docs" / "quality.png"))
    columns = [conditions(lfrig.load_decoder(name), usual) for name in MAIN]
    row("", *MAIN)
    for condition in columns[0]:
        row(condition, *(column[condition] for column in columns))
