import type { CelInput } from "@bufbuild/cel";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { EMPTY_RECORD } from "../../agent-record.ts";
import type { JsonObject } from "../../json/value.ts";
import { toCel } from "./values.ts";

/**
 * `agent.record`, whole for every agent. Its times are timestamps, and 1970 stands for never,
 * so `now - agent.record.last_failed_at` needs no guard.
 */
export function recordBinding(record: JsonObject | undefined): CelInput {
  const members = Object.entries({ ...EMPTY_RECORD, ...record }).map(([name, value]): [string, CelInput] => [
    name,
    name.endsWith("_at") ? timestampFromMs(value === null ? 0 : Date.parse(String(value))) : toCel(value),
  ]);
  return new Map(members);
}
