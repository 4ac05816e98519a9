"""A ray-traced thin lens with a panel in its pupil. It shares no code or convention with lfrig.

Seen from behind the camera, X is right and Y is down. A ray leaves the pupil at (X, Y), passes through
its pixel's point on the plane of focus, and takes the colour of the first card that it meets.
"""

import cv2
import numpy as np

FOCUS_MM, PIXEL_MM, PANEL_PIXEL_MM = 500.0, 0.25, 0.0136
HEIGHT, WIDTH, RAYS = 96, 128, 30
CENTRE, RADIUS = np.array([610.0, 540.0]), 440.0


def card(distance_mm, colour, left=-1e9, right=1e9, lean=0.0, textured=True):
    grain = cv2.GaussianBlur(np.random.default_rng(int(distance_mm)).standard_normal((400, 400)), (0, 0), 2)
    paint = np.clip(0.6 + 0.2 * textured * grain / grain.std(), 0.05, 1)[..., None] * colour
    return {"distance": distance_mm, "paint": paint.astype(np.float32), "span": (left, right), "lean": lean}


def view_from(cards, pupil_x, pupil_y):
    y, x = (np.indices((HEIGHT, WIDTH)) - np.array([HEIGHT, WIDTH])[:, None, None] / 2) * PIXEL_MM
    picture = np.zeros((HEIGHT, WIDTH, 3), np.float32)
    for each in sorted(cards, key=lambda each: -each["distance"]):
        along = (each["distance"] + each["lean"] * y) / FOCUS_MM
        hit_x, hit_y = pupil_x + (x - pupil_x) * along, pupil_y + (y - pupil_y) * along
        maps = [(hit / PIXEL_MM + 200).astype(np.float32) for hit in (hit_x, hit_y)]
        covers = (each["span"][0] < hit_x) & (hit_x < each["span"][1])
        picture[covers] = cv2.remap(each["paint"], *maps, cv2.INTER_LINEAR)[covers]
    return picture


class Lens:
    """The relay swaps the panel's axes and mirrors one. The sensor is GRBG."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self._pupil = np.hypot(*(np.indices((1024, 1280)) + 0.5 - CENTRE[::-1, None, None])) < RADIUS
        self.place([])

    def place(self, cards):
        self.cards, self._panel = cards, None
        x, y = (
            (np.arange(RAYS) + 0.5) / RAYS * extent - centre
            for extent, centre in zip((1280, 1024), CENTRE, strict=True)
        )
        colours = np.tile([[1, 0], [2, 1]], (HEIGHT // 2, WIDTH // 2))[..., None]
        rays = (
            view_from(cards, -down * PANEL_PIXEL_MM, across * PANEL_PIXEL_MM) for down in y for across in x
        )
        self._rays = np.array([np.take_along_axis(ray, colours, 2).ravel() for ray in rays])

    def counts(self, panel, exposure_ms):
        if not np.array_equal(panel, self._panel):
            passed = (
                cv2.LUT(panel, 0.02 + 0.98 * np.linspace(0, 1, 256, dtype=np.float32) ** 2.2) * self._pupil
            )
            weights = cv2.resize(passed, (RAYS, RAYS), interpolation=cv2.INTER_AREA).ravel() / RAYS**2
            self._panel, self._light = panel, weights @ self._rays
        electrons = self.rng.poisson(self._light * 2500 * exposure_ms)
        return (
            np.clip(800 + 2 * electrons + self.rng.normal(0, 15, electrons.shape), 0, 65535)
            .astype(np.uint16)
            .reshape(HEIGHT, WIDTH)
        )

    def true_views(self):
        """Rows go down and columns go right, over the square inside the pupil."""
        steps = np.arange(-2, 3) * RADIUS * 2**0.5 / 5 * PANEL_PIXEL_MM
        return np.array([[view_from(self.cards, x, y) for x in steps] for y in steps])
