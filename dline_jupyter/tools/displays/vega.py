"""Reading Vega-Lite's charts, which are altair's."""

import importlib.util
import json
import re
from collections.abc import Mapping
from typing import Any

from dline_jupyter.tools.displays.chart import Chart, Series

# In altair's HTML, the specification is the first argument of the script's one call.
CALL = re.compile(r"^\s*\}\)\((?=\{)", re.MULTILINE)
NESTING = ("layer", "hconcat", "vconcat", "concat", "spec")


def specification(bundle: Mapping[str, Any]) -> Any:
    for kind, form in bundle.items():
        if kind.startswith("application/vnd.vegalite."):
            return form
    html = str(bundle.get("text/html", ""))
    call = CALL.search(html) if "vega-lite" in html else None
    return json.JSONDecoder().raw_decode(html, call.end())[0] if call else None


def read(specification: Any) -> Chart:
    chart = Chart("Vega-Lite")
    _add(chart, specification, specification.get("datasets", {}), {})
    return chart


def picture(specification: Any) -> bytes | None:
    if not importlib.util.find_spec("vl_convert"):
        return None
    png: bytes = importlib.import_module("vl_convert").vegalite_to_png(specification, allowed_base_urls=[])
    return png


def _add(chart: Chart, view: Any, datasets: Any, outer: Mapping[str, Any]) -> None:
    """A view has the data and the encoding of the one around it, unless it gives its own."""
    data = view.get("data") or outer.get("data") or {}
    encoding = outer.get("encoding", {}) | view.get("encoding", {})
    if title := view.get("title"):
        chart.titles.append(str(title.get("text") if isinstance(title, dict) else title))
    if mark := view.get("mark"):
        rows = data.get("values") or datasets.get(data.get("name"), [])
        values = {}
        for channel, bound in encoding.items():
            if isinstance(bound, dict) and (label := _label(bound)):
                if channel in ("x", "y"):
                    chart.axes.append(f"{channel} “{bound.get('title') or label}”")
                field = bound.get("field")
                if column := [row[field] for row in rows if isinstance(row, dict) and field in row]:
                    values[f"{channel} = {label}" + (", from" if label != field else "")] = column
        kind = mark.get("type", "") if isinstance(mark, dict) else mark
        chart.series.append(Series(kind + (", transformed" if "transform" in view else ""), "", dict(values)))
    for inner in (view[key] for key in NESTING if key in view):
        for each in inner if isinstance(inner, list) else [inner]:
            _add(chart, each, datasets, {"data": data, "encoding": encoding})


def _label(bound: Mapping[str, Any]) -> str:
    field = str(bound.get("field", ""))
    return f"{bound['aggregate']}({field})" if "aggregate" in bound else field
