// The card that shows what an outcome changed, with its undo and its question.

const MOST_LINES = 12;

class OutcomeElement extends DulyElement {
  shows(outcome) {
    return !outcome.undoes && Boolean(this.told(outcome).length || outcome.conflicts.length || outcome.review_id);
  }

  /** The lines worth showing. What a bare vote does to ranks is not. */
  told(outcome) {
    const lines = outcome.changes.filter((change) => change.memory).flatMap(({ action, memory, parts }) =>
      parts.length
        ? parts.map((part) => ({ memory, ...part, ...this.lines(memory).find((line) => line.id === part.part_id), live: memory.parts.some((p) => p.id === part.part_id) }))
        : [{ ...this.lines(memory)[0], action, live: true }]);
    const worthIt = (line) => line.action !== "demoted" && (outcome.status === "applied" || line.action !== "reinforced");
    return lines.filter((line) => line.memory.status !== "proposed" && worthIt(line));
  }

  outcome(outcome) {
    if (outcome.undone_by) return h("p", { class: "card quiet", part: "outcome" }, this.label("undone"));
    if (outcome.review_id && !this.told(outcome).length) return h("p", { class: "card", part: "outcome" }, outcome.message);
    const lines = this.told(outcome);
    const isLive = (line) => line.live && line.memory.status === "active";
    const saved = lines.filter((line) => line.action === "created");
    const undo = () => this.act(async () => {
      return this.api("POST", `outcomes/${outcome.id}/undo`, {}).catch(async (error) => {
        // A pin set here since is the user's own, and need not stand in the way of their undo.
        const pinned = saved.filter((line) => line.pinned);
        if (!pinned.length || error.status !== 409) throw error;
        for (const line of pinned) await this.setPinned(line, false);
        return this.api("POST", `outcomes/${outcome.id}/undo`, {});
      });
    });
    const line = (each) => this.editing && this.editing === each.id && isLive(each)
      ? this.editor(each)
      : h("div", { class: "row" },
        h("p", { class: "grow" }, h("span", { class: "strong" }, `${this.label(each.action)}: `), h("bdi", { class: isLive(each) ? "" : "gone" }, each.content)),
        each.action === "created" && isLive(each) && h("div", { class: "row" }, this.editButton("edit", each), this.pinButton(each)));
    return h("div", { class: "card stack", part: "outcome" },
      lines.slice(0, MOST_LINES).map(line),
      lines.length > MOST_LINES && h("p", { class: "quiet" }, outcome.message),
      outcome.conflicts.length > 0 && this.conflicts(outcome),
      lines.length > 0 && saved.every(isLive) && h("div", {}, this.button("undo", undo, { key: outcome.id })));
  }

  conflicts({ id, conflicts, question, changes }) {
    const settle = (retire) => this.act(() => this.api("POST", `outcomes/${id}/confirm`, { retire }));
    const ticked = () => conflicts.map((memory) => memory.id).filter((key) => this.drafts[key]);
    if (conflicts[0].status === "proposed") {
      return [h("p", { class: "strong" }, this.label("suggested")), h("p", {}, conflicts[0].content),
        h("div", { class: "row" }, this.button("accept", () => settle([]), { class: "primary" }), this.button("dismiss", () => settle([conflicts[0].id])))];
    }
    if (this.asksToForgetAll) {
      return [h("p", { class: "strong" }, question), h("div", { class: "row" },
        this.button("forgetAll", () => settle(conflicts.map((memory) => memory.id)), { class: "danger" }), this.button("forgetNone", () => settle([])))];
    }
    const tick = (memory) => (event) => ((this.drafts[memory.id] = event.target.checked), this.draw());
    return h("fieldset", { class: "stack" },
      h("legend", { class: "strong" }, this.label(this.asksToForget && !changes.length ? "forgetThese" : "conflicts")),
      conflicts.map((memory) => h("label", { class: "tick" }, h("input", { type: "checkbox", "data-key": memory.id, checked: Boolean(this.drafts[memory.id]), onchange: tick(memory) }), h("bdi", {}, memory.content))),
      h("div", { class: "row" },
        this.button("retire", () => settle(ticked()), { key: id, class: "primary", disabled: !ticked().length }),
        this.button("keep", () => settle([]), { key: id })));
  }
}
