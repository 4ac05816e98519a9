"""3-D scenes rendered by Mitsuba, which knows nothing of lfrig, with their true depth.

The lens is the papers': 25 mm F1.4 on 6.45 µm pixels, focused at 514 mm. Lengths are in millimetres,
with x to the right, y down and z away from the lens. Things are placed by their pixel and their disparity.
"""

import functools

import cv2
import numpy as np
import platformdirs

VERSION = 1  # of the cache: raise it when a scene changes
SIDE_PX, GRID, SAMPLES = 384, 5, 8
FOCAL_MM, F_NUMBER, PIXEL_MM = 25, 1.4, 6.45e-3
STEP_MM = FOCAL_MM / F_NUMBER / 2**0.5 / GRID
STEP_PX = 20  # by which that step moves the plane of focus; the focus is set to make it whole
FOCUS_MM = FOCAL_MM + FOCAL_MM * STEP_MM / STEP_PX / PIXEL_MM
FOCAL_PX = 1 / (1 / FOCAL_MM - 1 / FOCUS_MM) / PIXEL_MM


def at(x, y, disparity):
    z = 1 / (disparity / FOCAL_PX / STEP_MM + 1 / FOCUS_MM)
    return np.array([(x - SIDE_PX / 2) * z / FOCAL_PX, (y - SIDE_PX / 2) * z / FOCAL_PX, z])


def mottled(colour, contrast, seed, grains=(1, 2, 4, 8, 16), stretch=1):
    rng = np.random.default_rng(seed)
    noise = sum(
        cv2.GaussianBlur(rng.standard_normal((384, 384)), (0, 0), g * stretch, sigmaY=g) * g for g in grains
    )
    return np.clip(np.multiply.outer(np.exp(contrast * noise / noise.std()), colour), 0, 1)


def printed(paper, ink):
    page = np.zeros((384, 384), np.uint8)
    for line, words in enumerate(["LIGHT", "field 5x5", "aperture", "No. 2018"]):
        cv2.putText(page, words, (25, 85 + 85 * line), cv2.FONT_HERSHEY_SIMPLEX, 2.2, 255, 5, cv2.LINE_AA)
    return np.multiply.outer(page / 255, ink) + np.multiply.outer(1 - page / 255, paper)


def matte(colour):
    return {"type": "twosided", "inner": {"type": "diffuse", "reflectance": _paint(colour)}}


def shiny(colour, roughness=0.12):
    inner = {"type": "roughplastic", "diffuse_reflectance": _paint(colour), "alpha": roughness}
    return {"type": "twosided", "inner": inner}


def _paint(colour):
    if np.ndim(colour) == 1:
        return {"type": "rgb", "value": list(colour)}
    return {"type": "bitmap", "bitmap": _mitsuba().Bitmap(np.float32(colour)), "raw": True}


def sheet(top_left, top_right, bottom_left, surface):
    origin = at(*top_left)
    across, down = (at(*top_right) - origin) / 2, (at(*bottom_left) - origin) / 2
    normal = np.cross(across, down)
    matrix = np.eye(4)
    matrix[:3] = np.transpose([across, down, normal / np.linalg.norm(normal), origin + across + down])
    return {"type": "rectangle", "to_world": _mitsuba().ScalarTransform4f(matrix), "bsdf": surface}


def ball(x, y, disparity, radius_px, surface):
    centre = at(x, y, disparity)
    radius = radius_px * centre[2] / FOCAL_PX
    return {"type": "sphere", "center": centre.tolist(), "radius": radius, "bsdf": surface}


def rod(start, end, width_px, surface):
    ends = {"p0": at(*start).tolist(), "p1": at(*end).tolist()}
    return {"type": "cylinder", **ends, "radius": width_px / 2 * at(*start)[2] / FOCAL_PX, "bsdf": surface}


def wall(left, right, surface):
    return sheet((-60, -60, left), (444, -60, right), (-60, 444, left), surface)


def floor(horizon, far, near, surface):
    return sheet((-90, horizon, far), (474, horizon, far), (-130, 420, near), surface)


def shelf():
    """A faintly mottled wall, print, and a grille that things are seen through."""
    bars = matte((0.08, 0.12, 0.3))
    return [
        wall(-2.1, -2.3, matte(mottled((0.45, 0.44, 0.42), 0.025, 1))),
        floor(290, -2.3, 1.9, matte(mottled((0.4, 0.25, 0.12), 0.2, 2, (0.7, 2, 5), 6))),
        sheet(
            (50, 120, -0.6), (160, 125, -0.2), (50, 330, -0.6), matte(printed((0.8, 0.78, 0.7), (0.05,) * 3))
        ),
        sheet(
            (150, 160, -0.1),
            (250, 150, -0.7),
            (150, 335, -0.1),
            shiny(printed((0.5, 0.06, 0.05), (0.8,) * 3)),
        ),
        *(rod((x, 215, 1.2), (x + 25, 365, 1.2), 4, bars) for x in range(40, 240, 18)),
        *(
            rod((40 + n * 4.2, 215 + n * 25, 1.2), (238 + n * 4.2, 215 + n * 25, 1.2), 5, bars)
            for n in range(7)
        ),
        ball(315, 300, 0.3, 45, shiny((0.1, 0.4, 0.15))),
    ]


