"""A decoder's patterns as files: for a panel's own software, for a printer, and for other programs."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lfrig.calibration.result import Calibration
from lfrig.calibration.writer import PatternWriter, open_window, regions_of
from lfrig.capture.sequence import stored_order
from lfrig.core.arrays import Array
from lfrig.core.output import Output
from lfrig.lightfield.formats.sidecar import Sidecar, publish
from lfrig.lightfield.instrument import PanelInfo
from lfrig.models.card import Card
from lfrig.storage.frames import BLACK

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
    names = ["ABCD"[index] for index in range(len(patterns))] + ["black"]
    grey = PatternWriter(panel, calibration)
    # A plane's light is its share of open pixels, whatever the panel's grey curve.
    by_area = PatternWriter(panel, calibration.updated(by_area=True, levels=None))
    np.save(folder / "patterns.npy", patterns)
    np.savetxt(folder / "patterns.csv", patterns.reshape(-1, patterns.shape[2]), "%.6f", ",")
    for name, pattern in zip(names, [*patterns, np.zeros_like(patterns[BLACK])], strict=True):
        Image.fromarray(grey.image(pattern)).save(folder / f"panel_{name}.png")
        Image.fromarray(by_area.image(pattern) > 0).save(folder / f"plane_{name}.bmp")
    (folder / "sequence.txt").write_text(
        "".join(f"plane_{names[index]}.bmp\n" for index in stored_order(len(patterns))), encoding="utf-8"
    )
    mask = printable_mask(patterns[0], mask_mm)
    mask.save(folder / "mask.pdf", resolution=PRINT_DPI)
    mask.save(folder / "mask.png", dpi=(PRINT_DPI, PRINT_DPI))


def printable_mask(pattern: Array, side_mm: float) -> Image.Image:
    """The grid in an opaque frame. The arrow and ruler are on a clear margin, out of the light."""
    px_per_mm = PRINT_DPI / 25.4
    grid = np.zeros((round(side_mm * px_per_mm),) * 2, bool)
    edges = np.rint(np.linspace(0, len(grid), len(pattern) + 1)).astype(int)
    for place, region in regions_of(grid, edges, edges):
        open_window(region, pattern[place], True)
    margin = round(12 * px_per_mm)
    page = Image.fromarray(np.pad(np.pad(grid, min(len(grid) // 2, margin)), margin, constant_values=True))
    draw, middle, mm = ImageDraw.Draw(page), page.width / 2, px_per_mm
    draw.polygon([(middle, 2 * mm), (middle - 3 * mm, 9 * mm), (middle + 3 * mm, 9 * mm)], fill=0)
    draw.rectangle(
        (middle - 10 * mm, page.height - 10 * mm, middle + 10 * mm, page.height - 9.5 * mm), fill=0
    )
    draw.text(
        (middle, page.height - 6 * mm),
        "20 mm. Read from the sensor's side.",
        fill=0,
        anchor="mm",
        font_size=1.5 * mm,
    )
    return page
