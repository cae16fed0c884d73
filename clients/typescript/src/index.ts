import { UnavailableError, ValidationError } from "./errors.js";
import type { components, operations } from "./schema.js";
import { type ClientOptions, type RequestOptions, type Send, sleep, transport } from "./transport.js";

export { AuthError, ConflictError, DulyError, NotFoundError, RateLimitError, UnavailableError, ValidationError } from "./errors.js";
export type { ClientOptions, RequestOptions };

/** Every request and result, by its name in the OpenAPI file. */
export type Schemas = components["schemas"];
export type Memory = Schemas["Memory"];
export type Outcome = Schemas["Outcome"];
export type Receipt = Schemas["Receipt"];
export type Run = Schemas["Run"];
type Query<Name extends keyof operations> = NonNullable<operations[Name]["parameters"]["query"]>;

/** An id is one step of a path, whatever it holds. */
function step(id: string): string {
  if (/^\.{0,2}$/.test(id)) throw new ValidationError("That is not an id.", 422);
  return encodeURIComponent(id);
}

class Namespace {
  constructor(protected readonly send: Send) {}
}

class Memories extends Namespace {
  /** Queues text or a chat for extraction. Messages may be OpenAI's, Anthropic's or the AI SDK's. */
  add(input: string | readonly object[] | Schemas["Input"], body: Omit<Schemas["AddBody"], "input"> = {}, options?: RequestOptions) {
    const wrapped = typeof input === "string" ? { string: { content: [input] } } : Array.isArray(input) ? { conversation: { messages: input } } : input;
    return this.send<Run>("POST", "memories", { ...body, input: wrapped }, options);
  }

  /** Searches without leaving a receipt. */
  async search(body: Schemas["SearchBody"], options?: RequestOptions) {
    return (await this.send<Schemas["MemoryList"]>("POST", "memories/search", body, options)).memories;
  }

  /** One page, newest first. Its `next_cursor` fetches the next. */
  list(body: Schemas["ListMemoriesBody"] = {}, options?: RequestOptions) {
    return this.send<Schemas["MemoryList"]>("POST", "memories/list", body, options);
  }

  /** A user's memory needs its `user_id`. */
  async get(id: string, query: Query<"getMemory"> = {}, options?: RequestOptions) {
    return this.send<Memory>("GET", `memories/${step(id)}`, query, options);
  }

  async history(id: string, query: Query<"history"> = {}, options?: RequestOptions) {
    return (await this.send<Schemas["History"]>("GET", `memories/${step(id)}/history`, query, options)).versions;
  }

  /** Edits or pins in place. */
  async update(id: string, body: Schemas["UpdateMemoryBody"], options?: RequestOptions) {
    return this.send<Memory>("PATCH", `memories/${step(id)}`, body, options);
  }

  /** Says that a memory is wrong (`correct`), a `duplicate` or `irrelevant`. */
  feedback(id: string, body: Omit<Schemas["FeedbackBody"], "memory_id">, options?: RequestOptions) {
    return this.send<Outcome>("POST", "feedback", { ...body, memory_id: id }, options);
  }

  /** Forgets these memories or, with `"all"`, all of a user's in the group. `hard` erases them. */
  async forget(ids: readonly string[] | "all", body: Omit<Schemas["ForgetBody"], "memory_ids"> = {}, options?: RequestOptions) {
    // JSON drops an undefined field, and a request with no ids forgets everything.
    if (ids !== "all" && !Array.isArray(ids)) throw new ValidationError('Give a list of ids, or "all".', 422);
    return this.send<Outcome>("POST", "forget", ids === "all" ? body : { ...body, memory_ids: ids }, options);
  }

  /** Forgets one memory softly: `restore` or `undo` brings it back. */
  delete(id: string, body: Pick<Schemas["ForgetBody"], "user_id" | "group"> = {}, options?: RequestOptions) {
    return this.forget([id], body, options);
  }

