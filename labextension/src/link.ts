/** One notebook's comm with its kernel. The kernel opens it, so a kernel without Dline hears nothing. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import type { Kernel } from "@jupyterlab/services";
import { type JSONObject, UUID } from "@lumino/coreutils";
import { Signal } from "@lumino/signaling";
import { Cells } from "./cells";
import {
  type Answer,
  type FromKernel,
  type Question,
  type Status,
  TARGET,
  type ToKernel,
  type Waiting,
} from "./protocol";
import { watch } from "./waiting";

const NOT_LOADED = "Dline is not loaded in this kernel. Run %load_ext dline_jupyter first.";

export class Link {
  readonly changed = new Signal<this, void>(this);
  status: Status | null = null;
  waiting: Waiting | null = null;
  private endWatch = () => {};
  /** By cell, the id of the request that last ran it. */
  private readonly runs = new Map<unknown, string>();
  private comm: Kernel.IComm | null = null;
  private serial = 0;
  private readonly replies = new Map<string, (answer: Answer) => void>();
  private readonly cells: Cells;

  constructor(private readonly context: NotebookPanel["context"]) {
    this.cells = new Cells(context.model);
    const session = context.sessionContext;
    session.kernelChanged.connect(() => this.listen());
    session.statusChanged.connect((_, status) => {
      if (status === "restarting" || status === "autorestarting" || status === "dead") this.drop();
    });
    context.pathChanged.connect(() => this.greet());
    void this.listen();
  }

  /** Whether Dline is loaded in the kernel. */
  get isOpen(): boolean {
    return this.comm !== null;
  }

  ask(question: Question): Promise<Answer> {
    if (!this.comm) return Promise.resolve({ error: NOT_LOADED });
    const id = UUID.uuid4();
    this.send({ ...question, id });
    return new Promise((resolve) => this.replies.set(id, resolve));
  }

  private get kernel(): Kernel.IKernelConnection | null {
    return this.context.sessionContext.session?.kernel ?? null;
  }

  private async listen(): Promise<void> {
    this.drop();
    const kernel = this.kernel;
    if (!kernel?.handleComms) return;
    kernel.anyMessage.connect((_, { msg }) => {
      if (msg.header.msg_type === "execute_request") this.runs.set(msg.metadata.cellId, msg.header.msg_id);
    });
    kernel.registerCommTarget(TARGET, (comm) => this.adopt(comm));
    // After the page is reloaded, the kernel's comms are already open.
    for (const id of await openComms(kernel, TARGET)) {
      if (kernel === this.kernel && !kernel.hasComm(id)) this.adopt(kernel.createComm(TARGET, id));
    }
  }

  private adopt(comm: Kernel.IComm): void {
    this.comm = comm;
    comm.onMsg = (message) => {
      this.comm = comm;
      this.receive(message.content.data as FromKernel);
    };
    comm.onClose = () => {
      if (comm === this.comm) this.drop();
    };
    this.greet();
    this.changed.emit();
  }

  private drop(): void {
    this.comm = this.status = null;
    this.wait(null);
    for (const resolve of this.replies.values()) resolve({ error: NOT_LOADED });
    this.replies.clear();
    this.changed.emit();
  }

  private wait(waiting: Waiting | null): void {
    this.waiting = waiting;
    this.endWatch();
    if (!waiting?.cell || waiting.client !== this.kernel?.clientId) return;
    const isLatest = () => (this.runs.get(waiting.cell) ?? waiting.run) === waiting.run;
    const lost = () => this.send({ type: "lost", id: waiting.id });
    this.endWatch = watch(this.context.model, waiting, isLatest, lost);
  }

  private greet(): void {
    const client = this.kernel?.clientId ?? "";
    this.send({ type: "hello", client, path: this.context.localPath, serial: ++this.serial });
  }

  private send(message: ToKernel): void {
    if (this.comm && !this.comm.isDisposed) this.comm.send(message as JSONObject);
  }

  private receive(message: FromKernel): void {
    if (message.type === "status") {
      this.status = message.status;
      this.changed.emit();
    } else if (message.type === "waiting") {
      this.wait(message.waiting);
      this.changed.emit();
    } else if (message.type === "reply") {
      this.replies.get(message.id)?.(message.result);
      this.replies.delete(message.id);
    } else if (message.client === this.kernel?.clientId) {
      // Every page on this kernel hears the request, and only the one that ran the prompt may act.
      const result = this.cells.serve(message.request, message.running);
      this.send({ type: "reply", id: message.id, result });
    }
  }
}

/** The ids of a kernel's comms for one target. A kernel that has gone away has none. */
export async function openComms(kernel: Kernel.IKernelConnection, target: string): Promise<string[]> {
  const reply = await kernel.requestCommInfo({ target_name: target }).catch(() => null);
  if (reply?.content.status !== "ok") return [];
  const comms = Object.entries(reply.content.comms ?? {});
  return comms.filter(([, comm]) => comm.target_name === target).map(([id]) => id);
}
