/** Reading and changing cells. Each change is one step of the notebook's own undo. */

import { type ICellModel, isCodeCellModel } from "@jupyterlab/cells";
import type { IOutput } from "@jupyterlab/nbformat";
import type { INotebookModel } from "@jupyterlab/notebook";
import type { CellRequest } from "./protocol";

const OUTPUT_CHARACTERS = 10_000;

class Refusal extends Error {}

export class Cells {
  /** The cells that Dline inserted. The next goes below them, so that they stay in order. */
  private readonly inserted = new Set<string>();

  constructor(private readonly model: INotebookModel) {}

  serve(request: CellRequest, running: string): object {
    try {
      if (request.action === "read") {
        return { cells: (request.cell ? [this.find(request.cell)] : [...this.model.cells]).map(described) };
      }
      if (this.model.readOnly) throw new Refusal("The notebook is read-only.");
      if (request.action === "edit") return this.edit(request.cell, request.old, request.source);
      const index = request.after ? this.indexOf(this.find(request.after).id) + 1 : this.below(running);
      const cell = insert(this.model, index, request.source, request.kind);
      this.inserted.add(cell);
      return { cell };
    } catch (error) {
      if (error instanceof Refusal) return { error: error.message };
      throw error;
    }
  }

  private edit(id: string, old: string, source: string): object {
    const cell = this.find(id);
    if (cell.getMetadata("editable") === false) throw new Refusal("The user has locked that cell.");
    if (cell.sharedModel.getSource() !== old) {
      throw new Refusal("The cell changed in the meantime, so it was left alone. Read it again.");
    }
    asOneStep(cell.sharedModel, () => cell.sharedModel.setSource(source));
    return {};
  }

  private below(running: string): number {
    const prompt = this.indexOf(running);
    if (prompt < 0) return this.model.cells.length;
    let index = prompt + 1;
    while (index < this.model.cells.length && this.inserted.has(this.model.cells.get(index).id)) index++;
    return index;
  }

  private indexOf(id: string): number {
    return [...this.model.cells].findIndex((cell) => cell.id === id);
  }

  private find(id: string): ICellModel {
    const index = this.indexOf(id);
    if (index < 0) throw new Refusal(`No cell has the id ${id}. Read the notebook for the ids.`);
    return this.model.cells.get(index);
  }
}

/** Returns the new cell's id. */
export function insert(model: INotebookModel, index: number, source: string, kind = "code"): string {
  // An untrusted code cell would make the whole notebook untrusted, though it has no output.
  const metadata = kind === "code" ? { trusted: true } : {};
  asOneStep(model.sharedModel, () =>
    model.sharedModel.insertCell(index, { cell_type: kind, source, metadata }),
  );
  return model.cells.get(index).id;
}

/** Changes that come within half a second of each other would otherwise be undone together. */
function asOneStep(shared: object, change: () => void): void {
  const { undoManager } = shared as { undoManager?: { stopCapturing(): void } | null };
  undoManager?.stopCapturing();
  change();
  undoManager?.stopCapturing();
}

function described(cell: ICellModel): object {
  const outputs = isCodeCellModel(cell) ? cell.outputs.toJSON().map(abridged) : [];
  return { id: cell.id, cell_type: cell.type, source: cell.sharedModel.getSource(), outputs };
}

/** An output without its images and pages, which can be far larger than a kernel message may be. */
function abridged(output: IOutput): object {
  const data = Object.entries(output.data ?? {}).map(([kind, value]) => [
    kind,
    kind === "text/plain" ? ends(value) : "",
  ]);
  return {
    text: ends(output.text),
    data: Object.fromEntries(data),
    ename: ends(output.ename),
    evalue: ends(output.evalue),
  };
}

export function ends(value: unknown, most = OUTPUT_CHARACTERS): string {
  const text = [value ?? ""].flat().join("");
  const half = most / 2;
  return text.length > most ? `${text.slice(0, half)}\n…\n${text.slice(-half)}` : text;
}
