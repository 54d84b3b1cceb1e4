// Shows HTML that the kernel rendered, and relays what the user does. surface.py describes the attributes.

const FIELDS = "input, textarea, select";
const TEXT_FIELDS = "textarea, input:not([type=range], [type=checkbox], [type=radio])";
const HOMES = "[data-guest], .dline-surface";
const INPUT_INTERVAL_MS = 50;
const AIMING_MS = 700;
const ECHO_MS = 400;
const ENDED = ["restarting", "autorestarting", "dead"];
const GONE = "The kernel has stopped or restarted, so this no longer responds. Run the cell again.";

const keyOf = (node) => node.dataset?.key;
const alike = (a, b) => a.nodeName === b.nodeName && keyOf(a) === keyOf(b);

/** Makes the children of `old` match those of `fresh`, keeping every node that can stay. */
function merge(old, fresh) {
  const keyed = new Map([...old.children].filter(keyOf).map((node) => [keyOf(node), node]));
  const wanted = new Set([...fresh.children].map(keyOf));
  for (const [key, node] of keyed) if (!wanted.has(key)) node.remove();
  let here = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const match = keyOf(node) ? keyed.get(keyOf(node)) : here;
    if (match && alike(match, node)) {
      if (match === here) here = here.nextSibling;
      else old.insertBefore(match, here);
      update(match, node);
    } else if (here && !keyOf(here) && !keyOf(node)) {
      const stale = here;
      here = here.nextSibling;
      stale.replaceWith(node);
    } else {
      old.insertBefore(node, here);
    }
  }
  while (here) {
    const stale = here;
    here = here.nextSibling;
    stale.remove();
  }
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const { value, checked } = fresh;
  if (!old.isEqualNode(fresh)) {
    for (const { name } of [...old.attributes]) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    if (!old.matches("[data-parts], [data-guests], [data-embed]")) merge(old, fresh);
  }
  // The kernel's echo of a field lags behind the user's hand.
  if (old.matches(FIELDS) && !old.matches(":focus, [data-field]")) Object.assign(old, { value, checked });
}

function draw(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const home = element.contains(document.activeElement) && document.activeElement.closest(HOMES);
  merge(element, template.content);
  // When the focused element goes, the next key must not become one of the notebook's shortcuts.
  if (home && document.activeElement === document.body) {
    (home.isConnected ? home : element.closest(HOMES)).focus({ preventScroll: true });
  }
}

function attend(root, focused) {
  for (const element of root.querySelectorAll("[data-focus]")) {
    if (!focused.has(element) && inSight(root)) element.focus({ preventScroll: true });
    focused.add(element);
  }
  for (const element of root.querySelectorAll("[data-reveal]")) {
    let pane = element.parentElement;
    while (pane !== root && pane.scrollHeight <= pane.clientHeight + 1) pane = pane.parentElement;
    const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
    pane.scrollTop += Math.min(0, inner.top - outer.top) || Math.max(0, inner.bottom - outer.bottom);
  }
}

/** A value that the kernel has refused goes back to the one in force, unless its handle is still held. */
function springBack(root) {
  if (!root.querySelector("[role=alert]")) return;
  for (const slider of root.querySelectorAll("[type=range]:not(:active)")) slider.value = slider.defaultValue;
}

function toggleDetails(root) {
  const all = [...root.querySelectorAll("details.dline-details")];
  const open = all.some((one) => !one.open);
  for (const one of all) one.open = open;
}

/** Closes the panel that is shown inside this view, or else hands the keyboard back to the notebook. */
function leave(root) {
  const close = root.querySelector("[data-action='dismiss']");
  close?.click();
  if (close) root.querySelector(".dline-composer")?.focus();
  else root.closest(".jp-Cell")?.focus({ preventScroll: true });
}

/** Returns a function for when the view goes. If it had the keyboard, its cell gets it. */
function keepFocus(root) {
  let cell = null;
  root.addEventListener("focusin", ({ target }) => {
    // The rest of a sentence would become the notebook's shortcuts.
    cell = target.matches(TEXT_FIELDS) ? null : root.closest(".jp-Cell");
  });
  root.addEventListener("focusout", () => {
    setTimeout(() => {
      if (root.isConnected && !root.contains(document.activeElement)) cell = null;
    });
  });
  return () =>
    setTimeout(() => {
      if (document.activeElement === document.body) cell?.focus({ preventScroll: true });
    });
}

