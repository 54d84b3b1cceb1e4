"""Text that tries to become markup, and a check that none of it did."""

import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

ATTACK = (
    "\"'><script>alert(1)</script><img src=//evil.test/a onerror=alert(1)></pre></div>"
    "\x1b[2J\x1b]0;x\x07\ud800\n\n"
    "![x](https://evil.test/b.png) [x](javascript:alert(1)) <javascript:alert(1)> ![r][1] \\![y](https://evil.test)"
    "\n\n[1]: https://evil.test/c.png\n\n````\n```\n<iframe src=//evil.test></iframe>\n````\n\n"
    "$\\href{javascript:alert(1)}{x}$ $\\text{<img src=x onerror=alert(1)>}$ $![x](https://evil.test/d.png)$"
    "\n\n| a |\n|---|\n| `\\|<script>` |\n\n<style>body{display:none}</style>"
)
FORBIDDEN_TAGS = {"script", "style", "iframe", "object", "embed", "link", "meta", "form", "base", "svg"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, {name: value or "" for name, value in attributes}))

    def handle_data(self, data):
        self.text += data

    def having(self, name):
        return [found for _, found in self.elements if name in found.get("class", "").split()]


def assert_inert(html):
    for tag, attributes in Page(html).elements:
        assert tag not in FORBIDDEN_TAGS
        assert not [name for name in attributes if name.startswith("on") or name == "srcset"]
        assert attributes.get("src", "data:image/").startswith("data:image/")
        assert re.match("https?://|mailto:", attributes.get("href", "https://"), re.IGNORECASE)
        assert "url(" not in attributes.get("style", "")


def assert_inert_markdown(markdown):
    """As read by renderers that allow everything, with tables and without."""
    for parser in (MarkdownIt(), MarkdownIt().enable("table")):
        parser.validateLink = lambda url: True
        assert_inert(parser.render(markdown))


def assert_safe(view):
    bundle = view._repr_mimebundle_()
    assert_inert(bundle["text/html"])
    assert "var(" not in bundle["text/html"]
    assert_inert_markdown(bundle.get("text/markdown", ""))
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", bundle["text/plain"])
    for form in ("text/plain", "text/html", "text/markdown"):
        bundle.get(form, "").encode()
