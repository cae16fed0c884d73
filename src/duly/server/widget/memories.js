// <duly-memories>: all that is remembered about the token's user.

customElements.define("duly-memories", class extends DulyElement {
  pages = 1;

  async load() {
    const [active, deleted] = await Promise.all(["active", "deleted"].map((status) => this.list(status)));
    return { active: active.memories, deleted: deleted.memories, more: active.cursor || deleted.cursor };
  }

  async list(status) {
    const found = { memories: [], cursor: null };
    for (let page = 0; page < this.pages && (page === 0 || found.cursor); page++) {
      const body = { status, group: this.getAttribute("group"), limit: 100, cursor: found.cursor };
      const { memories, next_cursor } = await this.api("POST", "memories/list", body);
      found.memories.push(...memories.filter((memory) => memory.user_id));
      found.cursor = next_cursor;
    }
    return found;
  }

  onErased() {
    super.onErased();
    // Erasure voids the token, so there is nothing to load until the host gives another.
    Object.assign(this, { sure: false, erased: !(this.getToken ?? shared.getToken), data: { active: [], deleted: [] } });
    this.draw();
  }

  view() {
    const { active, deleted, more } = this.data;
    const topics = [...new Set(active.map((memory) => memory.topic))].sort();
    const title = (topic) => this.labels?.[topic] ?? shared.labels[topic] ?? topic.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ");
    const restore = (memory) => () => this.act(() => this.api("POST", `memories/${memory.id}/restore`, {}));
    return [
      h("h2", { part: "title" }, this.label("memories")),
      !active.length && h("p", { class: "quiet" }, this.label("noMemories")),
      topics.map((topic) => h("section", {}, h("h3", {}, title(topic)),
        h("ul", {}, active.filter((memory) => memory.topic === topic).flatMap((memory) => this.lines(memory)).map((line) => this.entry(line))))),
      deleted.length > 0 && h("details", { open: Boolean(this.expanded), ontoggle: (event) => (this.expanded = event.target.open) },
        h("summary", { "data-key": "summary" }, this.label("forgotten", { n: deleted.length })),
        h("ul", {}, deleted.map((memory) => h("li", {}, h("p", { class: "grow gone" }, memory.content),
          this.button("restore", restore(memory), { key: memory.id, about: memory.content }))))),
      more && h("div", {}, this.button("more", () => (this.pages++, this.reload()))),
      !this.erased && this.footer(),
    ];
  }

  entry(line) {
    if (this.editing === line.id) return h("li", {}, this.editor(line));
    const from = `from_${line.source.signal}` in LABELS ? `from_${line.source.signal}` : "from_feedback";
    const about = line.occasion && `, ${this.label("about", { text: line.occasion.slice(0, 80) })}`;
    const forget = () => this.act(() => this.api("POST", "forget", { memory_ids: [line.id] }));
    return h("li", { part: "memory" },
      h("div", { class: "grow" }, h("p", {}, line.content), h("p", { class: "quiet" }, line.pinned && `${this.label("pinned")} · `, this.label(from), about)),
      h("div", { class: "row" }, this.editButton("edit", line), this.pinButton(line), this.button("forget", forget, { key: line.id, about: line.content })));
  }

  footer() {
    const ask = (sure) => () => ((this.sure = sure), this.draw(sure ? "cancel " : "erase "));
    if (this.sure) {
      return h("div", { class: "card stack", onkeydown: (event) => event.key === "Escape" && ask(false)() }, h("p", { class: "strong" }, this.label("eraseSure")),
        h("div", { class: "row" }, this.button("eraseYes", () => this.erase(), { class: "danger" }), this.button("cancel", ask(false))));
    }
    return h("div", { class: "row" }, this.button("download", () => this.download()), this.button("erase", ask(true), { class: "danger" }));
  }

  async download() {
    try {
      const file = new Blob([JSON.stringify(await this.api("GET", "export"), null, 2)], { type: "application/json" });
      const link = h("a", { href: URL.createObjectURL(file), download: "memories.json" });
      link.click();
      URL.revokeObjectURL(link.href);
    } catch (error) {
      this.fail(error);
    }
  }

  erase() {
    this.act(async () => {
      const { user_id } = await this.api("GET", "auth/me");
      const counts = await this.api("DELETE", `users/${encodeURIComponent(user_id)}`);
      everyElement.forEach((element) => element.onErased());
      otherTabs.postMessage("erase");
      this.emit("erase", counts);
      return { message: this.label("erased") };
    });
  }
});
