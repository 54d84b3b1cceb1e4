"""The report of `/doctor`. It names no key and no private address, so it can go into a bug report."""

import platform
from collections.abc import Sequence
from importlib import metadata

from dline_jupyter.providers.base import Endpoint
from dline_jupyter.session.doctor import Finding
from dline_jupyter.version import __version__
from dline_jupyter.views.html import blocks, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html, join, tag

MARKS = {"works": ("✓", style.GREEN), "absent": ("–", style.GREY), "fails": ("✕", style.RED)}


def checkup(endpoint: Endpoint | None, findings: Sequence[Finding], theme: str) -> Static:
    failures = sum(each.state == "fails" for each in findings)
    verdict = f"{failures} failed" if failures else "Nothing failed"
    badge = Block(style.badge(verdict, style.RED if failures else style.GREEN), verdict)
    findings = [_without_address(each, endpoint) for each in findings]
    lines = [(f"{MARKS[each.state][0]} {each.name}", each.detail) for each in findings]
    rows = Block(join(map(_row, findings)), blocks.aligned(lines))
    return blocks.static(
        blocks.titled("Doctor", badge, blocks.stack(rows, blocks.note(_setting(endpoint)))), theme
    )


def _without_address(finding: Finding, endpoint: Endpoint | None) -> Finding:
    if not (endpoint and endpoint.base_url):
        return finding
    return Finding(finding.name, finding.state, finding.detail.replace(endpoint.base_url, "the server"))


def _row(finding: Finding) -> Html:
    glyph, colour = MARKS[finding.state]
    return tag(
        "div",
        tag("span", glyph, style=f"color:{colour};{style.STRONG}flex:0 0 14px;", aria_label=finding.state),
        tag("span", finding.name, style="flex:0 0 120px;"),
        tag("span", finding.detail, style=style.MUTED + blocks.BREAKING),
        style="display:flex;gap:8px;padding:2px 0;font-size:13px;",
    )


def _setting(endpoint: Endpoint | None) -> str:
    model = [endpoint.model, endpoint.provider, endpoint.protocol] if endpoint else []
    versions = [
        f"Dline {__version__}",
        f"IPython {metadata.version('ipython')}",
        f"Python {platform.python_version()} on {platform.system()}",
    ]
    return " · ".join([*model, *versions])
