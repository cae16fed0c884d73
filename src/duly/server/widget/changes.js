// <duly-changes run-id>: what a chat message saved, replaced or forgot.

customElements.define("duly-changes", class extends OutcomeElement {
  #looks = 0;

  async load() {
    const id = this.getAttribute("run-id");
    if (!id) return null;
    const run = await this.api("GET", `runs/${encodeURIComponent(id)}`);
    const outcomes = await Promise.all(run.outcome_ids.map((each) => this.api("GET", `outcomes/${each}`)));
    clearTimeout(this.timer);
    if (["running", "in_buffer"].includes(run.status)) {
      this.timer = setTimeout(() => this.isConnected && this.reload(), Math.min(30_000, 150 * 1.4 ** this.#looks++));
    } else if (this.announced !== id) {
      this.announced = id;
      if (outcomes.length) setTimeout(() => (this.emit("change", run), otherTabs.postMessage("change")));
    }
    return { run, outcomes };
  }

  asked(action) {
    return this.data.run.instructions.some((each) => each.action === action && each.done);
  }

  get asksToForgetAll() {
    return this.asked("forget_everything");
  }

  get asksToForget() {
    return this.asked("forget");
  }

  view() {
    const { run, outcomes } = this.data;
    if (run.status === "running") return h("p", { class: "quiet" }, this.label("reading"));
    // What was done to a memory is in the card. The rest would otherwise go unsaid.
    const unshown = run.instructions.filter((each) => !each.done || !(each.memory_id || each.action === "forget_everything"));
    const note = ({ action, done, result, memory_id }) => {
      if (done) return result;
      return memory_id && result.includes("already") ? this.label("alreadyKnown") : `${this.label(action === "remember" ? "notRemembered" : "notForgotten")} ${result}`;
    };
    return [
      run.status === "failed" && h("p", { class: "card" }, this.label("runFailed")),
      outcomes.filter((outcome) => this.shows(outcome)).map((outcome) => this.outcome(outcome)),
      [...new Set(unshown.map(note))].map((text) => h("p", { class: "card", part: "outcome" }, text)),
    ];
  }
});
