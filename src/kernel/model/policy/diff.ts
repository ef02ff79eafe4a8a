import { structuredPatch } from "diff";
import { canonicalJson } from "../json/canonical.ts";
import { isJsonObject } from "../json/value.ts";
import type { PolicyKeys } from "./keys.ts";
import { loadPolicy } from "./load.ts";
import type { Policy } from "./policy.ts";
import { BINDING_URL } from "./presets/index.ts";
import { budgetNotes } from "./renames.ts";
import type { Problem } from "./yaml-file.ts";

/** Comparing lines costs their number times the edits. Past this many edits, the whole file is shown replaced. */
const MAX_EDITS = 2000;

/** Keys that say where secrets go, or who is trusted, at whatever depth they stand. */
const WATCHED = new Set([
  "gateway",
  "admin_quorum",
  "console",
  "url",
  "credential",
  "agent_credentials",
  "secret",
  "hosts",
  "host",
  "adapter",
  "binding",
  "from",
  "assertion",
  "mode",
  "sessions",
  "visibility",
  "sign_in",
  "workloads",
  "credentials",
]);
/** Maps whose keys are the author's own names, and which hold nothing that is watched. */
const UNWATCHED = new Set(["rules", "budgets", "risk", "fields", "pins", "conditions", "remember", "facts"]);
/** The usual value says nothing about an upstream that was added or removed. */
const USUAL = new Set([
  "adapter http",
  "assertion true",
  "mode enforce",
  "agent_credentials {}",
  "hosts {}",
  `url ${BINDING_URL}`,
]);

export interface Alert {
  /** Such as `upstreams.pay.url`. */
  key: string;
  before: string | null;
  after: string | null;
}

export interface PolicyDiff {
  /** Taken from the loaded policies, so that an anchor or a preset cannot hide one. */
  alerts: Alert[];
  /** What the change does to the spending that budgets have counted. */
  notes: string[];
  /** A unified diff: each line starts with `@@`, `+`, `-` or a space. */
  lines: string[];
}

function* watchedValues(value: unknown, path: string[]): Generator<[string, string]> {
  if (!isJsonObject(value) && !Array.isArray(value)) return;
  const holdsNames = ["upstreams", "operations"].includes(path.at(-1) ?? "") && path.length !== 2;
  for (const [key, member] of Object.entries(value)) {
    if (member === undefined || (!holdsNames && UNWATCHED.has(key))) continue;
    if (holdsNames || !WATCHED.has(key)) yield* watchedValues(member, [...path, key]);
    else yield [[...path, key].join("."), typeof member === "string" ? member : canonicalJson(member)];
  }
}

function watched(policy: Policy | Problem[]): Map<string, string> {
  if (Array.isArray(policy)) return new Map();
  const { issuers, ...settings } = policy.settings;
  return new Map([
    ...watchedValues(settings, []),
    ...issuers.map(({ iss, ...trust }): [string, string] => [`issuers[${iss}]`, canonicalJson(trust)]),
  ]);
}

function alertsBetween(before: Map<string, string>, after: Map<string, string>): Alert[] {
  const isUsual = ({ key, before, after }: Alert): boolean =>
    (before === null || after === null) && USUAL.has(`${key.split(".").at(-1)} ${before ?? after}`);
  return [...new Set([...after.keys(), ...before.keys()])]
    .map((key) => ({ key, before: before.get(key) ?? null, after: after.get(key) ?? null }))
    .filter((alert) => alert.before !== alert.after && !isUsual(alert));
}

function linesOf(text: string): string[] {
  return text
    .replace(/^\uFEFF/, "")
    .trimEnd()
    .split(/\r?\n/);
}

function changedLines(before: string[], after: string[]): string[] {
  const [old, fresh] = [`${before.join("\n")}\n`, `${after.join("\n")}\n`];
  const patch = structuredPatch("", "", old, fresh, "", "", { context: 3, maxEditLength: MAX_EDITS });
  if (!patch) {
    const header = `@@ -1,${before.length} +1,${after.length} @@`;
    return [header, ...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];
  }
  return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
}

export function diffPolicies(before: string, after: string, features: PolicyKeys[]): PolicyDiff {
  const [old, now] = [loadPolicy(before, features), loadPolicy(after, features)];
  return {
    alerts: alertsBetween(watched(old), watched(now)),
    notes: Array.isArray(old) || Array.isArray(now) ? [] : budgetNotes(old, now),
    lines: changedLines(linesOf(before), linesOf(after)),
  };
}