def studio():
    """Plain and shiny things before a wall with nothing on it but a poster and shadows."""
    return [
        wall(-1.4, -2.6, matte((0.6, 0.6, 0.55))),
        floor(300, -2.7, 2.4, matte(mottled((0.2, 0.22, 0.3), 0.05, 3))),
        sheet(
            (30, 30, -1.58), (130, 30, -1.81), (30, 130, -1.58), matte(printed((0.8, 0.7, 0.2), (0.1,) * 3))
        ),
        ball(120, 270, 0.6, 70, shiny((0.6, 0.1, 0.1))),
        ball(220, 335, 1.8, 30, matte((0.8, 0.8, 0.8))),
        rod((290, 110, -0.3), (290, 350, -0.3), 70, shiny((0.1, 0.25, 0.6), 0.25)),
        rod((200, 40, 0.2), (350, 370, 1.7), 3, matte((0.05, 0.05, 0.05))),
    ]


def wires():
    """Thin things at many depths."""
    rng = np.random.default_rng(4)
    things = [wall(-1.8, -1.0, matte(mottled((0.35, 0.4, 0.3), 0.2, 4)))]
    for _ in range(11):
        (top, bottom), (first, last) = rng.uniform(0, SIDE_PX, 2), rng.uniform(-0.5, 2, 2)
        ends = [(top, -20, first), (bottom, 404, last)]
        if rng.random() < 0.4:
            ends = [(y, x, disparity) for x, y, disparity in ends]
        things.append(rod(*ends, rng.uniform(2, 9), shiny(rng.uniform(0.03, 0.8, 3))))
    return [*things, ball(250, 140, 0.4, 55, matte(mottled((0.6, 0.35, 0.2), 0.3, 5, (2, 4, 8))))]


def garden(depth=1.0):
    """Texture everywhere."""
    d = depth
    return [
        wall(-2.5 * d, -1.9 * d, matte(mottled((0.3, 0.35, 0.45), 0.35, 6))),
        floor(280, -2.5 * d, 2.6 * d, matte(mottled((0.2, 0.35, 0.1), 0.4, 7))),
        sheet(
            (40, 90, -d),
            (170, 100, -0.4 * d),
            (40, 325, -d),
            matte(mottled((0.5, 0.3, 0.2), 0.4, 8, (3, 6, 12))),
        ),
        ball(275, 275, 0.5 * d, 70, matte(mottled((0.45, 0.45, 0.4), 0.4, 9, (1.5, 3, 6)))),
        ball(130, 335, 1.8 * d, 40, shiny(mottled((0.6, 0.45, 0.1), 0.4, 10, (3, 6)))),
    ]


def deep():
    """The garden, stretched to ±10 px per view."""
    return garden(4.4)


def bust():
    """A pale, lumpy statue far before a dark wall that is nearly plain."""
    rng, marble = np.random.default_rng(11), shiny(mottled((0.55, 0.53, 0.48), 0.04, 12, (2, 5, 12)), 0.35)
    things = [wall(-2.9, -2.5, matte(mottled((0.14, 0.13, 0.12), 0.04, 13, (1, 3, 9))))]
    things += [ball(195, 140, 1.1, 82, marble), ball(150, 165, 1.6, 17, marble)]
    things += [rod((200, 190, 0.9), (205, 300, 0.9), 80, marble), ball(205, 400, 1.0, 125, marble)]
    things += [ball(85, 360, 2.0, 62, marble), ball(320, 350, 0.0, 62, marble)]
    for turn in rng.uniform(-3.4, 0.6, 45):
        reach, size = rng.uniform(60, 90), rng.uniform(7, 16)
        place = (195 + reach * np.cos(turn), 135 + reach * np.sin(turn), 1.1 + (92 - reach) / 90)
        things.append(ball(*place, size, marble))
    return things


