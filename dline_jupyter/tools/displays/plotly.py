"""Reading plotly's charts."""

import base64
import importlib.util
from collections.abc import Mapping
from typing import Any

from dline_jupyter.tools.displays.chart import Chart, Series

TYPE = "application/vnd.plotly.v1+json"
CHANNELS = (
    "x",
    "y",
    "z",
    "labels",
    "values",
    "value",
    "lat",
    "lon",
    "locations",
    "r",
    "theta",
    "open",
    "close",
)


def specification(bundle: Mapping[str, Any]) -> Any:
    return bundle.get(TYPE)


def read(figure: Any) -> Chart:
    layout = figure.get("layout", {})
    chart = Chart("plotly", list(filter(None, [_title(layout)])))
    for key, axis in layout.items():
        if key.startswith(("xaxis", "yaxis")) and _title(axis):
            chart.axes.append(f"{key[0]} “{_title(axis)}”")
    for trace in figure["data"]:
        values = {channel: _values(trace[channel]) for channel in CHANNELS if channel in trace}
        kind = " ".join(filter(None, (trace.get("type", "scatter"), trace.get("mode"))))
        chart.series.append(Series(kind, str(trace.get("name") or ""), dict(values)))
    return chart


def picture(figure: Any) -> bytes | None:
    if not importlib.util.find_spec("kaleido"):
        return None
    png: bytes = importlib.import_module("plotly.io").to_image(figure, format="png", validate=False)
    return png


def _title(part: Mapping[str, Any]) -> str:
    title = part.get("title") or ""
    return str(title.get("text") or "") if isinstance(title, dict) else str(title)


def _values(values: Any) -> list[object]:
    if isinstance(values, dict):
        import numpy

        return list(numpy.frombuffer(base64.b64decode(values["bdata"]), values["dtype"]).tolist())
    if not isinstance(values, list):
        return [values]
    return [item for row in values for item in (row if isinstance(row, list) else [row])]
