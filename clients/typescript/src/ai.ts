// Middleware for the Vercel AI SDK. It imports only types from it.
import type { LanguageModelMiddleware } from "ai";
import type { Duly, Receipt, Schemas } from "./index.js";

type Prompt = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"]["prompt"];
type Said = { role: string; content: string };

/** What the UI finds in an answer's `message.metadata`. */
export interface DulyMetadata {
  receiptId?: string;
  runId?: string;
}

export interface MemoryOptions extends Omit<Schemas["RecallBody"], "query" | "history" | "receipt_id"> {
  /** Hears of a fault in the memory. The answer goes ahead without it. By default the fault is logged. */
  onError?: (error: unknown) => void;
}

const EARLIER_TURNS = 20;

/** Memory for one turn of a chat. Make a new one for each request. */
export function dulyMemory(duly: Duly, { onError = console.warn, ...recall }: MemoryOptions) {
  const metadata: DulyMetadata = {};
  let recalled: Promise<Receipt | void> | undefined;
  let unlearned: object[] | undefined;

  function begin(prompt: Prompt) {
    const chat = prompt.filter((message) => message.role !== "system").map(said);
    const end = chat.findLastIndex((message) => message.role === "user") + 1;
    const start = chat.slice(0, end).findLastIndex((message) => message.role !== "user") + 1;
    const earlier = chat.slice(0, start).filter((message) => message.content).slice(-EARLIER_TURNS);
    const fresh = chat.slice(start, end);
    const query = fresh.map((message) => message.content).join("\n").trim();
    // A prompt that ends in a tool's result carries on a turn that has already been learned.
    if (recall.user_id && query && end === chat.length) unlearned = [...earlier.map((m) => ({ ...m, context: true })), ...fresh];
    return duly.recall({ ...recall, query: query.slice(-20_000) || "(no text)", history: earlier.slice(-2) }).catch(onError);
  }

  async function finish(output: string) {
    const { user_id, group, properties } = recall;
    const turn = unlearned;
    unlearned = undefined;
    await Promise.all([
      metadata.receiptId && output && duly.receipts.attach(metadata.receiptId, { output }).catch(onError),
      turn && duly.memories.add([...turn, { role: "assistant", content: output }], { user_id, group, properties }).then((run) => (metadata.runId = run.run_id), onError),
    ]);
  }

  const middleware: LanguageModelMiddleware = {
    async transformParams({ params }) {
      const receipt = await (recalled ??= begin(params.prompt));
      metadata.receiptId = receipt?.id;
      return receipt?.context ? { ...params, prompt: withContext(params.prompt, receipt.context) } : params;
    },

    async wrapGenerate({ doGenerate }) {
      const result = await doGenerate();
      await finish(result.content.map((part) => (part.type === "text" ? part.text : "")).join(""));
      return result;
    },

    async wrapStream({ doStream }) {
      const result = await doStream();
      let output = "";
      const stream: typeof result.stream = result.stream.pipeThrough(
        new TransformStream({
          async transform(part, controller) {
            if (part.type === "text-delta") output += part.delta;
            if (part.type === "finish") await finish(output);
            controller.enqueue(part);
          },
        }),
      );
      return { ...result, stream };
    },
  };

  /** For `toUIMessageStream`. */
  function messageMetadata({ part }: { part: { type: string } }): DulyMetadata | undefined {
    return part.type === "start-step" || part.type === "finish" ? { ...metadata } : undefined;
  }

  return { middleware, messageMetadata, metadata };
}

function said({ role, content }: Prompt[number]): Said {
  const texts = typeof content === "string" ? [content] : content.flatMap((part) => (part.type === "text" ? [part.text] : []));
  return { role, content: texts.join("\n") };
}

/** Some models refuse a second system message. */
function withContext(prompt: Prompt, context: string): Prompt {
  const [first, ...rest] = prompt;
  if (first?.role === "system") return [{ ...first, content: `${first.content}\n\n${context}` }, ...rest];
  return [{ role: "system", content: context }, ...prompt];
}