/** Once the kernel has ended, says so and disables the controls. Returns a function that ends the watch. */
function watchKernel(root, kernel) {
  const end = () => {
    if (root.ariaDisabled) return;
    root.ariaDisabled = "true";
    for (const control of root.querySelectorAll(".dline-button, .dline-segments button, input, textarea")) {
      control.disabled = true;
    }
    const note = Object.assign(document.createElement("div"), { className: "dline-gone", role: "status" });
    note.textContent = GONE;
    root.before(note);
  };
  const follow = (_, status) => ENDED.includes(status) && end();
  // Not every front end's widget manager shows its kernel.
  kernel?.statusChanged?.connect(follow);
  kernel?.disposed?.connect(end);
  return () => {
    kernel?.statusChanged?.disconnect(follow);
    kernel?.disposed?.disconnect(end);
  };
}

function belongsToTarget({ key, target }) {
  if (key === " " && target.matches("[data-filter]")) return target.value !== "";
  if (target.matches(TEXT_FIELDS)) {
    return key.length === 1 || (target.value !== "" && ["ArrowLeft", "ArrowRight"].includes(key));
  }
  if (target.matches("input[type=range], select")) return key.startsWith("Arrow");
  return target.matches("button, summary, input") && [" ", "Enter"].includes(key);
}

function listen(root, model) {
  const page = Math.random().toString(36).slice(2);
  let number = 0;
  const send = (source, name, value = "") => {
    if (root.ariaDisabled) return;
    const guest = source.closest("[data-guest]")?.dataset.guest ?? "";
    model.send({ name, value: String(value), guest, page, number: ++number });
  };
  const moved = new Set();
  const flush = () => {
    for (const field of moved) {
      send(field, field.dataset.action, field.type === "checkbox" ? field.checked : field.value);
    }
    moved.clear();
  };
  const relayed = ({ target, key }) =>
    (target.closest("[data-guest]")?.dataset.keys.split("\n") ?? model.get("relayed_keys")).includes(key);

  root.addEventListener("input", ({ target }) => {
    if (!target.matches("[data-action]:not([data-settled])")) return;
    if (!moved.size) setTimeout(flush, INPUT_INTERVAL_MS);
    moved.add(target);
  });

  root.addEventListener("change", ({ target }) => {
    if (target.matches("[data-settled]")) moved.add(target);
    flush();
    setTimeout(springBack, ECHO_MS, root);
  });

  // These buttons go once clicked. Leaving the focus and the selected cell alone keeps Shift+Enter going.
  root.addEventListener("mousedown", (event) => {
    if (!event.target.closest(".dline-question button, [data-action='stop']")) return;
    event.preventDefault();
    event.stopPropagation();
  });

  root.addEventListener("click", ({ target, detail }) => {
    const source = target.closest("[data-action]");
    if (!source || source.matches(FIELDS)) return;
    // The second half of a double click would answer the next question, which nobody has read yet.
    if (detail > 1 && source.closest(".dline-question")) return;
    const field = source.closest("[data-form]")?.querySelector("[data-field]");
    flush();
    send(source, source.dataset.action, source.dataset.value || field?.value);
    if (field && !source.dataset.value) field.value = "";
    if (source.dataset.action === "send") root.querySelector(".dline-transcript").scrollTop = 0;
  });

  root.addEventListener("keydown", (event) => {
    if (event.ctrlKey && event.key === "o") {
      toggleDetails(root);
      event.preventDefault();
    }
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    // At any key, JupyterLab would move the focus to the cell.
    event.stopPropagation();
    const entered = (selector) => event.key === "Enter" && event.target.matches(selector);
    const filter = (event.target.closest("[data-guest]") ?? root).querySelector("[data-filter]");
    // JupyterLab cancels Enter's own effect inside a cell: it makes no new line and no change event.
    if (entered("textarea") && event.shiftKey) {
      event.target.setRangeText("\n", event.target.selectionStart, event.target.selectionEnd, "end");
    } else if (entered("[data-settled]")) {
      moved.add(event.target);
      flush();
    } else if (entered("[data-field]")) {
      event.target.closest("[data-form]").querySelector("[data-submit]").click();
    } else if (entered("button, summary, a, [type=checkbox]")) {
      event.target.click();
    } else if (relayed(event) && !belongsToTarget(event) && !(event.key === " " && filter?.value)) {
      flush();
      send(event.target, "key", event.key);
    } else if (event.key === "Escape") {
      leave(root);
    } else {
      const typing = event.key.length === 1 && !event.target.matches(FIELDS) && !belongsToTarget(event);
      if (typing) filter?.focus();
      return;
    }
    event.preventDefault();
  });
  send(root, "ready");
  return (name) => send(root, name);
}

