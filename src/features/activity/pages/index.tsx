import { href } from "../../../app/console/paths.ts";
import type { ConsolePart } from "../../../app/feature.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { lastUses } from "../search-index/index-reads.ts";
import { chartStyles } from "./chart.tsx";
import { proofDownload } from "./evidence.tsx";
import { findingForm } from "./finding.tsx";
import { killLinks } from "./kill-links.tsx";
import { activityPage, listStyles, unknownPage } from "./lists.tsx";
import { overviewStyles, securityOverview } from "./overview.tsx";
import { receiptPage } from "./receipt.tsx";
import { INDEX_WITHIN, recentRuns } from "./recent-runs.tsx";
import { searchFormStyles } from "./search-form.tsx";

export const activityConsole: ConsolePart = {
  routes: [securityOverview, activityPage, unknownPage, receiptPage, proofDownload, findingForm],
  keyUses: ({ env, clock }, keyIds) =>
    within(clock, INDEX_WITHIN, lastUses(env.DB, keyIds)).then(
      (uses) => uses ?? null,
      () => null,
    ),
  styles: chartStyles + searchFormStyles + listStyles + overviewStyles,
  panels: {
    action: recentRuns,
    kill: killLinks,
    principalTools: (_context, { id }) => (
      <a class="button small" href={href("/activity", { agent: id })}>
        Activity
      </a>
    ),
  },
};
