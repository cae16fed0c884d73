// <duly-feedback receipt-id>: takes a vote and a reason, then shows what was written.

customElements.define("duly-feedback", class extends DulyElement {
  async load() {
    const id = encodeURIComponent(this.getAttribute("receipt-id") ?? "");
    if (!id) return null;
    const [receipt, given] = await Promise.all([this.api("GET", `receipts/${id}`), this.api("GET", `feedback?receipt_id=${id}&limit=100`)]);
    this.groups ??= (await this.api("GET", "groups")).groups;
    const vote = given.feedback.find((each) => each.current && ["thumbs_up", "thumbs_down", "rating"].includes(each.signal));
    const chips = this.groups.find((group) => group.name === receipt.group)?.chips ?? [];
    return { receipt, vote, chips };
  }

  send(body, after) {
    this.act(async () => {
      const outcome = await this.api("POST", "feedback", { receipt_id: this.data.receipt.id, ...body });
      after?.(outcome);
      this.emit("feedback", outcome);
      if (outcome.run_id) this.follow(outcome.run_id);
      return outcome;
    });
  }

  /** An LLM may add to the outcome a little later. */
  async follow(runId) {
    for (let tries = 0; tries < 40 && this.isConnected; tries++) {
      await new Promise((resolve) => setTimeout(resolve, 1500));
      const run = await this.api("GET", `runs/${runId}`).catch(() => null);
      if (run?.status !== "running") return this.reload().then(() => this.emit("change", run));
    }
  }

  /** The standing vote again, so that a reason amends it. */
  get signal() {
    const { vote } = this.data;
    return vote?.signal === "rating" ? { signal: "rating", rating: vote.text.rating } : { signal: "thumbs_down" };
  }

  announce(result) {
    return this.unsaved || result?.status === "needs_clarification" ? "" : super.announce(result);
  }

  view() {
    const { receipt, vote } = this.data;
    const latest = receipt.outcomes.at(-1);
    const displeased = vote && (vote.vote < 0 || (vote.signal === "rating" && vote.vote === 0));
    const asking = latest?.status === "needs_clarification" && !latest.conflicts.length ? latest.question : null;
    const shown = receipt.outcomes.filter((outcome) => !outcome.undoes && (this.told(outcome).length || outcome.conflicts.length || outcome.review_id));
    return [
      h("div", { class: "row", role: "group", "aria-label": this.label("rate") }, h("span", { class: "quiet" }, this.label("rate")), this.voting()),
      displeased && this.reasons(asking),
      shown.map((outcome) => this.outcome(outcome)),
    ];
  }

  voting() {
    const { vote } = this.data;
    const choice = (key, label, pressed, body, picture) =>
      h("button", { type: "button", class: "icon", part: "button", "data-key": key, "aria-label": label, title: label, "aria-pressed": String(pressed), onclick: () => this.send(pressed ? { signal: "clear" } : body) }, picture);
    if (this.getAttribute("mode") === "stars") {
      const rating = vote?.text.rating ?? 0;
      return [1, 2, 3, 4, 5].map((n) => choice(`star ${n}`, this.label("stars", { n }), rating === n, { signal: "rating", rating: n }, icon("star", n <= rating ? "filled" : "")));
    }
    return ["up", "down"].map((way) => choice(way, this.label(way), vote?.signal === `thumbs_${way}`, { signal: `thumbs_${way}` }, icon("up", way)));
  }

  reasons(question) {
    const submit = (field) => {
      const text = (field === "comment" ? this.drafts.note : this.unsaved) ?? "";
      this.send({ ...this.signal, [field]: text }, (outcome) => {
        this.unsaved = this.told(outcome).length || outcome.review_id ? null : text;
        if (!this.unsaved) this.drafts.note = "";
      });
    };
    const chip = ({ name, label }) =>
      h("button", { type: "button", class: "chip", part: "chip", "data-key": name, "aria-pressed": String(this.data.vote.chips.includes(name)), onclick: () => this.send({ ...this.signal, chips: [name] }) }, this.labels?.[name] ?? shared.labels[name] ?? label);
    return h("div", { class: "stack" },
      question && h("p", { class: "strong" }, question),
      h("div", { class: "row", role: "group", "aria-label": this.label("reasons") }, this.data.chips.map(chip)),
      h("form", { class: "row", onsubmit: (event) => (event.preventDefault(), submit("comment")) },
        this.field("note", this.label("note")),
        h("button", { class: "primary", part: "button", "data-key": "send" }, this.label("send"))),
      this.unsaved && h("div", { class: "row quiet" }, this.label("notLasting"), this.button("keepAnyway", () => submit("correction"))));
  }

  /** The lines worth showing. What a bare vote does to ranks is not. */
  told(outcome) {
    const lines = outcome.changes.filter((change) => change.memory).flatMap(({ action, memory, parts }) =>
      parts.length
        ? parts.map((part) => ({ memory, ...part, ...this.lines(memory).find((line) => line.id === part.part_id), live: memory.parts.some((p) => p.id === part.part_id) }))
        : [{ ...this.lines(memory)[0], action, live: true }]);
    return lines.filter((line) => line.memory.status !== "proposed" && (outcome.status === "applied" || !["reinforced", "demoted"].includes(line.action)));
  }

  outcome(outcome) {
    if (outcome.undone_by) return h("p", { class: "card quiet", part: "outcome" }, this.label("undone"));
    if (outcome.review_id) return h("p", { class: "card", part: "outcome" }, outcome.message);
    const lines = this.told(outcome);
    const isLive = (line) => line.live && line.memory.status === "active";
    const saved = lines.filter((line) => line.action === "created");
    const undo = () => this.act(async () => {
      return this.api("POST", `outcomes/${outcome.id}/undo`, {}).catch(async (error) => {
        // A pin set here since is the user's own, and need not stand in the way of their undo.
        const pinned = saved.filter((line) => line.pinned);
        if (!pinned.length) throw error;
        for (const line of pinned) await this.setPinned(line, false);
        return this.api("POST", `outcomes/${outcome.id}/undo`, {});
      });
    });
    const line = (each) => this.editing && this.editing === each.id && isLive(each)
      ? this.editor(each)
      : h("div", { class: "row" },
        h("p", { class: "grow" }, h("span", { class: "strong" }, `${this.label(each.action)}: `), h("span", { class: isLive(each) ? "" : "gone" }, each.content)),
        each.action === "created" && isLive(each) && h("div", { class: "row" }, this.editButton("edit", each), this.pinButton(each)));
    return h("div", { class: "card stack", part: "outcome" },
      lines.map(line),
      outcome.conflicts.length > 0 && this.conflicts(outcome),
      lines.length > 0 && saved.every(isLive) && h("div", {}, this.button("undo", undo, { key: outcome.id })));
  }

  conflicts({ id, conflicts }) {
    const settle = (retire) => this.act(() => this.api("POST", `outcomes/${id}/confirm`, { retire }));
    const ticked = () => conflicts.map((memory) => memory.id).filter((key) => this.drafts[key]);
    if (conflicts[0].status === "proposed") {
      return [h("p", { class: "strong" }, this.label("suggested")), h("p", {}, conflicts[0].content),
        h("div", { class: "row" }, this.button("accept", () => settle([]), { class: "primary" }), this.button("dismiss", () => settle([conflicts[0].id])))];
    }
    const tick = (memory) => (event) => ((this.drafts[memory.id] = event.target.checked), this.draw());
    return h("fieldset", { class: "stack" },
      h("legend", { class: "strong" }, this.label("conflicts")),
      conflicts.map((memory) => h("label", { class: "tick" }, h("input", { type: "checkbox", "data-key": memory.id, checked: Boolean(this.drafts[memory.id]), onchange: tick(memory) }), memory.content)),
      h("div", { class: "row" },
        this.button("retire", () => settle(ticked()), { key: id, class: "primary", disabled: !ticked().length }),
        this.button("keep", () => settle([]), { key: id })));
  }
});
