// What the elements share. The server joins this folder's files into /widget.js.
// All text reaches the page through text nodes, never as markup.

const DEFAULT_SERVER = new URL(".", document.currentScript?.src ?? `${location.origin}/`).href;
const shared = { labels: {} };
const everyElement = new Set(); // Also those inside a host's own shadow roots.
const otherTabs = new BroadcastChannel("duly"); // It carries only the kind of event, and nobody's text.

const LABELS = {
  rate: "Was this helpful?", up: "Helpful", down: "Not helpful", stars: "{n} of 5 stars", reasons: "Reasons",
  note: "Say what to do differently", send: "Send", saving: "Saving…", loading: "Loading…", retry: "Try again",
  notLasting: "That sounded like a one-off, so nothing was saved.", keepAnyway: "Remember it anyway",
  created: "Saved", superseded: "Replaced", updated: "Updated", deleted: "Forgot", restored: "Restored",
  merged: "Merged", reinforced: "Already known", demoted: "Ranked lower", undone: "Undone.",
  edit: "Edit", save: "Save", cancel: "Cancel", pin: "Pin", unpin: "Unpin", undo: "Undo", text: "Memory text",
  conflicts: "Which of these are no longer true?", suggested: "Should this be remembered?",
  retire: "Remove selected", keep: "Keep all", accept: "Remember it", dismiss: "No thanks",
  sources: "Memories given to this answer ({n})", noSources: "No memories were given to this answer.",
  pinned: "Pinned", always: "Always used", path: "Applies to these files", matched: "Matched the request",
  shared: "Shared", correct: "Correct this", irrelevant: "Not relevant", outdated: "No longer used",
  memories: "What is remembered about you", noMemories: "Nothing yet. What you tell the assistant appears here.",
  forget: "Forget", restore: "Restore", forgotten: "Forgotten ({n})", more: "Show more", download: "Download",
  erase: "Erase everything", eraseSure: "Erase all your memories and feedback? This cannot be undone.",
  eraseYes: "Yes, erase everything", erased: "Everything has been erased.", about: "about “{text}”",
  from_add: "From a conversation", from_remember: "Saved by the app", from_import: "Imported",
  from_correct: "From your correction", from_profile: "From your profile", from_thumbs_down: "From your thumbs-down",
  from_feedback: "From your feedback", keptAway: "Left out of requests like this", reading: "Reading your message…",
  forgetThese: "Should any of these be forgotten?", forgetAll: "Forget everything", forgetNone: "Keep my memories",
  alreadyKnown: "That was already remembered.", notRemembered: "That was not remembered.", notForgotten: "Nothing was forgotten.",
  runFailed: "This message could not be read, so nothing was remembered from it.",
  offline: "The server could not be reached. Check your connection and try again.",
  unsure: "No answer came from the server, so this may not have been saved. It is safe to try again.",
  signedOut: "Your session has ended. Reload the page and try again.", gone: "This is no longer available.",
  stale: "This had changed in the meantime, so nothing was done. You now see its latest state.",
  blocked: "A later change stands in the way. Undo that one first.", refused: "That could not be saved. Try other words, or fewer.",
  forbidden: "You cannot change this one.", tooFast: "That was a lot at once. Wait a minute and try again.",
};

const ICONS = {
  up: "M7 11v9H4v-9h3Zm0 0 4-8a2.5 2.5 0 0 1 2.5 3l-.7 3.500H19a2 2 0 0 1 2 2.400l-1.300 6.500A2 2 0 0 1 17.700 20H7",
  star: "m12 3 2.700 5.800 6.300.800-4.600 4.300 1.200 6.300-5.600-3.100-5.600 3.100 1.200-6.300L3 9.600l6.300-.8Z",
};

const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLES);

