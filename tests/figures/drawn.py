"""Reading back what a figure shows."""

from itertools import combinations

import numpy as np
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text


def coordinates(artist):
    """The (x, y) of an artist's markers or line ends, or of a bar's tip, without gaps."""
    if isinstance(artist, Line2D):
        xy = artist.get_xydata()
    elif isinstance(artist, LineCollection):
        xy = [point for segment in artist.get_segments() for point in segment]
    elif isinstance(artist, PathCollection):
        xy = np.ma.filled(artist.get_offsets(), np.nan)
    elif isinstance(artist, Rectangle):
        xy = [(artist.get_x() + artist.get_width(), artist.get_center()[1])]
    else:
        xy = []
    xy = np.asarray(xy, dtype=float).reshape(-1, 2)
    return xy[np.isfinite(xy).all(axis=1)]


def artists(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def plotted(ax, gid):
    return np.concatenate([np.empty((0, 2)), *map(coordinates, artists(ax, gid))])


def assert_same_points(found, expected):
    found, expected = (np.asarray(xy, dtype=float) for xy in (found, expected))
    np.testing.assert_allclose(sorted(found.tolist()), sorted(expected.tolist()))


def panel(figure, row, column):
    """The panel with these titles to its right and above it."""

    def at(ax):
        spec = ax.get_subplotspec()
        return spec.rowspan.start, spec.colspan.start

    (down,) = {at(ax)[0] for ax in figure.axes if row in [text.get_text() for text in ax.texts]}
    (across,) = {at(ax)[1] for ax in figure.axes if ax.get_title() == column}
    return next(ax for ax in figure.axes if at(ax) == (down, across))


def row_of(figure, name):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()].index(name)


def texts(figure):
    """The texts that are really drawn, which leaves out the labels of ticks beyond the axes."""
    hidden = set()
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        low, high = sorted(axis.get_view_interval())
        places = axis.get_majorticklocs()
        axis.get_majorticklabels()
        for index, tick in enumerate(axis.majorTicks):
            if not axis.axes.axison or index >= len(places) or not low <= places[index] <= high:
                hidden |= {tick.label1, tick.label2}
    return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in hidden]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in texts(figure)).split())


def assert_readable(figure):
    """No text leaves the page or touches another, and no value lies outside its panel."""
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts(figure)]
    page = figure.bbox.padded(1)
    for text, box in boxes:
        assert page.contains(*box.min) and page.contains(*box.max), text
    for (first, a), (second, b) in combinations([(t, box.padded(-0.5)) for t, box in boxes], 2):
        assert not a.overlaps(b), (first, second)
    for ax in figure.axes:
        for artist in ax.get_children():
            if artist.get_gid():
                for x, y in coordinates(artist):
                    assert ax.viewLim.contains(x, y), (artist.get_gid(), x, y)
