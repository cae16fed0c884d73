// The page for route.ts. Its layout loads Duly's /widget.js in a script tag.
"use client";
import { useChat } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import type { DulyMetadata } from "duly-client/ai";
import "duly-client/jsx";
import { useEffect } from "react";

export function Message({ message }: { message: UIMessage<DulyMetadata> }) {
  const { receiptId, runId } = message.metadata ?? {};
  return (
    <article>
      <p dir="auto">{message.parts.map((part) => (part.type === "text" ? part.text : ""))}</p>
      {runId && <duly-changes run-id={runId} />}
      {receiptId && <duly-feedback receipt-id={receiptId} />}
    </article>
  );
}

export default function Chat() {
  const { messages, sendMessage } = useChat<UIMessage<DulyMetadata>>();
  useEffect(() => window.Duly.configure({ getToken: () => fetch("/api/chat").then((response) => response.json()) }), []);
  return (
    <main>
      {messages.map((message) => (
        <Message key={message.id} message={message} />
      ))}
      <form action={(form) => sendMessage({ text: String(form.get("text")) })}>
        <input name="text" aria-label="Message" required />
      </form>
    </main>
  );
}
