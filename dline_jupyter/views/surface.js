// Shows HTML that the kernel rendered, and relays what the user does. surface.py describes the attributes.

const FIELDS = "input, textarea, select";
const TEXT_FIELDS = "textarea, input:not([type=range], [type=checkbox], [type=radio])";
const INPUT_INTERVAL_MS = 50;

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
    merge(old, fresh);
  }
  // The kernel's echo of a field lags behind the user's hand.
  if (old.matches(FIELDS) && !old.matches(":focus, [data-field]")) Object.assign(old, { value, checked });
}

function draw(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  merge(element, template.content);
}

function attend(root, focused) {
  for (const element of root.querySelectorAll("[data-focus]")) {
    if (!focused.has(element)) element.focus({ preventScroll: true });
    focused.add(element);
  }
  for (const element of root.querySelectorAll("[data-reveal]")) {
    let pane = element.parentElement;
    while (pane !== root && pane.scrollHeight <= pane.clientHeight + 1) pane = pane.parentElement;
    const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
    pane.scrollTop += Math.min(0, inner.top - outer.top) || Math.max(0, inner.bottom - outer.bottom);
  }
}

function belongsToTarget({ key, target }) {
  if (target.matches(TEXT_FIELDS)) {
    return key.length === 1 || (target.value !== "" && ["ArrowLeft", "ArrowRight"].includes(key));
  }
  if (target.matches("input[type=range], select")) return key.startsWith("Arrow");
  return target.matches("button, summary, input") && [" ", "Enter"].includes(key);
}

function listen(root, model) {
  const send = (name, value = "") => model.send({ name, value: String(value) });
  const waiting = new Map();
  const flush = () => {
    for (const [name, value] of waiting) send(name, value);
    waiting.clear();
  };

  root.addEventListener("input", ({ target }) => {
    if (!target.dataset.action) return;
    if (!waiting.size) setTimeout(flush, INPUT_INTERVAL_MS);
    waiting.set(target.dataset.action, target.type === "checkbox" ? target.checked : target.value);
  });

  root.addEventListener("click", ({ target }) => {
    const source = target.closest("[data-action]");
    if (!source || source.matches(FIELDS)) return;
    const field = source.closest("[data-form]")?.querySelector("[data-field]");
    flush();
    send(source.dataset.action, source.dataset.value || field?.value);
    if (field && !source.dataset.value) field.value = "";
  });

  root.addEventListener("keydown", (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter" && !event.shiftKey && event.target.matches("[data-field]")) {
      event.target.closest("[data-form]").querySelector("[data-submit], .dline-primary")?.click();
    } else if (model.get("relayed_keys").includes(event.key) && !belongsToTarget(event)) {
      flush();
      send("key", event.key);
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  });
  send("ready");
}

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "dline-surface";
  root.tabIndex = model.get("relayed_keys").length ? 0 : -1;
  // Otherwise the notebook takes "d d", the arrows and Enter as its own shortcuts.
  root.dataset.lmSuppressShortcuts = "true";
  const focused = new WeakSet();
  const show = () => {
    draw(root, model.get("html"));
    requestAnimationFrame(() => attend(root, focused));
  };
  model.on("change:html", show);
  show();
  listen(root, model);
}

export default { render };
