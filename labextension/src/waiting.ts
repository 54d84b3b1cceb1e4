/** A question that waits for the user: finding it, and telling the kernel when its cell can't show it. */

import { Dialog, showDialog } from "@jupyterlab/apputils";
import { isCodeCellModel } from "@jupyterlab/cells";
import type { INotebookModel, NotebookPanel } from "@jupyterlab/notebook";
import type { Waiting } from "./protocol";

const QUESTION = ".dline-question, .jp-Stdin";
const LIVE_VIEW = ".dline-surface:not([aria-disabled])";
const STOP = `${LIVE_VIEW} [data-action='stop']`;
const POLL_MS = 1_000;
// A widget brings itself back or stops the turn well within this. It is typed questions that need the watch.
const PATIENCE_POLLS = 8;

/** Calls `lost` once the cell is gone, run again or empty. Returns a function that ends the watch. */
export function watch(model: INotebookModel, waiting: Waiting, isLatest: () => boolean, lost: () => void) {
  let misses = 0;
  const timer = setInterval(() => {
    const cell = [...model.cells].find(({ id }) => id === waiting.cell);
    const shows = cell && isCodeCellModel(cell) && cell.outputs.length > 0 && isLatest();
    misses = shows ? 0 : misses + 1;
    if (misses === PATIENCE_POLLS) lost();
  }, POLL_MS);
  return () => clearInterval(timer);
}

export async function goToQuestion(panel: NotebookPanel, waiting: Waiting): Promise<void> {
  const notebook = panel.content;
  const index = notebook.widgets.findIndex(
    (cell) => cell.model.id === waiting.cell || cell.node.querySelector(QUESTION),
  );
  const cell = notebook.widgets[index];
  if (!cell) return offerToStop(panel);
  notebook.activeCellIndex = index;
  if ("outputHidden" in cell) cell.outputHidden = false;
  await notebook.scrollToItem(index).catch(() => {});
  const question = cell.node.querySelector<HTMLElement>(QUESTION);
  question?.scrollIntoView({ block: "center" });
  // Not Allow itself, which a stray key would then press.
  (question?.matches(".jp-Stdin") ? question.querySelector("input") : question)?.focus();
}

/** Gives the keyboard to the running turn, or else to the nearest live view from the active cell up. */
export async function goToLiveView({ content: notebook }: NotebookPanel): Promise<void> {
  const lastWith = (selector: string, end: number) =>
    notebook.widgets
      .slice(0, end)
      .map((cell) => Boolean(cell.node.querySelector(selector)))
      .lastIndexOf(true);
  const running = lastWith(STOP, notebook.widgets.length);
  const index = running < 0 ? lastWith(LIVE_VIEW, notebook.activeCellIndex + 1) : running;
  const node = notebook.widgets[index]?.node;
  if (!node) return;
  notebook.activeCellIndex = index;
  await notebook.scrollToItem(index).catch(() => {});
  const places = [STOP, ".dline-composer", LIVE_VIEW].map((each) => node.querySelector<HTMLElement>(each));
  places.find(Boolean)?.focus();
}

async function offerToStop(panel: NotebookPanel): Promise<void> {
  const choice = await showDialog({
    title: "Dline is waiting for an approval",
    body: "The question is not in this page. Stop the turn, and then run its prompt again.",
    buttons: [Dialog.cancelButton(), Dialog.warnButton({ label: "Stop" })],
  });
  if (choice.button.accept) await panel.sessionContext.session?.kernel?.interrupt();
}
