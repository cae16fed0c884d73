// Types for the widget's elements in React. Import this module once.
import type { DetailedHTMLProps, HTMLAttributes } from "react";

export interface DulyElement extends HTMLElement {
  getToken?: () => string | Promise<string>;
  labels?: Record<string, string>;
  reload(): Promise<void>;
}

type Props<Own> = DetailedHTMLProps<HTMLAttributes<DulyElement>, DulyElement> & { token?: string; server?: string } & Own;

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "duly-feedback": Props<{ "receipt-id": string; mode?: "stars" }>;
      "duly-sources": Props<{ "receipt-id": string; open?: boolean }>;
      "duly-changes": Props<{ "run-id": string }>;
      "duly-memories": Props<{ group?: string }>;
    }
  }
}

declare global {
  interface Window {
    Duly: { configure(options: Pick<DulyElement, "getToken" | "labels"> & { server?: string }): void };
  }
}
