import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export const apiKey = "test-admin-key";

/** A model that says its prompt back. With tools, it first calls one. */
export async function upstream() {
  const asked: any[] = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    const head = { id: `chatcmpl-${asked.push(body)}`, created: 1, model: body.model };
    const calls = body.tools && body.messages.at(-1).role !== "tool";
    const call = { index: 0, id: "call_1", type: "function", function: { name: "clock", arguments: "{}" } };
    const message = calls ? { role: "assistant", tool_calls: [call] } : { role: "assistant", content: JSON.stringify(body.messages) };
    const finish_reason = calls ? "tool_calls" : "stop";
    response.setHeader("Content-Type", body.stream ? "text/event-stream" : "application/json");
    if (!body.stream) return response.end(JSON.stringify({ ...head, choices: [{ index: 0, message, finish_reason }] }));
    for (const choice of [{ delta: message }, { delta: {}, finish_reason }]) {
      response.write(`data: ${JSON.stringify({ ...head, choices: [{ index: 0, ...choice }] })}\n\n`);
    }
    response.end("data: [DONE]\n\n");
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  server.unref();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, asked };
}

/** A real server. DULY_TEST_PYTHON names a Python that has Duly. */
export async function serve(gateway: string) {
  const folder = mkdtempSync(`${tmpdir()}/duly-`);
  const child = spawn(process.env.DULY_TEST_PYTHON ?? "python3", ["-m", "duly", "serve", "--port", "0", "--store", `${folder}/memory.db`], {
    env: { ...process.env, DULY_API_KEY: apiKey, DULY_GATEWAY_URL: gateway },
    stdio: ["ignore", "pipe", "inherit"],
  });
  child.on("exit", () => rmSync(folder, { recursive: true }));
  for await (const line of createInterface(child.stdout)) {
    child.stdout.resume();
    return { url: line.match(/http\S+/)![0], stop: () => child.kill() };
  }
  throw new Error("The server did not start.");
}
