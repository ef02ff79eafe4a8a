import { href } from "../../../app/console/paths.ts";
import type { ConsolePart } from "../../../app/feature.ts";
import { chartStyles } from "./chart.tsx";
import { findingForm } from "./finding.tsx";
import { activityPage, listStyles, unknownPage } from "./lists.tsx";
import { receiptPage } from "./receipt.tsx";
import { recentRuns } from "./recent-runs.tsx";
import { searchFormStyles } from "./search-form.tsx";

export const activityConsole: ConsolePart = {
  routes: [activityPage, unknownPage, receiptPage, findingForm],
  styles: chartStyles + searchFormStyles + listStyles,
  panels: {
    action: recentRuns,
    principalTools: (_context, { id }) => (
      <a class="button small" href={href("/activity", { agent: id })}>
        Activity
      </a>
    ),
  },
};
