/**
 * A saved panel holds both a widget and its static form. JupyterLab prefers the widget even when the kernel
 * that made it is gone, and shows an error. So the widget is set aside until the kernel proves to have it.
 */

import { isCodeCellModel } from "@jupyterlab/cells";
import type { IMimeBundle } from "@jupyterlab/nbformat";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { openComms } from "./link";

const WIDGET = "application/vnd.jupyter.widget-view+json";
const OURS = /^<\w+[^>]* class="dline[ "]/;

export async function showStaticForms(context: NotebookPanel["context"]): Promise<void> {
  await context.ready;
  const { model, sessionContext } = context;
  const panels = [...model.cells].filter(isCodeCellModel).flatMap(({ outputs }) =>
    Array.from({ length: outputs.length }, (_, index) => ({ outputs, index, saved: outputs.get(index) }))
      .filter(({ saved }) => WIDGET in saved.data && OURS.test([saved.data["text/html"]].flat().join("")))
      .map(({ index, saved }) => ({ outputs, index, live: saved.toJSON() })),
  );
  if (!panels.length) return;
  const quietly = (change: () => void) => {
    const { dirty } = model;
    change();
    model.dirty = dirty;
  };

  const replaced = panels.map(({ outputs, index, live }) => {
    const { [WIDGET]: widget, ...data } = live.data as IMimeBundle;
    quietly(() => outputs.set(index, { ...live, data }));
    return { outputs, index, live, id: (widget as { model_id: string }).model_id, shown: outputs.get(index) };
  });

  await sessionContext.ready;
  const kernel = sessionContext.session?.kernel;
  const alive = kernel ? await openComms(kernel, "jupyter.widget") : [];
  for (const { outputs, index, live, id, shown } of replaced) {
    if (alive.includes(id) && outputs.get(index) === shown) quietly(() => outputs.set(index, live));
  }
}
