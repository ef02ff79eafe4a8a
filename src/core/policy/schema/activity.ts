import { DAY } from "../../time.ts";
import { duration } from "./common.ts";

/** Top-level keys of the policy. */
export const activityKeys = {
  searchable_for: duration(3660 * DAY).default(366 * DAY),
};
