"""An SVG chart with a pair of bars for each result: lookupd and its peer."""
from xml.sax.saxutils import escape

from kit.result import figure

WIDTH = 820
MARGIN = 16
BARS_START = 230
LONGEST_BAR = 490
PAIR_HEIGHT = 72
OURS, THEIRS = "#1f6feb", "#9aa4af"


def label(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(words)}</text>'


def draw_bar(y, name, value, samples, scale, colour):
    low, high = (BARS_START + sample * scale for sample in (min(samples), max(samples)))
    return [label(BARS_START - 8, y + 12, name, 'text-anchor="end"'),
            f'<rect x="{BARS_START}" y="{y}" width="{max(value * scale, 1):.1f}" height="15" '
            f'fill="{colour}"/>',
            f'<path d="M{low:.1f} {y + 7.5}H{high:.1f}" stroke="#1f2328"/>',
            label(high + 8, y + 12, figure(value))]


def draw_pair(y, result):
    name, theirs = result.peer
    scale = LONGEST_BAR / max(result.ours + theirs)
    better = "more" if result.at_least is not None else "less"
    return [label(MARGIN, y + 14, result.work, 'font-weight="bold"'),
            label(WIDTH - MARGIN, y + 14, f"{result.unit}; {better} is better",
                  'text-anchor="end" fill="#59636e"'),
            *draw_bar(y + 22, "lookupd", result.median, result.ours, scale, OURS),
            *draw_bar(y + 40, name, result.peer_median, theirs, scale, THEIRS)]


def drawable(results):
    """A result needs a peer, and a target to tell whether more or less is better."""
    return [result for result in results if result.peer and result.target]


def draw_chart(results):
    drawn = drawable(results)
    height = 2 * MARGIN + PAIR_HEIGHT * len(drawn)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        *(part for i, result in enumerate(drawn)
          for part in draw_pair(MARGIN + i * PAIR_HEIGHT, result)),
        "</svg>\n"])
