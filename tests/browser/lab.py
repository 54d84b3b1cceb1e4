"""Real JupyterLab and Notebook 7 in Chromium, through the `lab` fixture.

    def test_something(lab, provider):
        notebook = lab.open("%load_ext dline_jupyter", "%dline hello")
        notebook.run(0)
        notebook.start(1)
        notebook.output(1).get_by_role("button", name="Allow", exact=True).click()
        notebook.wait()
        expect(notebook.output(1)).to_contain_text("Hello")

A kernel gets the DLINE_ variables that are set when its notebook is opened, and works in `lab.folder`.
"""

import json
import os
import sys
import uuid
from pathlib import Path
from urllib.parse import quote

import nbformat

from tests.browser.server import until

LOAD = "%load_ext dline_jupyter"
HEIGHT_PIXELS = 1000
# anywidget throws this for a widget that closes before it has loaded, as a quick turn's may on a busy page.
# One that should have been drawn fails the test that looks for it.
CLOSED_EARLY = "[anywidget] Failed to initialize model"

# Runs in the page, with `panel` bound to the notebook under test.
IN_NOTEBOOK = """async argument => {
    const app = window.jupyterapp, panel = app?.shell.currentWidget;
    const cells = panel?.content?.widgets, kernel = panel?.sessionContext?.session?.kernel;
    %s
}"""


class Lab:
    """One test's folder, browser profile and kernels."""

    def __init__(self, server, browser):
        self.server = server
        self.name = uuid.uuid4().hex[:8]
        self.folder = server.root / self.name
        self.folder.mkdir()
        self.profile = browser.new_context()

    def open(self, *sources, name="Analysis.ipynb", python=sys.executable, **page):
        """Write a notebook with these code cells and open it. `page` is as for `Notebook`."""
        self.write(*sources, name=name, python=python)
        return Notebook(self, name, **page)

    def write(self, *sources, name, python=sys.executable):
        kernel = f"{self.name}-{uuid.uuid4().hex[:8]}"
        self.server.add_kernel(kernel, python)
        document = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(source) for source in sources],
            metadata={"kernelspec": {"name": kernel, "display_name": "Python 3", "language": "python"}},
        )
        nbformat.write(document, self.folder / name)

    def close(self):
        self.profile.close()
        self.server.end_kernels()


