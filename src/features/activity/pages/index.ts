import type { ConsolePart } from "../../../app/console/route.ts";
import { chartStyles } from "./chart.tsx";
import { findingForm } from "./finding.tsx";
import { activityPage, listStyles, unknownPage } from "./lists.tsx";
import { receiptPage } from "./receipt.tsx";
import { searchFormStyles } from "./search-form.tsx";

export const activityConsole: ConsolePart = {
  routes: [activityPage, unknownPage, receiptPage, findingForm],
  styles: chartStyles + searchFormStyles + listStyles,
};
