import { DulyError, UnavailableError, errorOf } from "./errors.js";

export interface ClientOptions {
  /** The server's address, without `/v1`. */
  url: string;
  /** An API key or a user token. */
  apiKey: string;
  /** Milliseconds to wait for one try. 30,000 by default. */
  timeout?: number;
  /** How often to try again when the server cannot be reached. 2 by default. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface RequestOptions {
  /** Makes a repeat of this write harmless for 24 hours. Without it, only the client's own retries are. */
  idempotencyKey?: string;
  signal?: AbortSignal;
}

export type Send = <T>(method: string, path: string, data?: object, options?: RequestOptions) => Promise<T>;

export const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** Every write carries an idempotency key, which is what makes it safe to retry. */
export function transport({ url, apiKey, timeout = 30_000, retries = 2, fetch: given }: ClientOptions): Send {
  const base = new URL(`${url.replace(/\/+$/, "")}/v1/`);

  async function once(address: URL, init: RequestInit, signal?: AbortSignal) {
    const limit = AbortSignal.timeout(timeout);
    try {
      const response = await (given ?? fetch)(address, { ...init, signal: signal ? AbortSignal.any([signal, limit]) : limit });
      const body = await response.text();
      if (!response.ok) throw errorOf(response, body);
      return body ? JSON.parse(body) : undefined;
    } catch (cause) {
      if (cause instanceof DulyError || signal?.aborted) throw cause;
      throw new UnavailableError(`${base.host} did not answer as a Duly server does.`, 503, { cause });
    }
  }

  return async (method, path, data = {}, { idempotencyKey, signal } = {}) => {
    const address = new URL(path, base);
    const headers: Record<string, string> = { Authorization: `Bearer ${apiKey}` };
    if (method !== "GET") headers["Idempotency-Key"] = idempotencyKey ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    let body: string | undefined;
    if (method === "GET" || method === "DELETE") {
      for (const [name, value] of Object.entries(data)) if (value != null) address.searchParams.set(name, String(value));
    } else {
      headers["Content-Type"] = "application/json";
      body = JSON.stringify(data);
    }
    for (let tries = 0; ; tries++) {
      try {
        return await once(address, { method, headers, body }, signal);
      } catch (error) {
        if (!(error instanceof UnavailableError) || tries >= retries) throw error;
        await sleep(100 * 5 ** Math.min(tries, 3));
      }
    }
  };
}
