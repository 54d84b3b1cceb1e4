"""Reading matplotlib's figures, for a model that is not sent their pictures."""

import io
import sys
from typing import Any

from dline_jupyter.tools.displays.chart import Chart, Series


def is_figure(value: object) -> bool:
    return "matplotlib.figure" in sys.modules and isinstance(value, sys.modules["matplotlib.figure"].Figure)


def read(figure: Any) -> Chart:
    titles = [figure.get_suptitle(), *(axes.get_title() for axes in figure.axes)]
    chart = Chart("matplotlib", list(filter(None, titles)))
    for axes in figure.axes:
        labels = {"x": axes.get_xlabel(), "y": axes.get_ylabel()}
        chart.axes += [f"{axis} “{label}”" for axis, label in labels.items() if label]
        for line in axes.lines:
            chart.series.append(_series("line", line, x=line.get_xdata(), y=line.get_ydata()))
        for bars in (each for each in axes.containers if hasattr(each, "datavalues")):
            ticks = axes.get_xticklabels() if bars.orientation == "vertical" else axes.get_yticklabels()
            names = {"at": [tick.get_text() for tick in ticks]} if len(ticks) == len(bars) else {}
            chart.series.append(_series("bars", bars, **names, size=bars.datavalues))
        for points in (each for each in axes.collections if type(each).__name__ == "PathCollection"):
            x, y = points.get_offsets().T
            chart.series.append(_series("points", points, x=x, y=y))
        chart.series += [Series("image", "", {}) for _ in axes.images]
    return chart


def picture(figure: Any) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
    return png.getvalue()


def _series(kind: str, artist: Any, **values: Any) -> Series:
    name = str(artist.get_label() or "")
    listed = {channel: _listed(each) for channel, each in values.items()}
    return Series(kind, "" if name.startswith("_") else name, dict(listed))


def _listed(values: Any) -> list[object]:
    array = sys.modules["numpy"].asarray(values).ravel()
    return list((array.astype("M8[s]") if array.dtype.kind == "M" else array).tolist())
