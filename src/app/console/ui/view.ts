import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";

export type Markup = JSX.Element;

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export type Section =
  "inbox" | "standing" | "activity" | "work" | "agents" | "people" | "keys" | "policy" | "changes";

/** What a page puts inside the layout. */
export interface View {
  /** The heading and the tab's title. It may be a user's text. */
  title: string;
  /** The entry of the navigation to mark. */
  section?: Section;
  /** A line under the heading. */
  lead?: Child;
  /** Buttons or links beside the heading. */
  tools?: Child;
  body: Child;
  status?: number;
}
