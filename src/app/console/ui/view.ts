import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { CallerContext } from "../../../kernel/context.ts";
import type { Access } from "../../../kernel/model/principal.ts";

export type Markup = JSX.Element;

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

/** A link in the sidebar, shown to those who may open it. */
export interface NavEntry {
  /** What a `View` names to mark this link. */
  section: string;
  label: string;
  /** The strokes of an SVG path, on a grid of 20 by 20. */
  icon: string;
  /** Lower numbers come first. */
  order: number;
  /** Whether the console opens on this page for a person, and not on the inbox. */
  isHomeOf?(context: CallerContext): boolean;
  /** For a page that has nothing for some of those who may open it. */
  isShownTo?(context: CallerContext): boolean;
  query?: Record<string, string>;
  path: string;
  access: Access;
}

/** What a page puts inside the layout. */
export interface View {
  /** The heading and the tab's title. It may be a user's text. */
  title: string;
  /** The entry of the navigation to mark. */
  section?: string;
  /** A line under the heading. */
  lead?: Child;
  /** Buttons or links beside the heading. */
  tools?: Child;
  body: Child;
  status?: number;
  /** For a page that answers a post: where a reload goes, in place of posting again. */
  address?: string;
}
