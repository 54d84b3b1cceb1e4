/** Dline in JupyterLab and Notebook 7. This side displays and relays; the kernel decides. */

import type { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import { IStatusBar } from "@jupyterlab/statusbar";
import { addButtons } from "./buttons";
import { Link } from "./link";
import { Meter } from "./meter";
import { prose } from "./prose";
import { showStaticForms } from "./reopening";
import { goToLiveView, goToQuestion } from "./waiting";

const UNFOLD = "dline:toggle-details";
const GO_TO = "dline:go-to";

/** By document, because several views of one notebook share its kernel connection. */
const links = new WeakMap<NotebookPanel["context"], Link>();

function linkOf({ context }: NotebookPanel): Link {
  let link = links.get(context);
  if (!link) {
    link = new Link(context);
    links.set(context, link);
    void showStaticForms(context);
  }
  return link;
}

function addMeter(app: JupyterFrontEnd, notebooks: INotebookTracker, statusBar: IStatusBar | null): void {
  const meter = new Meter(
    (waiting) => notebooks.currentWidget && goToQuestion(notebooks.currentWidget, waiting),
  );
  if (statusBar) statusBar.registerStatusItem(meter.id, { item: meter, align: "right", rank: 1_000 });
  // Notebook 7 has no status bar, and its top bar has room after the spacer, whose rank is 10,000.
  else app.shell.add(meter, "top", { rank: 10_001 });
  const follow = () => {
    const panel = notebooks.currentWidget;
    meter.follow(panel && panel === app.shell.currentWidget ? linkOf(panel) : null);
  };
  notebooks.currentChanged.connect(follow);
  app.shell.currentChanged?.connect(follow);
}

function addUnfolding(app: JupyterFrontEnd, notebooks: INotebookTracker): void {
  // Cells that are scrolled out of view may be out of the page, so each is asked for its own.
  const details = () =>
    (notebooks.currentWidget?.content.widgets ?? []).flatMap((cell) => [
      ...cell.node.querySelectorAll<HTMLDetailsElement>("details.dline-details"),
    ]);
  app.commands.addCommand(UNFOLD, {
    label: "Unfold or Fold Dline's Summaries and Details",
    describedBy: { args: { type: "object", properties: {} } },
    execute: () => {
      const all = details();
      const open = all.some((one) => !one.open);
      for (const one of all) one.open = open;
    },
  });
  app.commands.addKeyBinding({ command: UNFOLD, keys: ["Ctrl O"], selector: ".jp-Notebook:has(.dline)" });
}

function addGoTo(app: JupyterFrontEnd, notebooks: INotebookTracker): void {
  app.commands.addCommand(GO_TO, {
    label: "Go to Dline's Question, Turn or Panel",
    describedBy: { args: { type: "object", properties: {} } },
    execute: () => {
      const panel = notebooks.currentWidget;
      if (!panel) return;
      const { waiting } = linkOf(panel);
      return waiting ? goToQuestion(panel, waiting) : goToLiveView(panel);
    },
  });
  app.commands.addKeyBinding({ command: GO_TO, keys: ["Ctrl ."], selector: ".jp-Notebook:has(.dline)" });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "dline-jupyter:plugin",
  description: "Dline's meter, buttons and access to cells.",
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry],
  optional: [IStatusBar],
  activate: (
    app: JupyterFrontEnd,
    notebooks: INotebookTracker,
    editors: IEditorExtensionRegistry,
    statusBar: IStatusBar | null,
  ) => {
    notebooks.widgetAdded.connect((_, panel) => addButtons(panel, linkOf(panel)));
    addMeter(app, notebooks, statusBar);
    addUnfolding(app, notebooks);
    addGoTo(app, notebooks);
    editors.addExtension({
      name: "dline-jupyter:prose",
      factory: ({ inline }) => (inline ? EditorExtensionRegistry.createImmutableExtension(prose) : null),
    });
  },
};

export default plugin;
