// A chat route for the AI SDK, such as app/api/chat/route.ts in Next.js.
import { createOpenAI } from "@ai-sdk/openai";
import { type UIMessage, convertToModelMessages, createUIMessageStreamResponse, streamText, toUIMessageStream, wrapLanguageModel } from "ai";
import { Duly } from "duly-client";
import { dulyMemory } from "duly-client/ai";

const openai = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL });
const duly = new Duly({ url: process.env.DULY_URL!, apiKey: process.env.DULY_API_KEY! });
const user_id = "theo"; // Take this from your own session, never from the request.

export async function POST(request: Request) {
  const { messages }: { messages: UIMessage[] } = await request.json();
  const { middleware, messageMetadata } = dulyMemory(duly, { user_id });
  const result = streamText({
    model: wrapLanguageModel({ model: openai.chat("gpt-5-mini"), middleware }),
    messages: await convertToModelMessages(messages),
  });
  return createUIMessageStreamResponse({ stream: toUIMessageStream({ stream: result.stream, messageMetadata }) });
}

/** A token for the widget. */
export async function GET() {
  return Response.json((await duly.tokens.create({ user_id })).token, { headers: { "Cache-Control": "no-store" } });
}
