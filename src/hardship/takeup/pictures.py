"""A picture of one village, for private/: it shows single households."""

import random
import re
from html import escape

import numpy as np
import polars as pl

from hardship.publish.charts import BLUE, GREY, INK, RED
from hardship.takeup.network import Network

LARGEST_PICTURE = 2000

_SIDE, _TOP, _MARGIN = 900, 96, 24
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")


def _text(value: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", value))


def _layout(size: int, ties: np.ndarray, seed: int) -> np.ndarray:
    """Positions in the unit square: a spring layout, with households without a tie in rows below it."""
    import igraph

    tied, ends = np.unique(ties, return_inverse=True)
    alone = np.setdiff1d(np.arange(size), tied)
    places = np.empty((size, 2))
    row, column = np.divmod(np.arange(len(alone)), 40)
    places[alone] = np.column_stack([column / 39, 1 - row / 50])
    if len(tied):
        igraph.set_random_number_generator(random.Random(seed))
        try:
            found = igraph.Graph(len(tied), ends.reshape(-1, 2).tolist()).layout_fruchterman_reingold(
                niter=120
            )
        finally:
            igraph.set_random_number_generator(random)
        offsets = np.array(found.coords) - np.median(found.coords, axis=0)
        # Springs crowd the core and fling the fringe out, so distances from the centre are evened out.
        radius = np.maximum(np.hypot(*offsets.T), 1e-9)
        even = np.sqrt((radius.argsort().argsort() + 0.5) / len(tied))
        places[tied] = (0.5 + offsets * (even / radius / 2)[:, None]) * [1, 0.98 - row.max(initial=0) / 50]
    return places


def _marker(x: float, y: float, radius: float, square: bool, style: str, title: str = "") -> str:
    box = f'x="{x - radius:.1f}" y="{y - radius:.1f}" width="{2 * radius}" height="{2 * radius}"'
    return f'<rect {box} rx="{0 if square else radius}" {style}><title>{title}</title></rect>'


def _shade(share: float) -> str:
    full = np.array([int(BLUE[at : at + 2], 16) for at in (1, 3, 5)])
    return 'fill="rgb({},{},{})" stroke="{}"'.format(*np.round(255 - share * (255 - full)).astype(int), GREY)


def village_picture(
    network: Network,
    village: int,
    name: str,
    ids: pl.Series,
    willing: np.ndarray,
    order: np.ndarray,
    informant: np.ndarray,
    seed: int,
) -> bytes:
    """An SVG. Households to tell first are numbered, and dark lines are the likeliest paths from them."""
    first, last = map(int, network.starts[village : village + 2])
    arcs = slice(network.indptr[first], network.indptr[last])
    ties = np.column_stack([network.owners[arcs], network.indices[arcs]]) - first
    ties = ties[ties[:, 0] < ties[:, 1]]
    places = _layout(last - first, ties, seed) * (_SIDE - 2 * _MARGIN) + [_MARGIN, _TOP + _MARGIN]
    willing, order, informant = willing[first:last], order[first:last], informant[first:last]
    heard = np.flatnonzero(informant >= 0)
    chosen, radius = f'fill="{RED}" stroke="{INK}"', 6 if last - first < 500 else 3

    def lines(pairs: np.ndarray, style: str) -> str:
        steps = "".join("M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*ends) for ends in places[pairs].reshape(-1, 4))
        return f'<path d="{steps}" {style}/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_SIDE} {_SIDE + _TOP}" '
        'font-family="Arial, sans-serif" font-size="14">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_MARGIN}" y="28" font-size="18" font-weight="bold">'
        f"Whom to tell first: {_text(name[:60])}</text>",
        f'<text x="{_MARGIN}" y="52">Confidential. It rests on a model of word of mouth. '
        "Dark lines are the likeliest paths. Point at a household to see its id.</text>",
        lines(ties, 'stroke="#E4E7EB"'),
        lines(np.column_stack([heard, informant[heard] - first]), f'stroke="{INK}" stroke-opacity="0.6"'),
    ]
    legend = (
        (chosen, False, "tell first, in this order"),
        (_shade(0.1), False, "less likely to join"),
        (_shade(1), False, "more likely to join"),
        (_shade(0), True, "square: actual leader"),
    )
    for place, (style, square, meaning) in enumerate(legend):
        x = _MARGIN + 7 + 210 * place
        parts += [_marker(x, 75, 7, square, style), f'<text x="{x + 14}" y="80">{meaning}</text>']
    for row in np.argsort(order > 0, kind="stable").tolist():
        (x, y), leader = places[row], network.leader[first + row]
        title = f"{_text(ids[first + row])}: {willing[row]:.0%} likely to join once told"
        if order[row]:
            parts.append(_marker(x, y, 10, leader, chosen, title))
            number = (
                'text-anchor="middle" font-size="11" font-weight="bold" fill="white" pointer-events="none"'
            )
            parts.append(f'<text x="{x:.1f}" y="{y + 4:.1f}" {number}>{order[row]}</text>')
        else:
            parts.append(
                _marker(x, y, radius, leader, _shade(willing[row] / max(willing.max(), 1e-12)), title)
            )
    return "\n".join([*parts, "</svg>"]).encode()
