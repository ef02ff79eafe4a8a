import type { ConsolePart } from "../../feature.ts";
import { changePage, overviewPage, versionPage } from "./pages.tsx";
import { trialRoutes } from "./trial.tsx";

const styles = `
.field textarea.draft { font: 0.8125rem/1.55 var(--mono); }
.diff > span { display: block; padding-left: 1ch; text-indent: -1ch; }
.diff .added { background: var(--good-soft); }
.diff .removed { background: var(--bad-soft); }
.diff .hunk { color: var(--muted); }
`;

export const policyConsole: ConsolePart = {
  routes: [overviewPage, versionPage, changePage, ...trialRoutes],
  styles,
};
