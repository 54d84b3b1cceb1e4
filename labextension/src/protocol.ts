/** The messages on the comm. The other end is dline_jupyter/kernel/lab.py. */

export const TARGET = "dline";

export type Status = {
  context: string;
  fraction: number | null;
  warning: string;
  cost: string;
  effort: string;
  model: string;
};

/** A call of the `notebook` tool. An empty id means every cell, or the place below the prompt. */
export type CellRequest =
  | { action: "read"; cell: string }
  | { action: "insert"; after: string; source: string; kind: "code" | "markdown" }
  | { action: "edit"; cell: string; old: string; source: string };

export type Question =
  | { type: "grid" }
  | { type: "restore"; conversation: string; checkpoint: number; cell: string }
  | { type: "undo"; turn: string; agreed: string };

/** An approval that the kernel waits for. `cell` is empty in the chat box, and `run` is the request's id. */
export type Waiting = { id: string; client: string; cell: string; run: string };

/** An error that is a `question` is put to the user, and the request is sent again with it as `agreed`. */
export type Answer = { text: string } | { error: string; question?: true };

export type FromKernel =
  | { type: "status"; status: Status }
  | { type: "waiting"; waiting: Waiting | null }
  | { type: "notebook"; id: string; client: string; running: string; request: CellRequest }
  | { type: "reply"; id: string; result: Answer };

export type ToKernel =
  | { type: "hello"; client: string; path: string; serial: number }
  | { type: "reply"; id: string; result: object }
  | { type: "lost"; id: string }
  | (Question & { id: string });
