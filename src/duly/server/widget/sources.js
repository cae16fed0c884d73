// <duly-sources receipt-id>: the memories that an answer was given, and why.

customElements.define("duly-sources", class extends DulyElement {
  load() {
    const id = this.getAttribute("receipt-id");
    return id ? this.api("GET", `receipts/${encodeURIComponent(id)}`) : null;
  }

  view() {
    const lines = this.data.memories.flatMap((memory) => this.lines(memory));
    if (!lines.length) return h("p", { class: "quiet" }, this.label("noSources"));
    this.expanded ??= this.hasAttribute("open");
    return h("details", { open: this.expanded, ontoggle: (event) => (this.expanded = event.target.open) },
      h("summary", { "data-key": "summary" }, this.label("sources", { n: lines.length })),
      h("ul", {}, lines.map((line) => h("li", { part: "memory" }, this.editing === line.id ? this.editor(line) : this.source(line)))));
  }

  source(line) {
    const { memory } = line;
    const changeIn = (outcome) => outcome.changes.find((c) => c.memory_id === memory.id && (!line.part_id || c.parts.some((p) => p.part_id === line.id)));
    const last = (...actions) => this.data.outcomes.findLast((o) => !o.undoes && !o.undone_by && o.status === "applied" && actions.includes(changeIn(o)?.action));
    const used = line.status === "active";
    const aside = used && last("demoted");
    const undoable = aside || (!used && last("superseded", "deleted", "updated"));
    const notes = [this.label(memory.why), !memory.user_id && this.label("shared"), !used && this.label("outdated"), aside && this.label("keptAway")];
    const named = { key: line.id, about: line.content };
    const forget = () => this.act(() => this.api("POST", "forget", { memory_ids: [line.id] }));
    const restore = () => this.act(() => this.api("POST", `memories/${line.id}/restore`, {}));
    const undo = () => this.act(() => this.api("POST", `outcomes/${undoable.id}/undo`, {}));
    return [
      h("div", { class: "grow" }, h("p", { class: used ? "" : "gone" }, line.content), h("p", { class: "quiet" }, notes.filter(Boolean).join(" · "))),
      h("div", { class: "row" },
        used && memory.user_id && this.editButton("correct", line),
        used && !aside && this.button("irrelevant", () => this.act(() => this.judge(line, "irrelevant")), named),
        undoable && this.button("undo", undo, { about: line.content, "data-key": `irrelevant ${line.id}` }),
        used && memory.user_id && this.button("forget", forget, named),
        !undoable && memory.user_id && line.status === "deleted" && this.button("restore", restore, { about: line.content, "data-key": `forget ${line.id}` })),
    ];
  }
});
