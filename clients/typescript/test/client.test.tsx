import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createOpenAI } from "@ai-sdk/openai";
import { DefaultChatTransport, type UIMessage, generateText, isStepCount, jsonSchema, readUIMessageStream, tool, wrapLanguageModel } from "ai";
import { AuthError, ConflictError, Duly, NotFoundError, UnavailableError, ValidationError } from "duly-client";
import { type DulyMetadata, dulyMemory } from "duly-client/ai";
import { renderToString } from "react-dom/server";
import { Message } from "../examples/chat.js";
import { apiKey, serve, upstream } from "./servers.js";

const model = await upstream();
const { url, stop } = await serve(model.url);
after(stop);
Object.assign(process.env, { DULY_URL: url, DULY_API_KEY: apiKey, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "fake" });
const duly = new Duly({ url, apiKey });
const contents = async (user_id: string) => (await duly.memories.list({ user_id })).memories.map((memory) => memory.content);

test("a thumbs-down changes the next recall, and can be undone", async () => {
  const user_id = "a/b ü";
  await duly.remember({ user_id, content: "I live in Lisbon." });
  const receipt = await duly.recall({ user_id, query: "Where do I live?" });
  await duly.receipts.attach(receipt.id, { output: "In Lisbon." });
  const browser = new Duly({ url: `${url}/`, apiKey: (await duly.tokens.create({ user_id })).token });
  const outcome = await browser.feedback({ receipt_id: receipt.id, signal: "thumbs_down", correction: "I moved to Porto." });
  assert.deepEqual(await contents(user_id), ["I moved to Porto."]);
  await browser.undo(outcome.id);
  assert.deepEqual(await contents(user_id), ["I live in Lisbon."]);
  await assert.rejects(browser.undo(outcome.id), ConflictError);
  assert.equal((await duly.eraseUser(user_id)).memories, 2);
});

test("memories are added, edited, confirmed, forgotten and restored", async () => {
  const user_id = "ida";
  const run = await duly.memories.add([{ role: "user", parts: [{ type: "text", text: "My desk is on floor 2." }] }], { user_id });
  await duly.runs.wait(run.run_id);
  const [{ id }] = await duly.memories.search({ user_id, query: "desk" });
  assert.ok((await duly.memories.update(id, { pinned: true })).pinned);
  await duly.memories.delete(id);
  await assert.rejects(duly.memories.get(id, { user_id }), NotFoundError);
  await duly.memories.restore(id);
  assert.equal((await duly.memories.history(id)).length, 4);
  const asked = await duly.feedback({ user_id, signal: "thumbs_down", correction: "My desk is on floor 5 now." });
  await duly.confirm(asked.id, { retire: asked.conflicts.map((memory) => memory.id) });
  await assert.rejects(duly.memories.forget(undefined as never, { user_id }), ValidationError);
  assert.deepEqual(await contents(user_id), ["My desk is on floor 5 now."]);
  await duly.memories.forget("all", { user_id, hard: true });
  assert.deepEqual((await duly.memories.export({ user_id })).memories, []);
});

test("errors have types", async () => {
  await assert.rejects(new Duly({ url, apiKey: "wrong" }).recall({ query: "x" }), AuthError);
  await assert.rejects(duly.recall({ query: " " }), { name: "ValidationError", status: 422, detail: /blank/ });
  await assert.rejects(duly.eraseUser(".."), ValidationError);
  await assert.rejects(new Duly({ url, apiKey, retries: 0, fetch: async () => new Response("<html>") }).recall({ query: "x" }), UnavailableError);
});

test("a write whose answer is lost lands once", async () => {
  let tries = 0;
  const lossy: typeof fetch = async (...request) => {
    const response = await fetch(...request);
    if (++tries === 1) throw new TypeError("fetch failed");
    return response;
  };
  const outcome = await new Duly({ url, apiKey, fetch: lossy }).remember({ user_id: "noor", content: "I keep bees." });
  assert.deepEqual([tries, outcome.changes[0].action, outcome.changes[0].memory?.evidence], [2, "created", 1]);
});

test("the gateway example", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [fileURLToPath(new URL("../examples/gateway.js", import.meta.url))]);
  const [before, corrected] = stdout.split("\n");
  assert.match(before, /Lisbon/);
  assert.match(corrected, /Porto/);
  assert.doesNotMatch(corrected, /Lisbon/);
});

test("the chat route hands the receipt to the widget", async () => {
  const route = await import("../examples/route.js");
  const transport = new DefaultChatTransport({ api: `${url}/unused`, fetch: (address, init) => route.POST(new Request(address, init)) });
  async function say(text: string) {
    const messages: UIMessage[] = [{ id: "1", role: "user", parts: [{ type: "text", text }] }];
    const stream = await transport.sendMessages({ chatId: "1", trigger: "submit-message", messageId: undefined, abortSignal: undefined, messages });
    let last;
    for await (last of readUIMessageStream<UIMessage<DulyMetadata>>({ stream }));
    return last!;
  }
  await duly.runs.wait((await say("I am allergic to peanuts.")).metadata!.runId!);
  const answer = await say("Suggest a snack");
  const browser = new Duly({ url, apiKey: await (await route.GET()).json() });
  assert.match((await browser.receipts.get(answer.metadata!.receiptId!)).output!, /allergic to peanuts/);
  assert.ok(renderToString(<Message message={answer} />).includes(`<duly-feedback receipt-id="${answer.metadata!.receiptId}"`));
});

test("the middleware recalls and learns once over tool rounds, and a fault does not stop the answer", async () => {
  const calls: string[] = [];
  const counted = new Duly({ url, apiKey, fetch: (address, init) => (calls.push(String(address).split("/")[4]), fetch(address, init)) });
  const broken = new Duly({ url, apiKey: "wrong" });
  const faults: unknown[] = [];
  await duly.remember({ user_id: "kai", content: "I live in Oslo." });
  for (const client of [counted, broken]) {
    const { middleware } = dulyMemory(client, { user_id: "kai", onError: (error) => faults.push(error) });
    const { text } = await generateText({
      model: wrapLanguageModel({ model: createOpenAI({ baseURL: model.url }).chat("m"), middleware }),
      instructions: "Be kind.",
      prompt: "What time is it where I live?",
      tools: { clock: tool({ inputSchema: jsonSchema({ type: "object" }), execute: async () => "noon" }) },
      stopWhen: isStepCount(3),
    });
    assert.equal(/Be kind\..*Oslo/.test(JSON.parse(text)[0].content.replaceAll("\n", " ")), client === counted);
  }
  assert.deepEqual(calls, ["recall", "memories", "receipts"]);
  assert.equal(faults.length, 2);
});
