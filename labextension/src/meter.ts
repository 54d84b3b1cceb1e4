/**
 * The meter: context used, cost and effort, or the low-context warning. A click opens the grid.
 * While a question waits, it says that instead, and a click goes there.
 */

import { Dialog } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";
import type { Link } from "./link";
import type { Waiting } from "./protocol";

export class Meter extends Widget {
  private link: Link | null = null;

  constructor(goToQuestion: (waiting: Waiting) => unknown) {
    super({ node: document.createElement("button") });
    this.id = "dline-meter";
    this.addClass("dline-meter");
    this.node.addEventListener("click", () => {
      if (this.link?.waiting) goToQuestion(this.link.waiting);
      else if (this.link) void openGrid(this.link);
    });
    this.draw();
  }

  follow(link: Link | null): void {
    this.link?.changed.disconnect(this.draw, this);
    this.link = link;
    link?.changed.connect(this.draw, this);
    this.draw();
  }

  private draw(): void {
    const status = this.link?.status;
    this.node.replaceChildren();
    this.toggleClass("dline-meter-waiting", Boolean(this.link?.waiting));
    if (this.link?.waiting) {
      this.node.title = "Click to go to the question";
      this.node.append("◆ Dline is waiting for your approval");
      return;
    }
    if (!status) return;
    this.node.title = `Dline · ${status.model} · ${status.context}\nClick to see what fills the context`;
    this.toggleClass("dline-meter-low", Boolean(status.warning));
    if (status.fraction !== null) {
      const bar = document.createElement("span");
      bar.className = "dline-meter-bar";
      bar.style.setProperty("--dline-used", `${100 * status.fraction}%`);
      this.node.append(bar);
    }
    this.node.append([status.warning || status.context, status.cost, status.effort].join(" · "));
  }
}

async function openGrid(link: Link): Promise<void> {
  const body = new Widget();
  body.addClass("dline-meter-grid");
  body.node.textContent = "Waiting for the kernel…";
  void new Dialog({ body, buttons: [Dialog.okButton({ label: "Close" })] }).launch();
  const answer = await link.ask({ type: "grid" });
  // This comes from the running kernel, which JupyterLab trusts with any output, and never from a file.
  if ("text" in answer) body.node.innerHTML = answer.text;
  else body.node.textContent = answer.error;
}
