"""The geometry step's board, as a page to print."""

from pathlib import Path

from PIL import Image, ImageDraw

from lfrig.core.errors import LfrigError
from lfrig.core.files import writing
from lfrig.drivers.board import board_picture

PX_PER_MM = 24
MARGIN_MM = 15  # the page then fits A4 and Letter in landscape


def write_board(path: Path, overwrite: bool = False) -> None:
    """Write the board as a PDF or a PNG at true scale, with a bar by which to check the print."""
    if path.suffix.lower() not in (".pdf", ".png"):
        raise LfrigError(f"The board is written as .pdf or .png, not as {path.name}.")
    mm = PX_PER_MM
    board = Image.fromarray(board_picture(mm) > 127)
    page = Image.new("1", (board.width + 2 * MARGIN_MM * mm, board.height + 2 * MARGIN_MM * mm), 1)
    page.paste(board, (MARGIN_MM * mm, MARGIN_MM * mm))
    draw, middle = ImageDraw.Draw(page), page.width // 2
    draw.rectangle(
        (middle - 50 * mm, page.height - 9 * mm, middle + 50 * mm - 1, page.height - 8 * mm), fill=0
    )
    caption = "This bar must measure 100 mm. Every distance depends on it."
    draw.text((middle, page.height - 5 * mm), caption, fill=0, anchor="mm", font_size=3 * mm)
    with writing(path, overwrite) as draft:
        page.save(draft, dpi=(25.4 * mm, 25.4 * mm))
