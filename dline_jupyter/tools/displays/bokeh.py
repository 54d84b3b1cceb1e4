"""Reading Bokeh's charts, from the document in the script that draws them."""

import base64
import gzip
import json
from collections.abc import Iterator, Mapping
from typing import Any

from dline_jupyter.tools.displays.chart import Chart, Series

DOCUMENT = "const docs_json = "
GZIP = b"\x1f\x8b"
SIDES = {"below": "x", "above": "x", "left": "y", "right": "y"}


def specification(bundle: Mapping[str, Any]) -> Any:
    script = str(bundle.get("application/javascript", ""))
    at = script.find(DOCUMENT)
    return json.JSONDecoder().raw_decode(script, at + len(DOCUMENT))[0] if at >= 0 else None


def is_scaffolding(bundle: Mapping[str, Any]) -> bool:
    """Whether this only loads Bokeh, or is the empty element that the next output draws in."""
    html = str(bundle.get("text/html", ""))
    is_target = html.strip().startswith("<div id=") and "data-root-id" in html
    return is_target or "bk-notebook-logo" in html or "application/vnd.bokehjs_load.v0+json" in bundle


def read(document: Any) -> Chart:
    # An object is written out where it first comes, and by its id after that.
    objects = {each["id"]: each for each in _objects(document)}

    def attributes(reference: Any) -> Any:
        return objects[reference["id"]].get("attributes", {})

    legend = {
        renderer["id"]: str(attributes(item).get("label", {}).get("value", ""))
        for item in objects.values()
        if item["name"] == "LegendItem"
        for renderer in attributes(item).get("renderers", ())
    }
    chart = Chart("Bokeh")
    for each in objects.values():
        own = attributes(each)
        if each["name"] == "Title" and own.get("text"):
            chart.titles.append(str(own["text"]))
        elif each["name"] in ("Figure", "Plot"):
            labels = (
                (axis, attributes(part).get("axis_label"))
                for side, axis in SIDES.items()
                for part in own.get(side, ())
            )
            chart.axes += [f"{axis} “{label}”" for axis, label in labels if label]
        elif each["name"] == "GlyphRenderer":
            values = _channels(attributes(own["glyph"]), attributes(own["data_source"]))
            kind = objects[own["glyph"]["id"]]["name"]
            chart.series.append(Series(kind, legend.get(each["id"], ""), dict(values)))
    return chart


def picture(document: Any) -> None:
    """Bokeh needs a browser and its driver for that."""


def _objects(part: Any) -> Iterator[Any]:
    if isinstance(part, dict) and part.get("type") == "object" and "id" in part:
        yield part
    if isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            if isinstance(inner, dict | list):
                yield from _objects(inner)


def _channels(glyph: Mapping[str, Any], source: Mapping[str, Any]) -> dict[str, list[object]]:
    columns = dict(source.get("data", {}).get("entries", ()))
    fields = {channel: bound.get("field") for channel, bound in glyph.items() if isinstance(bound, dict)}
    return {channel: _values(columns[field]) for channel, field in fields.items() if field in columns}


def _values(column: Any) -> list[object]:
    packed = column["array"] if isinstance(column, dict) else column
    if isinstance(packed, list):
        return packed
    import numpy

    data = base64.b64decode(packed["data"])
    return list(
        numpy.frombuffer(gzip.decompress(data) if data[:2] == GZIP else data, column["dtype"]).tolist()
    )
