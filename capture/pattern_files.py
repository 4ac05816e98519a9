"""A decoder's patterns as files: for a panel's own software, for a printer, and for other programs."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lfrig.calibration.result import Calibration
from lfrig.calibration.writer import PatternWriter, open_centre, regions_of
from lfrig.capture.sequence import MOST_STORED_PATTERNS, stored_order
from lfrig.core.arrays import Array
from lfrig.core.output import Output
from lfrig.lightfield.formats.sidecar import Sidecar, publish
from lfrig.lightfield.instrument import PanelInfo
from lfrig.models.card import Card
from lfrig.storage.frames import BLACK
from lfrig.storage.shots import pattern_name

PRINT_DPI = 1200


def write_patterns(
    card: Card, calibration: Calibration, mask_mm: float, folder: Path, overwrite: bool = False
) -> None:
    """Write the patterns of `card` into `folder`, placed by `calibration`, with a mask `mask_mm` wide."""
    with Output(folder, overwrite, folder=True) as output:
        output.draft.mkdir()
        _write_files(card, calibration, mask_mm, output.draft)
        publish(output, Sidecar(format="patterns", source=card.name, encoding="linear"))


def _write_files(card: Card, calibration: Calibration, mask_mm: float, folder: Path) -> None:
    patterns, panel = card.distinct_patterns, calibration.panel or PanelInfo(identity="default")
    grey = PatternWriter(panel, calibration)
    # A plane's light is its share of open pixels, whatever the panel's grey curve.
    by_area = PatternWriter(panel, calibration.updated(by_area=True, levels=None))
    np.save(folder / "patterns.npy", patterns)
    np.savetxt(folder / "patterns.csv", patterns.reshape(-1, patterns.shape[2]), "%.6f", ",")
    for number, pattern in [*enumerate(patterns), (BLACK, np.zeros_like(patterns[0]))]:
        Image.fromarray(grey.image(pattern)).save(folder / f"panel_{_file_stem(number)}.png")
        Image.fromarray(by_area.image(pattern) > 0).save(folder / f"plane_{_file_stem(number)}.bmp")
    if len(patterns) <= MOST_STORED_PATTERNS:
        lines = [f"plane_{_file_stem(number)}.bmp\n" for number in stored_order(len(patterns))]
        (folder / "sequence.txt").write_text("".join(lines), encoding="utf-8")
    mask = printable_mask(patterns[0], mask_mm)
    mask.save(folder / "mask.pdf", resolution=PRINT_DPI)
    mask.save(folder / "mask.png", dpi=(PRINT_DPI, PRINT_DPI))


def _file_stem(pattern: int) -> str:
    return "black" if pattern == BLACK else pattern_name(pattern).replace(" ", "_")


def printable_mask(pattern: Array, side_mm: float) -> Image.Image:
    """One pattern in an opaque frame, with an arrow and a ruler on a clear margin outside that."""
    mm = PRINT_DPI / 25.4  # in pixels
    grid = np.zeros((round(side_mm * mm),) * 2, bool)
    edges = np.rint(np.linspace(0, len(grid), len(pattern) + 1)).astype(int)
    for place, region in regions_of(grid, edges, edges):
        open_centre(region, pattern[place], True)
    margin = round(12 * mm)
    framed = np.pad(grid, min(len(grid) // 2, margin), constant_values=False)
    page = Image.fromarray(np.pad(framed, margin, constant_values=True))
    draw, middle, bottom = ImageDraw.Draw(page), page.width / 2, page.height
    draw.polygon([(middle, 2 * mm), (middle - 3 * mm, 9 * mm), (middle + 3 * mm, 9 * mm)], fill=0)
    draw.rectangle((middle - 10 * mm, bottom - 10 * mm, middle + 10 * mm, bottom - 9.5 * mm), fill=0)
    caption = "20 mm. Read from the sensor's side."
    draw.text((middle, bottom - 6 * mm), caption, fill=0, anchor="mm", font_size=1.5 * mm)
    return page
