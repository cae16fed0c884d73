// The OpenAI SDK through Duly's gateway. It needs DULY_URL and DULY_API_KEY, and takes the model from MODEL.
import { Duly } from "duly-client";
import OpenAI from "openai";

const { DULY_URL: url = "http://127.0.0.1:8000", DULY_API_KEY: apiKey = "", MODEL: model = "gpt-5-mini" } = process.env;
const openai = new OpenAI({ baseURL: `${url}/openai/v1`, apiKey });
const duly = new Duly({ url, apiKey });
const user = "mira";
const asking = (content: string) => ({ model, user, messages: [{ role: "user" as const, content }] });

await openai.chat.completions.create(asking("I live in Lisbon."));
// Duly learns in the background. A person would take longer than this to type.
while (!(await duly.memories.list({ user_id: user })).total) await new Promise((resolve) => setTimeout(resolve, 100));

const answer = await openai.chat.completions.create(asking("Which city do I live in?"));
console.log(answer.choices[0].message.content);

await duly.feedback({ receipt_id: answer.id, signal: "thumbs_down", correction: "I moved to Porto." });

for await (const chunk of await openai.chat.completions.create({ ...asking("Which city do I live in?"), stream: true })) {
  process.stdout.write(chunk.choices[0]?.delta.content ?? "");
}