/** Returns a function that gives each new `data-embed` element its widget, in the order of the page. */
function embedder(root, manager) {
  const views = new Map();
  let queue = Promise.resolve();
  const mount = async (element) => {
    const view = await manager.create_view(await manager.get_model(element.dataset.embed));
    views.set(element, view);
    const panel = view.luminoWidget ?? view.pWidget;
    if (panel && element.isConnected) panel.constructor.attach(panel, element);
    else element.append(view.el);
    view.trigger("displayed");
    // A chart's script may look for an element that the output before it draws.
    await new Promise((resolve) => setTimeout(resolve));
  };
  return () => {
    for (const [element, view] of views) {
      if (root.contains(element)) continue;
      views.delete(element);
      view?.remove();
    }
    for (const element of root.querySelectorAll("[data-embed]")) {
      if (views.has(element)) continue;
      views.set(element, null);
      // A front end that can't do this shows the output when the turn ends.
      queue = queue.then(() => mount(element)).catch(() => {});
    }
  };
}

/** Applies feed.py's edits. Each keeps the start of one part's HTML and replaces the rest. */
function patcher(root, embed) {
  let parts = null;
  let stillUntil = 0;
  const changed = new Set();
  const met = new WeakSet();

  const redraw = () => {
    if (performance.now() < stillUntil) return setTimeout(redraw, INPUT_INTERVAL_MS);
    const list = root.querySelector("[data-parts]");
    while (list.children.length > parts.length) list.lastChild.remove();
    while (list.children.length < parts.length) list.append(document.createElement("div"));
    for (const index of changed) if (index < parts.length) draw(list.children[index], parts[index]);
    changed.clear();
    embed();
    const summons = list.querySelector("[data-summon]");
    if (summons && !met.has(summons) && inSight(root)) summons.scrollIntoView({ block: "nearest" });
    // Somebody who answered the last question by keyboard is taken to the next, but not onto its Allow.
    if (summons && !met.has(summons) && document.activeElement === root) summons.focus();
    if (summons) met.add(summons);
  };

  // Growing text pushes Stop down the page, so it holds still while the pointer is aiming at it.
  root.addEventListener("pointermove", ({ target }) => {
    if (target.closest(".dline-footer")) stillUntil = performance.now() + AIMING_MS;
  });
  root.addEventListener("click", () => (stillUntil = 0));

  return ({ whole, count, edits }) => {
    if (whole) parts = [];
    if (!parts) return;
    parts.length = count;
    for (const [index, kept, rest] of edits) {
      parts[index] = (parts[index] ?? "").slice(0, kept) + rest;
      changed.add(index);
    }
    redraw();
  };
}

function giveBack(field, text) {
  field.value = [text, field.value].filter(Boolean).join("\n");
  field.focus({ preventScroll: true });
}

function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < window.innerHeight;
}

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "dline-surface";
  root.tabIndex = model.get("relayed_keys").length ? 0 : -1;
  // Otherwise the notebook takes "d d", the arrows and Enter as its own shortcuts.
  root.dataset.lmSuppressShortcuts = "true";
  const focused = new WeakSet();
  const show = (element, html) => {
    draw(element, html);
    springBack(root);
    requestAnimationFrame(() => attend(root, focused));
  };
  const patch = patcher(root, embedder(root, model.widget_manager));
  model.on("change:html", () => show(root, model.get("html")));
  model.on("msg:custom", (message) => {
    if ("guest" in message) show(root.querySelector("[data-guests]"), message.guest);
    else if ("roll_call" in message) tell("here");
    else if ("draft" in message) giveBack(root.querySelector(".dline-composer"), message.draft);
    else patch(message);
  });
  show(root, model.get("html"));
  const tell = listen(root, model);
  const returnFocus = keepFocus(root);
  const endWatch = watchKernel(root, model.widget_manager?.kernel);
  return () => {
    returnFocus();
    endWatch();
    try {
      if (root.querySelector("[data-action='stop']")) tell("gone");
    } catch {
      // The kernel has closed the widget, or has gone itself.
    }
  };
}

export default { render };
