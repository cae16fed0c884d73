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
    const last = this.data.outcomes.findLast((o) => !o.undoes && !o.undone_by && o.status === "applied" &&
      o.changes.some((c) => c.memory_id === memory.id && c.action !== "reinforced" && (!line.part_id || c.parts.some((p) => p.part_id === line.id))));
    const used = memory.status === "active" && !last;
    const notes = [this.label(memory.why), !memory.user_id && this.label("shared"), !used && this.label("outdated")];
    const undo = () => this.act(() => this.api("POST", `outcomes/${last.id}/undo`, {}));
    return [
      h("div", { class: "grow" }, h("p", { class: used ? "" : "gone" }, line.content), h("p", { class: "quiet" }, notes.filter(Boolean).join(" · "))),
      h("div", { class: "row" },
        used && memory.user_id && this.editButton("correct", line),
        used && this.button("irrelevant", () => this.act(() => this.judge(line, "irrelevant")), { key: line.id, about: line.content }),
        last && this.button("undo", undo, { "data-key": `irrelevant ${line.id}`, about: line.content })),
    ];
  }
});
