"""Draws panels of horizontal bars as SVG."""

from dataclasses import dataclass
from html import escape

COLUMNS, WIDTH, HEIGHT = 2, 440, 160
LABELS, BARS, ROW = 135, 210, 24


@dataclass
class Panel:
    title: str
    note: str
    bars: list[tuple[str, float, str]]  # name, value, and the value as text


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def draw_panel(panel: Panel, left: int, top: int) -> list[str]:
    parts = [text(left + 14, top + 24, panel.title, 'font-weight="bold"'),
             text(left + 14, top + 41, panel.note, 'fill="#666" font-size="11"')]
    longest = max(value for _, value, _ in panel.bars)
    for index, (name, value, label) in enumerate(panel.bars):
        y = top + 52 + index * ROW
        length = max(1.0, BARS * value / longest)
        colour = "#1565c0" if name.startswith("libpool") else "#b0b7bd"
        parts += [text(left + LABELS - 6, y + 13, name, 'text-anchor="end"'),
                  f'<rect x="{left + LABELS}" y="{y}" width="{length:.1f}" height="17" fill="{colour}"/>',
                  text(left + LABELS + length + 6, y + 13, label)]
    return parts


def draw(panels: list[Panel]) -> str:
    height = HEIGHT * -(-len(panels) // COLUMNS)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH * COLUMNS}" height="{height}" '
             'font-family="sans-serif" font-size="13">', '<rect width="100%" height="100%" fill="white"/>']
    for index, panel in enumerate(panels):
        parts += draw_panel(panel, index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT)
    return "\n".join([*parts, "</svg>", ""])
