/**
 * Buttons on finished outputs. Those are static HTML, marked with classes alone, because classes are all
 * that JupyterLab keeps in an untrusted notebook.
 */

import { Dialog, Notification, showDialog } from "@jupyterlab/apputils";
import { CodeCell } from "@jupyterlab/cells";
import { isError } from "@jupyterlab/nbformat";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { ends, insert } from "./cells";
import type { Link } from "./link";
import { isPrompt } from "./prose";

const OUTPUT = ".jp-OutputArea-child";
const BUTTON = "dline-lab-button";
const NOTICE = { autoClose: 8_000 };
const ERROR_CHARACTERS = 4_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a traceback's colours
const COLOUR = /\x1b\[[0-9;]*m/g;

/** By cell, those that its buttons have inserted. The next goes below them, so that they stay in order. */
const inserted = new WeakMap<object, Set<string>>();

export function addButtons(panel: NotebookPanel, link: Link): void {
  const decorate = (output: Element) => {
    // A running turn is about to be replaced by its static form.
    if (output.querySelector(".dline-surface") && !output.querySelector(".dline-transcript")) return;
    for (const card of output.querySelectorAll(".dline-ran")) addInsert(panel, card);
    for (const mark of output.querySelectorAll(".dline-restore")) addRestore(panel, link, mark);
    for (const mark of output.querySelectorAll("[class*='dline-undo-']")) addUndo(link, mark);
    addFix(panel, output);
  };
  const observer = new MutationObserver((records) => {
    const outputs = new Set<Element>();
    for (const { target, addedNodes } of records) {
      // A removal counts too: the chat box drops the buttons when it repaints.
      const around = (target as Element).closest(OUTPUT);
      if (around) outputs.add(around);
      for (const node of around ? [] : addedNodes) {
        if (!(node instanceof Element)) continue;
        for (const output of node.matches(OUTPUT) ? [node] : node.querySelectorAll(OUTPUT))
          outputs.add(output);
      }
    }
    outputs.forEach(decorate);
  });
  observer.observe(panel.content.node, { childList: true, subtree: true });
  panel.content.node.querySelectorAll(OUTPUT).forEach(decorate);

  // JupyterLab takes Enter for itself, so it would press nothing.
  panel.node.addEventListener("keydown", pressOnEnter, true);

  const mark = () => panel.toggleClass("dline-loaded", link.isOpen);
  link.changed.connect(mark, panel);
  mark();
  panel.disposed.connect(() => observer.disconnect());
}

function pressOnEnter(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if (event.key !== "Enter" || event.shiftKey || !target.matches(`.${BUTTON}, .dline summary`)) return;
  event.preventDefault();
  event.stopPropagation();
  target.click();
}

function addButton(place: Element | null, label: string, act: () => unknown): HTMLElement | null {
  if (!place || place.querySelector(`:scope > .${BUTTON}`)) return null;
  const button = document.createElement("button");
  button.className = BUTTON;
  button.textContent = label;
  button.dataset.lmSuppressShortcuts = "true";
  button.addEventListener("click", (event) => {
    event.preventDefault(); // inside a <summary>, the click would also fold it
    if (event.detail < 2) act();
  });
  return place.appendChild(button);
}

function cellIndex(panel: NotebookPanel, inside: Element): number {
  return panel.content.widgets.findIndex((cell) => cell.node.contains(inside));
}

function insertBelow(panel: NotebookPanel, inside: Element, source: string): void {
  const cells = panel.content.widgets;
  let index = cellIndex(panel, inside);
  const origin = cells[index]?.model;
  if (!origin) return;
  const earlier = inserted.get(origin) ?? new Set<string>();
  inserted.set(origin, earlier);
  do index++;
  while (earlier.has(cells[index]?.model.id ?? ""));
  earlier.add(insert(panel.context.model, index, source));
  panel.content.activeCellIndex = index;
  panel.content.deselectAll();
}

function addInsert(panel: NotebookPanel, card: Element): void {
  addButton(card.querySelector(".dline-actions"), "Insert as cell", () =>
    insertBelow(panel, card, card.querySelector(".dline-code")?.textContent?.replace(/^\n+|\n+$/g, "") ?? ""),
  );
}

function addRestore(panel: NotebookPanel, link: Link, mark: Element): void {
  addButton(mark, "Restore", async () => {
    const conversation = /dline-conversation-(\S+)/.exec(mark.className)?.[1] ?? "";
    const checkpoint = Number(/dline-checkpoint-(\d+)/.exec(mark.className)?.[1] ?? 0);
    const cell = panel.content.widgets[cellIndex(panel, mark)]?.model.id ?? "";
    const choice = await showDialog({
      title: `Compaction checkpoint ${checkpoint}`,
      body: "The conversation returns to before this compaction. Files and variables stay as they are.",
      buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Restore Task Only" })],
    });
    if (!choice.button.accept) return;
    const answer = await link.ask({ type: "restore", conversation, checkpoint, cell });
    if ("text" in answer) Notification.success(answer.text, NOTICE);
    else Notification.error(answer.error, NOTICE);
  });
}

function addUndo(link: Link, mark: Element): void {
  const turn = /dline-undo-(\S+)/.exec(mark.className)?.[1] ?? "";
  const undo = async (agreed: string): Promise<unknown> => {
    const answer = await link.ask({ type: "undo", turn, agreed });
    // What was not restored must not slip by.
    if ("text" in answer && answer.text.includes("Not restored:")) {
      return showDialog({ title: "Undone in part", body: answer.text, buttons: [Dialog.okButton()] });
    }
    if ("text" in answer) return Notification.success(answer.text, NOTICE);
    if (!answer.question) return Notification.error(answer.error, NOTICE);
    const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label: "Discard and Undo" })];
    const choice = await showDialog({ title: "Undo", body: answer.error, buttons, defaultButton: 0 });
    return choice.button.accept && undo(answer.error);
  };
  addButton(mark, "Undo", () => undo(""))?.classList.add("dline-undo");
}

/** Inside a fence, an `@name` attaches nothing. */
function fenced(text: string): string {
  const longest = Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

function addFix(panel: NotebookPanel, output: Element): void {
  const shown = output.querySelector(
    ":scope > [data-mime-type='application/vnd.jupyter.stderr'], :scope > [data-mime-type$='jupyter.error']",
  );
  const cell = shown && panel.content.widgets[cellIndex(panel, output)];
  if (!(cell instanceof CodeCell)) return;
  const index = cell.outputArea.widgets.findIndex((widget) => widget.node === output);
  const error = index < 0 ? null : cell.model.outputs.get(index)?.toJSON();
  if (!error || !isError(error) || error.ename === "KeyboardInterrupt") return;
  // Dline's own errors are one sentence, which says what to do.
  if (error.traceback.length === 1 && error.traceback[0] === error.evalue) {
    shown?.classList.add("dline-refusal");
    return;
  }
  if (isPrompt(cell.model.sharedModel.getSource())) return;
  const button = addButton(shown, "Fix with Dline", () => {
    const traceback = error.traceback.join("\n").replace(COLOUR, "") || `${error.ename}: ${error.evalue}`;
    const raised = ends(traceback, ERROR_CHARACTERS);
    const source = cell.model.sharedModel.getSource();
    const task = "This cell failed. Find the cause and fix that cell.";
    const prompt = `${task}\n\n${fenced(raised)}\n\nCell ${cell.model.id}:\n${fenced(source)}`;
    insertBelow(panel, output, `%%dline\n${prompt}`);
    return NotebookActions.run(panel.content, panel.sessionContext);
  });
  button?.classList.add("dline-fix");
}