function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  if (tag === "p") element.dir = "auto";
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (["value", "checked", "open"].includes(name)) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function icon(name, className = "") {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  Object.entries({ viewBox: "0 0 24 24", "aria-hidden": true, class: className }).forEach((a) => svg.setAttribute(...a));
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** A failed request. Its message is a label, since the server's own sentences are written for engineers. */
class Refusal extends Error {
  constructor(message, status, detail) {
    super(message);
    Object.assign(this, { status, detail });
  }
}

class DulyElement extends HTMLElement {
  static observedAttributes = ["server", "token", "receipt-id", "run-id", "group", "mode"];
  drafts = {};
  #keys = new Map();
  #loads = 0;
  #control = null; // The key of the control that was last used.

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    this.body = h("div", { part: "body" });
    // The status stays in place, so that screen readers announce what is put into it.
    this.status = h("p", { role: "status", class: "quiet", part: "status", tabindex: -1 });
    this.alert = h("p", { role: "alert", class: "error", part: "error" });
    this.shadowRoot.append(this.body, this.status, this.alert);
    const used = (event) => (this.#control = (event.submitter ?? event.target.closest("[data-key]"))?.dataset.key ?? this.#control);
    for (const name of ["click", "submit"]) this.body.addEventListener(name, used, true);
    this.onChange = (event) => event.composedPath()[0] !== this && this.reload();
  }

  connectedCallback() {
    everyElement.add(this);
    document.addEventListener("duly-change", this.onChange);
    this.reload();
  }

  disconnectedCallback() {
    everyElement.delete(this);
    document.removeEventListener("duly-change", this.onChange);
  }

  attributeChangedCallback(name, before, after) {
    if (before === after) return;
    if (name === "token") Object.assign(this, { fetchedToken: null, erased: false });
    if (name.endsWith("-id")) this.clear();
    if (this.isConnected) this.reload();
  }

  clear() {
    this.#loads++;
    Object.assign(this, { drafts: {}, data: null, editing: null, unsaved: null, erased: false });
    this.alert.replaceChildren();
    this.status.replaceChildren();
    this.draw();
  }

  /** The user has been erased, and with them all that this element shows. */
  onErased() {
    this.clear();
    this.erased = true;
  }

  label(name, values = {}) {
    const text = this.labels?.[name] ?? shared.labels[name] ?? LABELS[name] ?? name;
    return text.replace(/{(\w+)}/g, (_, key) => values[key]);
  }

  emit(name, detail) {
    this.dispatchEvent(new CustomEvent(`duly-${name}`, { detail, bubbles: true, composed: true }));
  }

  async api(method, path, body, renewed = false) {
    const getToken = this.getToken ?? shared.getToken;
    const writes = method !== "GET" && !path.endsWith("/list");
    if (getToken && (renewed || !(this.fetchedToken || this.getAttribute("token")))) {
      try {
        this.fetchedToken = await getToken();
      } catch {
        throw new Refusal(this.label("offline"));
      }
    }
    const headers = { Authorization: `Bearer ${this.fetchedToken ?? this.getAttribute("token") ?? ""}` };
    const request = JSON.stringify([method, path, body]);
    if (body) headers["Content-Type"] = "application/json";
    if (writes) {
      // A write whose answer was lost is sent again with the same key, so it cannot land twice.
      if (!this.#keys.has(request)) this.#keys.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
      headers["Idempotency-Key"] = this.#keys.get(request);
    }
    const server = (this.getAttribute("server") ?? shared.server ?? DEFAULT_SERVER).replace(/\/$/, "");
    const response = await fetch(`${server}/v1/${path}`, { method, headers, body: body && JSON.stringify(body) }).catch(() => null);
    const answer = await response?.json().catch(() => null);
    if (!response || response.status >= 500 || (response.ok && !answer)) throw new Refusal(this.label(writes ? "unsure" : "offline"));
    this.#keys.delete(request);
    if (response.ok) return answer;
    if (response.status === 401 && getToken && !renewed) return this.api(method, path, body, true);
    if (response.status === 401) this.emit("token-expired");
    const labels = { 401: "signedOut", 403: "forbidden", 404: writes ? "stale" : "gone", 409: "stale", 429: "tooFast" };
    const name = /stands in the way|undo that first/.test(answer?.detail) ? "blocked" : /only an active one/.test(answer?.detail) ? "stale" : labels[response.status];
    throw new Refusal(this.label(name ?? (writes ? "refused" : "gone")), response.status, answer?.detail);
  }

  async reload() {
    const turn = ++this.#loads;
    await Promise.resolve(); // Lets a framework finish setting attributes and properties.
    if (turn !== this.#loads || this.erased || !(this.getAttribute("token") || this.getToken || shared.getToken)) return;
    try {
      const data = await this.load();
      if (turn !== this.#loads) return;
      this.data = data;
      if (this.loadFailed) this.alert.replaceChildren();
      this.loadFailed = false;
      this.draw();
    } catch (error) {
      if (turn !== this.#loads) return;
      if (error.status) this.clear(); // What it showed may have been erased, or be another user's.
      this.loadFailed = true;
      if (this.busy) return;
      this.#control = null;
      this.fail(error, error.status !== 404 && this.button("retry", () => this.reload()));
    }
  }

  fail(error, button) {
    const message = error instanceof Refusal ? error.message : this.label("refused");
    this.alert.replaceChildren(message, ...(button ? [" ", button] : []));
    this.placeAlert();
    this.emit("error", { message, detail: error.detail ?? error.message });
  }

  find(key) {
    return this.body.querySelector(`[data-key="${CSS.escape(key)}"]`);
  }

  /** Under the control that caused it, if that is still shown. */
  placeAlert() {
    const row = this.alert.firstChild && this.#control && this.find(this.#control)?.closest(".row, div");
    (row || this.status).after(this.alert);
  }

  /** Runs a write. Nothing is shown as done until the server has answered. */
  async act(write) {
    if (this.busy) return;
    this.busy = true;
    this.body.setAttribute("aria-busy", "true");
    this.alert.replaceChildren();
    this.status.textContent = this.label("saving");
    try {
      const result = await write();
      this.closeEditor();
      this.emit("change", result);
      otherTabs.postMessage("change");
      await this.reload();
      this.status.textContent = this.announce(result);
    } catch (error) {
      this.status.textContent = "";
      if (error.status !== 401) await this.reload(); // The view may be stale, or the write may have landed after all.
      this.loadFailed = false;
      this.fail(error);
    } finally {
      this.busy = false;
      this.body.removeAttribute("aria-busy");
    }
  }

  announce(result) {
    return result?.message ?? "";
  }

  draw(focus = this.shadowRoot.activeElement?.dataset.key) {
    const typing = this.shadowRoot.activeElement;
    const caret = typing?.dataset.key === focus && typing?.selectionStart != null && [typing.selectionStart, typing.selectionEnd];
    this.body.replaceChildren(...(this.data ? [this.view()].flat(Infinity).filter(Boolean) : []));
    this.placeAlert();
    const target = focus && (this.find(focus) ?? this.status);
    if (target) target.focus({ preventScroll: true });
    if (caret && target?.setSelectionRange) target.setSelectionRange(...caret);
  }

  button(name, onclick, { key = "", about, ...attributes } = {}) {
    const text = this.label(name);
    const described = about && `${text}: ${about.slice(0, 80)}`;
    return h("button", { type: "button", part: "button", onclick, "data-key": `${name} ${key}`, "aria-label": described, ...attributes }, text);
  }

  field(key, label, initial = "", tag = "input", more = {}) {
    const oninput = (event) => (this.drafts[key] = event.target.value);
    const value = this.drafts[key] ?? initial;
    return h(tag, { part: "input", dir: "auto", "data-key": key, "aria-label": label, placeholder: label, required: true, value, oninput, ...more });
  }

  /** The lines of a memory: itself, or each of its parts. */
  lines(memory) {
    const parts = memory.parts.map((part) => ({ ...part, memory, part_id: part.id }));
    return parts.length ? parts : [{ ...memory, memory }];
  }

  editButton(name, line) {
    const open = () => {
      this.editing = line.id;
      this.opener = `${name} ${line.id}`;
      this.draw(`text ${line.id}`);
    };
    return this.button(name, open, { key: line.id, about: line.content });
  }

  closeEditor() {
    delete this.drafts[`text ${this.editing}`];
    this.editing = null;
  }

  /** Enter saves, and Shift+Enter starts a new line. */
  editor(line) {
    const key = `text ${line.id}`;
    const close = () => (this.closeEditor(), this.draw(this.opener));
    const onsubmit = (event) => {
      event.preventDefault();
      const replacement = this.drafts[key] ?? line.content;
      if (replacement === line.content) close();
      else this.act(() => this.judge(line, "correct", { replacement }));
    };
    const onkeydown = (event) => {
      if (event.key === "Escape") close();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.localName !== "textarea") return;
      event.preventDefault();
      event.currentTarget.requestSubmit(this.find(`save ${line.id}`));
    };
    return h("form", { class: "row grow", onsubmit, onkeydown },
      this.field(key, this.label("text"), line.content, "textarea", { rows: Math.min(8, line.content.split("\n").length + 1) }),
      h("button", { class: "primary", part: "button", "data-key": `save ${line.id}` }, this.label("save")),
      this.button("cancel", close));
  }

  judge(line, signal, more) {
    const receipt_id = this.getAttribute("receipt-id");
    return this.api("POST", "feedback", { memory_id: line.memory.id, part_id: line.part_id, signal, receipt_id, ...more });
  }

  setPinned(line, pinned) {
    return this.api("PATCH", `memories/${line.memory.id}`, { pinned, part_id: line.part_id });
  }

  pinButton(line) {
    const toggle = () => this.act(() => this.setPinned(line, !line.pinned));
    return this.button(line.pinned ? "unpin" : "pin", toggle, { about: line.content, "data-key": `pin ${line.id}` });
  }
}

window.Duly = {
  /** Sets `server`, `getToken` or `labels` for every element on the page. */
  configure(options) {
    Object.assign(shared, options);
    for (const element of everyElement) {
      if (options.getToken) element.fetchedToken = null;
      element.reload();
    }
  },
};

otherTabs.onmessage = async ({ data }) => {
  // That tab may have been another user's, so each element asks the server what is left.
  const stale = [...everyElement].filter((element) => element.data && !element.busy);
  if (data === "erase") stale.forEach((element) => element.clear());
  await Promise.all(stale.map((element) => element.reload()));
  if (data === "erase") document.dispatchEvent(new CustomEvent("duly-erase-elsewhere"));
};