class Notebook:
    """A notebook in a page of its own. `app` is "lab" or "notebook", and `theme` is "light" or "dark"."""

    def __init__(self, lab, name, *, app="lab", theme="light", width=1400, extension=True, kernel=True):
        self.lab, self.name, self.app = lab, name, app
        self.page = lab.profile.new_page()
        self.errors = []  # uncaught in the page
        self.page.on("pageerror", lambda error: CLOSED_EARLY in str(error) or self.errors.append(error))
        self.width(width)
        lab.server.enable_extension(extension)
        lab.server.set("apputils-extension/themes", theme=f"JupyterLab {theme.title()}")
        path = f"{lab.name}/{name}"
        route = f"lab/workspaces/{uuid.uuid4().hex}" if app == "lab" else f"notebooks/{quote(path)}"
        self.page.goto(f"{lab.server.url}/{route}?token={lab.server.token}")
        self.until("return !!app", "the application")
        self.evaluate("await app.restored")
        if app == "lab":
            self.evaluate("app.shell.collapseLeft()")
            self.show(name, kernel=kernel)
        else:
            self._ready(name, kernel)
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def show(self, name, kernel=True):
        """Open a notebook of the same folder in this JupyterLab page, or switch to its tab."""
        preference = {} if kernel else {"kernelPreference": {"shouldStart": False, "shouldReuse": False}}
        self.command("docmanager:open", path=f"{self.lab.name}/{name}", factory="Notebook", **preference)
        self._ready(name, kernel)

    def _ready(self, name, kernel):
        self.name = name
        shown = f"panel?.context?.path.endsWith({json.dumps('/' + name)}) && panel.isRevealed"
        self.until(f"return {shown}", "the notebook")
        if kernel:
            self.until("return kernel?.connectionStatus === 'connected'", "the kernel")
            self.wait()

    @property
    def path(self):
        return self.lab.folder / self.name

    def evaluate(self, body, argument=None):
        """Run a function body in the page. It sees `app`, `panel`, `cells`, `kernel` and `argument`."""
        return self.page.evaluate(IN_NOTEBOOK % body, argument)

    def until(self, body, what):
        return until(lambda: self.evaluate(body), what)

    def command(self, name, **arguments):
        self.evaluate("await app.commands.execute(...argument)", [name, arguments])

    def cell(self, index):
        return self.page.locator(".jp-NotebookPanel:visible .jp-Notebook .jp-Cell").nth(index)

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def outputs(self, index):
        """A cell's outputs as they would be saved."""
        return self.evaluate("return cells[argument].model.outputs.toJSON()", index)

    def sources(self):
        return self.evaluate("return cells.map(cell => cell.model.sharedModel.getSource())")

    def ids(self):
        return self.evaluate("return cells.map(cell => cell.model.id)")

    def select(self, index):
        self.evaluate("panel.content.activeCellIndex = argument; panel.content.deselectAll()", index)

    def edit(self, index, source):
        self.evaluate("cells[argument[0]].model.sharedModel.setSource(argument[1])", [index, source])

    def add(self, source):
        """Append a code cell, and return its index."""
        cell = "{cell_type: 'code', source: argument, metadata: {trusted: true}}"
        return self.evaluate(f"panel.model.sharedModel.addCell({cell}); return cells.length - 1", source)

    def delete(self, index):
        self.evaluate("panel.model.sharedModel.deleteCell(argument)", index)

    def start(self, index):
        """Run a cell without waiting for it."""
        self.select(index)
        self._begin("notebook:run-cell")

    def _begin(self, command):
        self.evaluate(
            "window.running = (window.running ?? 0) + 1;"
            "app.commands.execute(argument).catch(() => {}).finally(() => window.running--)",
            command,
        )

    def wait(self):
        """Wait until the cells that were started have ended."""
        self.until("return !window.running", "the cells to end")
        self.evaluate("await kernel.requestKernelInfo()")

    def run(self, *indexes):
        """Run cells one by one, and return the text of the last one's output."""
        for index in indexes:
            self.start(index)
            self.wait()
        return self.text(indexes[-1])

    def text(self, index):
        self.cell(index).scroll_into_view_if_needed()
        return self.evaluate("return cells[argument].outputArea.node.innerText", index)

    def run_all(self, wait=True):
        self._begin("notebook:run-all-cells")
        if wait:
            self.wait()

    def answer(self, text):
        """Type into a pending `input()`."""
        box = self.page.locator(".jp-Stdin-input")
        box.fill(text)
        box.press("Enter")

    def interrupt(self):
        self.command("notebook:interrupt-kernel")

    def restart(self):
        self.evaluate("await panel.sessionContext.restartKernel()")
        self._ready(self.name, kernel=True)

    def rename(self, name):
        self.evaluate("await panel.context.rename(argument)", name)
        self.until(f"return panel.sessionContext.session.path.endsWith({json.dumps(name)})", "the new name")
        self._ready(name, kernel=True)

    def save(self):
        """Save, and return the notebook as it is on disk."""
        self.evaluate("await panel.context.save()")
        return nbformat.read(self.path, as_version=4)

    def reopen(self, *, trusted=True, **page):
        """Save, close, end this test's kernels and open the file again. `kernel=False` starts none."""
        document = self.save()
        self.page.close()
        self.lab.server.end_kernels()
        if not trusted:
            document.metadata["from"] = "somebody else"  # any change voids the signature
            nbformat.write(document, self.path)
        return Notebook(self.lab, self.name, **{"app": self.app} | page)

    def reload(self):
        """Save, and open the notebook in a new page while its kernel lives on."""
        self.save()
        self.page.close()
        return Notebook(self.lab, self.name, app=self.app)

    def theme(self, theme):
        name = f"JupyterLab {theme.title()}"
        self.command("apputils:change-theme", theme=name)
        self.page.locator(f"body[data-jp-theme-name='{name}']").wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def width(self, pixels, height=HEIGHT_PIXELS):
        self.page.set_viewport_size({"width": pixels, "height": height})

    def screenshot(self, path, index=None):
        """Of the page, or of one cell."""
        (self.page if index is None else self.cell(index)).screenshot(path=path)


def look(notebook, index, name):
    """Set SCREENSHOTS to a folder in order to see them."""
    if folder := os.environ.get("SCREENSHOTS"):
        notebook.page.wait_for_timeout(700)
        notebook.screenshot(Path(folder) / f"{name}.png", index)