def desk():
    """A plant, pens and books on a table, before faintly patterned paper."""
    rng, stem = np.random.default_rng(14), matte((0.1, 0.2, 0.05))
    things = [
        wall(-2.2, -1.7, matte(mottled((0.5, 0.47, 0.4), 0.02, 15, (1, 2), 3))),
        floor(275, -2.3, 1.8, shiny(mottled((0.3, 0.16, 0.08), 0.25, 16, (0.7, 3), 8), 0.3)),
        rod((110, 250, 0.1), (110, 355, 0.1), 64, shiny((0.7, 0.7, 0.72))),
        rod((300, 280, 0.8), (300, 380, 0.8), 50, matte(mottled((0.1, 0.1, 0.12), 0.1, 17))),
    ]
    for number, x in enumerate(range(185, 330, 36)):
        cover, top = matte(printed(rng.uniform(0.05, 0.6, 3), (0.7,) * 3)), rng.uniform(120, 190)
        things.append(sheet((x, top, -1.2 + number / 8), (x + 33, top, -1.1), (x, 325, -1.2), cover))
    for _ in range(9):
        root, tip = np.array([110, 255, 0.1]), rng.uniform((20, 30, -0.6), (200, 170, 1))
        things.append(rod(root, tip, 2.5, stem))
        for share in rng.uniform(0.3, 1, 7):
            start = root + share * (tip - root)
            things.append(rod(start, start + rng.normal(0, (11, 11, 0.03)), 4, matte((0.12, 0.3, 0.08))))
    for _ in range(5):
        tip = rng.uniform((255, 190, 0.6), (350, 230, 1.3))
        things.append(rod((300, 300, 0.8), tip, 6, shiny(rng.uniform(0.03, 0.7, 3))))
    return things


SCENES = {scene.__name__: scene for scene in (shelf, studio, wires, garden, deep, bust, desk)}
# As the HCI benchmark's are: through pinholes, with the noise of soft light.
LIKE_HCI = ("bust", "desk")


def load(name):
    """Linear (V, V, H, W, 3) views, and the central view's depth in mm and disparity. Rendered once."""
    path = platformdirs.user_cache_path("lfrig-benchmarks", ensure_exists=True) / f"{name}-{VERSION}.npz"
    if not path.exists():
        np.savez(path, **_render(SCENES[name](), name in LIKE_HCI))
    with np.load(path) as stored:
        views, depth = stored["views"].astype(np.float32), stored["depth"]
    return views, depth, FOCAL_PX * STEP_MM * (1 / depth - 1 / FOCUS_MM)


@functools.cache
def _mitsuba():
    import mitsuba

    mitsuba.set_variant("scalar_rgb")
    return mitsuba


def _render(things, like_hci):
    mi = _mitsuba()
    lamps = [
        {"type": "point", "position": place, "intensity": 4e5} for place in ([-130, -170, 120], [12, -25, 0])
    ]
    if like_hci:
        glow = {"type": "area", "radiance": 900.0}
        lamps[0] = {"type": "sphere", "center": lamps[0]["position"], "radius": 12, "emitter": glow}
    scene = mi.load_dict({"type": "scene"} | {f"part{n}": part for n, part in enumerate(things + lamps)})
    light = mi.load_dict({"type": "direct", "bsdf_samples": 0})
    views = np.empty((GRID, GRID, SIDE_PX, SIDE_PX, 3), np.float32)
    for row, column in np.ndindex(GRID, GRID):
        camera = _camera(row - GRID // 2, column - GRID // 2, like_hci)
        views[row, column] = mi.render(scene, sensor=camera, integrator=light, seed=row * GRID + column)
    views *= 0.85 / np.percentile(views, 99.5)
    # One ray through the middle of each pixel, so that no depth is a mixture of two.
    depth = np.empty((SIDE_PX, SIDE_PX), np.float32)
    for y, x in np.ndindex(depth.shape):
        towards = at(x + 0.5, y + 0.5, 0)
        depth[y, x] = scene.ray_intersect(mi.Ray3f([0, 0, 0], towards / np.linalg.norm(towards))).p[2]
    return {"views": views.clip(0, 1).astype(np.float16), "depth": depth}


def _camera(row, column, pinhole):
    """A pinhole, or a lens as large as one region. Its film is cropped so that the focus stands still."""
    mi, margin = _mitsuba(), STEP_PX * (GRID // 2)
    side, place = SIDE_PX + 2 * margin, np.array([column, row, 0]) * STEP_MM
    film = {"type": "hdrfilm", "width": side, "height": side, "rfilter": {"type": "box"}}
    film |= {"crop_width": SIDE_PX, "crop_height": SIDE_PX}
    film |= {"crop_offset_x": margin - STEP_PX * column, "crop_offset_y": margin - STEP_PX * row}
    return mi.load_dict(
        {
            "type": "thinlens",
            "to_world": mi.ScalarTransform4f().look_at(place, np.add(place, [0, 0, 1]), [0, -1, 0]),
            "fov": np.degrees(2 * np.arctan(side / 2 / FOCAL_PX)),
            "aperture_radius": 1e-4 if pinhole else STEP_MM / np.sqrt(np.pi),
            "focus_distance": FOCUS_MM,
            "film": film,
            "sampler": {"type": "multijitter", "sample_count": SAMPLES},
        }
    )
