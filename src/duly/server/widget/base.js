// What the three elements share. The server joins this folder's files into /widget.js.
// All text reaches the page through text nodes, never as markup.

const DEFAULT_SERVER = new URL(".", document.currentScript?.src ?? `${location.origin}/`).href;
const shared = { labels: {} };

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
  from_feedback: "From your feedback", offline: "The server could not be reached, so nothing was saved.",
  signedOut: "Your session has ended. Reload the page and try again.",
};

const ICONS = {
  up: "M7 11v9H4v-9h3Zm0 0 4-8a2.5 2.5 0 0 1 2.5 3l-.7 3.500H19a2 2 0 0 1 2 2.400l-1.300 6.500A2 2 0 0 1 17.700 20H7",
  star: "m12 3 2.700 5.800 6.300.800-4.600 4.300 1.200 6.300-5.600-3.100-5.600 3.100 1.200-6.300L3 9.600l6.300-.8Z",
};

const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLES);

function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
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

class DulyElement extends HTMLElement {
  static observedAttributes = ["server", "token", "receipt-id", "group", "mode"];
  drafts = {};
  #keys = new Map();
  #loads = 0;

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    this.body = h("div", { part: "body" });
    // These two stay in place, so that screen readers announce what is put into them.
    this.status = h("p", { role: "status", class: "quiet", part: "status", tabindex: -1 });
    this.alert = h("p", { role: "alert", class: "error", part: "error" });
    this.shadowRoot.append(this.body, this.status, this.alert);
    this.onChange = (event) => event.composedPath()[0] !== this && this.reload();
  }

  connectedCallback() {
    document.addEventListener("duly-change", this.onChange);
    this.reload();
  }

  disconnectedCallback() {
    document.removeEventListener("duly-change", this.onChange);
  }

  attributeChangedCallback(name, before, after) {
    if (before === after) return;
    if (name === "token") this.fetchedToken = null;
    if (name === "receipt-id") Object.assign(this, { drafts: {}, data: null, editing: null, unsaved: null });
    if (this.isConnected) this.reload();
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
    if (getToken && (renewed || !(this.fetchedToken || this.getAttribute("token")))) this.fetchedToken = await getToken();
    const headers = { Authorization: `Bearer ${this.fetchedToken ?? this.getAttribute("token") ?? ""}` };
    const request = JSON.stringify([method, path, body]);
    if (method !== "GET") {
      // A write whose answer was lost is sent again with the same key, so it cannot land twice.
      if (!this.#keys.has(request)) this.#keys.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
      Object.assign(headers, { "Content-Type": "application/json", "Idempotency-Key": this.#keys.get(request) });
    }
    const server = (this.getAttribute("server") ?? shared.server ?? DEFAULT_SERVER).replace(/\/$/, "");
    const response = await fetch(`${server}/v1/${path}`, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
      throw new Error(this.label("offline"));
    });
    if (response.status < 500) this.#keys.delete(request);
    if (response.status === 401) {
      if (getToken && !renewed) return this.api(method, path, body, true);
      this.emit("token-expired");
      throw new Error(this.label("signedOut"));
    }
    const answer = await response.json().catch(() => ({}));
    if (!response.ok) throw new Error(answer.detail ?? this.label("offline"));
    return answer;
  }

  async reload() {
    const turn = ++this.#loads;
    await Promise.resolve(); // Lets a framework finish setting attributes and properties.
    if (turn !== this.#loads || !(this.getAttribute("token") || this.getToken || shared.getToken)) return;
    try {
      const data = await this.load();
      if (turn !== this.#loads) return;
      this.data = data;
      if (this.loadFailed) this.alert.replaceChildren();
      this.loadFailed = false;
      this.draw();
    } catch (error) {
      this.loadFailed = true;
      this.fail(error, this.button("retry", () => this.reload()));
    }
  }

  fail(error, ...more) {
    this.alert.replaceChildren(error.message, " ", ...more);
    this.emit("error", { message: error.message });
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
      this.editing = null;
      this.emit("change", result);
      if (!this.erased) await this.reload();
      this.status.textContent = this.announce(result);
    } catch (error) {
      this.status.textContent = "";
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
    this.body.replaceChildren(...(this.data ? [this.view()].flat(Infinity).filter(Boolean) : []));
    if (focus) (this.body.querySelector(`[data-key="${CSS.escape(focus)}"]`) ?? this.status).focus();
  }

  button(name, onclick, { key = "", about, ...attributes } = {}) {
    const text = this.label(name);
    const described = about && `${text}: ${about.slice(0, 80)}`;
    return h("button", { type: "button", part: "button", onclick, "data-key": `${name} ${key}`, "aria-label": described, ...attributes }, text);
  }

  field(key, label, initial = "") {
    const oninput = (event) => (this.drafts[key] = event.target.value);
    const value = this.drafts[key] ?? initial;
    return h("input", { part: "input", "data-key": key, "aria-label": label, placeholder: label, required: true, value, oninput });
  }

  /** The lines of a memory: itself, or each of its parts. */
  lines(memory) {
    const parts = memory.parts.map((part) => ({ ...part, memory, part_id: part.id }));
    return parts.length ? parts : [{ ...memory, memory }];
  }

  editButton(name, line) {
    const open = () => {
      this.editing = line.id;
      this.draw(`text ${line.id}`);
    };
    return this.button(name, open, { key: line.id, about: line.content });
  }

  editor(line) {
    const key = `text ${line.id}`;
    const close = () => {
      this.editing = null;
      delete this.drafts[key];
      this.draw(`edit ${line.id}`);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      this.act(() => this.judge(line, "correct", { replacement: this.drafts[key] ?? line.content }));
    };
    return h("form", { class: "row grow", onsubmit, onkeydown: (event) => event.key === "Escape" && close() },
      this.field(key, this.label("text"), line.content),
      h("button", { class: "primary", part: "button" }, this.label("save")),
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
    document.querySelectorAll("duly-feedback, duly-sources, duly-memories").forEach((element) => element.reload?.());
  },
};
