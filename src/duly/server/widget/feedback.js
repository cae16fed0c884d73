// <duly-feedback receipt-id>: takes a vote and a reason, then shows what was written.

customElements.define("duly-feedback", class extends OutcomeElement {
  async load() {
    const id = encodeURIComponent(this.getAttribute("receipt-id") ?? "");
    if (!id) return null;
    const [receipt, given] = await Promise.all([this.api("GET", `receipts/${id}`), this.api("GET", `feedback?receipt_id=${id}&limit=100`)]);
    this.groups ??= (await this.api("GET", "groups")).groups;
    const vote = given.feedback.find((each) => each.current && ["thumbs_up", "thumbs_down", "rating"].includes(each.signal));
    const chips = this.groups.find((group) => group.name === receipt.group)?.chips ?? [];
    return { receipt, vote, chips, given: given.feedback };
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

  /** Whether it has asked the user something that they have not answered. */
  get hasQuestion() {
    return !this.data || this.data.receipt.outcomes.some((outcome) => outcome.conflicts.length) || this.data.receipt.outcomes.at(-1)?.status === "needs_clarification";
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
    const shown = receipt.outcomes.filter((outcome) => this.shows(outcome));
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

  /** The outcome of this chip, for as long as what it saved is in force. A chip that only asks has none. */
  savedBy(name) {
    const { given, receipt } = this.data;
    const sent = given.filter((each) => each.chips.includes(name)).map((each) => each.id);
    const inForce = (outcome) => this.told(outcome).some((line) => ["created", "reinforced"].includes(line.action) && line.memory.status === "active");
    return receipt.outcomes.findLast((outcome) => sent.includes(outcome.id) && !outcome.undone_by && inForce(outcome));
  }

  chip({ name, label }) {
    const { vote, receipt } = this.data;
    const saved = this.savedBy(name);
    const asks = vote.chips.includes(name) && receipt.outcomes.some((outcome) => outcome.id === vote.id && !this.told(outcome).length);
    const turnOff = () => this.act(async () => {
      const undone = await this.api("POST", `outcomes/${saved.id}/undo`, {});
      // Undoing the standing vote withdraws it, but the user has only taken a reason back.
      if (saved.id === vote.id) await this.api("POST", "feedback", { receipt_id: receipt.id, ...this.signal });
      return undone;
    });
    const onclick = saved ? turnOff : () => this.send({ ...this.signal, chips: asks ? [] : [name] });
    return h("button", { type: "button", class: "chip", part: "chip", "data-key": name, "aria-pressed": String(Boolean(saved || asks)), onclick },
      this.labels?.[name] ?? shared.labels[name] ?? label);
  }

  reasons(question) {
    const submit = (field) => {
      const text = this.drafts.note?.trim() ? this.drafts.note : this.unsaved;
      if (!text) return;
      this.send({ ...this.signal, [field]: text }, (outcome) => {
        this.unsaved = this.shows(outcome) ? null : text;
        if (!this.unsaved && this.drafts.note === text) this.drafts.note = "";
      });
    };
    return h("div", { class: "stack" },
      question && h("p", { class: "strong" }, question),
      h("div", { class: "row", role: "group", "aria-label": this.label("reasons") }, this.data.chips.map((chip) => this.chip(chip))),
      h("form", { class: "row", onsubmit: (event) => (event.preventDefault(), submit("comment")) },
        this.field("note", this.label("note")),
        h("button", { class: "primary", part: "button", "data-key": "send" }, this.label("send"))),
      this.unsaved && h("div", { class: "row quiet" }, this.label("notLasting"), this.button("keepAnyway", () => submit("correction"))));
  }
});