  /** Removes a memory, and those that it replaced, for good. */
  erase(id: string, body: Pick<Schemas["ForgetBody"], "user_id" | "group"> = {}, options?: RequestOptions) {
    return this.forget([id], { ...body, hard: true }, options);
  }

  async restore(id: string, body: Schemas["RestoreBody"] = {}, options?: RequestOptions) {
    return this.send<Outcome>("POST", `memories/${step(id)}/restore`, body, options);
  }

  /** One user's memories of every status, with their history. */
  export(query: Query<"exportUser"> = {}, options?: RequestOptions) {
    return this.send<Schemas["Export"]>("GET", "export", query, options);
  }
}

class Receipts extends Namespace {
  async get(id: string, options?: RequestOptions) {
    return this.send<Receipt>("GET", `receipts/${step(id)}`, {}, options);
  }

  /** Records the answer, and how it came about. */
  async attach(id: string, body: Schemas["AttachBody"], options?: RequestOptions) {
    return this.send<Receipt>("PATCH", `receipts/${step(id)}`, body, options);
  }
}

class Outcomes extends Namespace {
  async get(id: string, options?: RequestOptions) {
    return this.send<Outcome>("GET", `outcomes/${step(id)}`, {}, options);
  }
}

class Runs extends Namespace {
  async get(id: string, options?: RequestOptions) {
    return this.send<Run>("GET", `runs/${step(id)}`, {}, options);
  }

  /** The run, once it has completed or failed. `timeout` is in milliseconds. */
  async wait(id: string, { timeout = 30_000, signal }: { timeout?: number; signal?: AbortSignal } = {}) {
    const deadline = Date.now() + timeout;
    for (let pause = 10; ; pause = Math.min(500, pause * 1.5)) {
      const run = await this.get(id, { signal });
      if (run.status === "completed" || run.status === "failed") return run;
      if (Date.now() >= deadline) throw new UnavailableError(`The run ${id} is still ${run.status}.`, 504);
      await sleep(pause);
    }
  }
}

class Tokens extends Namespace {
  /** A short-lived credential for one user's browser. */
  create(body: Schemas["CreateTokenBody"], options?: RequestOptions) {
    return this.send<Schemas["Token"]>("POST", "tokens", body, options);
  }
}

/** A client of one Duly server. Fields have the names that they have in the HTTP API. */
export class Duly extends Namespace {
  readonly memories = new Memories(this.send);
  readonly receipts = new Receipts(this.send);
  readonly outcomes = new Outcomes(this.send);
  readonly runs = new Runs(this.send);
  readonly tokens = new Tokens(this.send);

  constructor(options: ClientOptions) {
    super(transport(options));
  }

  /** Stores one statement as given, at once. */
  remember(body: Schemas["RememberBody"], options?: RequestOptions) {
    return this.send<Outcome>("POST", "remember", body, options);
  }

  /** Finds what bears on a query. Put the receipt's `context` in the prompt, and keep its `id`. */
  recall(body: Schemas["RecallBody"], options?: RequestOptions) {
    return this.send<Receipt>("POST", "recall", body, options);
  }

  /** Judges an answer. The outcome says what changed, or what Duly needs to know first. */
  feedback(body: Schemas["FeedbackBody"], options?: RequestOptions) {
    return this.send<Outcome>("POST", "feedback", body, options);
  }

  /** Settles an outcome's conflicts: retires those named, and keeps the rest. */
  async confirm(outcomeId: string, body: Schemas["ConfirmBody"], options?: RequestOptions) {
    return this.send<Outcome>("POST", `outcomes/${step(outcomeId)}/confirm`, body, options);
  }

  async undo(outcomeId: string, body: Schemas["UndoBody"] = {}, options?: RequestOptions) {
    return this.send<Outcome>("POST", `outcomes/${step(outcomeId)}/undo`, body, options);
  }

  /** Removes everything about a user, for good. */
  async eraseUser(userId: string, options?: RequestOptions) {
    return this.send<Schemas["Erasure"]>("DELETE", `users/${step(userId)}`, {}, options);
  }
}
