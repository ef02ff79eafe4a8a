import type { Feature } from "../../kernel/feature.ts";
import { replayEndpoints } from "./routes.ts";

/** Judges recorded calls under another policy, and suggests rules. */
export const replayFeature: Feature = {
  routes: replayEndpoints,
  console: async () => (await import("./pages/cards.tsx")).replayConsole,
};
