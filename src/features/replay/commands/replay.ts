import { writeFileSync } from "node:fs";
import { connect } from "../../../app/cli/client.ts";
import { wrongUse } from "../../../app/cli/failure.ts";
import { show } from "../../../app/cli/output.ts";
import { activePolicy, type CandidateFlags, candidateText } from "../../../app/cli/policy/versions.ts";
import { policyKeys, problemsFailure } from "../../../app/cli/policy-file.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { diffPolicies } from "../../../kernel/model/policy/diff.ts";
import { loadPolicy } from "../../../kernel/model/policy/load.ts";
import { errorMessage, visible } from "../../../kernel/model/text.ts";
import type { CallPatterns } from "../find-patterns.ts";
import { draftFromSuggestions } from "../model/draft.ts";
import {
  describeReplayed,
  type Example,
  headline,
  type ReplayReport,
  ReplayTally,
  remarks,
} from "../model/report.ts";
import { suggestionsFrom } from "../model/suggestions.ts";

export interface ReplayFlags extends CandidateFlags {
  since?: string;
  failOnChange?: boolean;
}

export interface SuggestFlags {
  since?: string;
  min: number;
  out?: string;
}

function exampleLine({ requested_at, agent, operation, target, amount, money, receipt_id }: Example): string {
  const words = [
    requested_at,
    agent,
    operation,
    target,
    amount !== "0" && `amount ${money ?? amount ?? "not given"}`,
  ];
  return `    ${visible([...words, receipt_id].filter(Boolean).join("  "))}`;
}

function reportText(report: ReplayReport): string {
  const changes = report.changes.map(({ from, to, count, examples }) =>
    [
      `${counted(count, "call")}: ${describeReplayed(from)} -> ${describeReplayed(to)}`,
      `  ${visible(examples[0]?.reason ?? "")}`,
      ...examples.map(exampleLine),
    ].join("\n"),
  );
  return [...changes, [headline(report), ...remarks(report)].join("\n")].join("\n\n");
}

export async function replayPolicy(file: string | undefined, flags: ReplayFlags): Promise<void> {
  const policy = await candidateText(file, flags);
  const client = connect();
  const tally = new ReplayTally();
  let cursor: string | undefined;
  do {
    const page = await client.post<ReplayReport & { next: string | null }>("/policy/replay", {
      policy,
      since: flags.since,
      cursor,
    });
    tally.addReport(page);
    cursor = page.next ?? undefined;
  } while (cursor);
  const { report } = tally;
  show(report, () => reportText(report));
  if (flags.failOnChange && report.changed > 0) process.exitCode = 1;
}

function writeNew(path: string, text: string): void {
  try {
    writeFileSync(path, text, { flag: "wx" });
  } catch (error) {
    throw wrongUse(`Cannot write ${path}, which must be a new file: ${errorMessage(error)}`);
  }
}

export async function suggestRules({ since, min, out }: SuggestFlags): Promise<void> {
  const client = connect();
  const { text } = await activePolicy(client);
  const policy = loadPolicy(text, policyKeys);
  if (Array.isArray(policy)) throw problemsFailure("The active policy", policy);
  const { calls, complete, habits } = await client.get<CallPatterns>("/policy/habits", { since });
  const suggestions = suggestionsFrom(policy, habits, min);
  const scope = `${complete ? "" : "the latest "}${counted(calls, "call")}`;
  if (suggestions.length === 0) {
    show({ calls, complete, suggestions, draft: null }, () => `Nothing to suggest from ${scope}.`);
    return;
  }
  const draft = draftFromSuggestions(text, policy, suggestions);
  const loaded = loadPolicy(draft, policyKeys);
  if (Array.isArray(loaded)) throw problemsFailure("The draft", loaded);
  if (out) writeNew(out, draft);
  const next = out
    ? `The draft is in ${out}. Read it, then: countersign policy replay ${out}`
    : "Add --out FILE to save the draft.";
  show({ calls, complete, suggestions, draft }, () =>
    [
      ...diffPolicies(text, draft, policyKeys).lines,
      "",
      `${counted(suggestions.length, "suggestion")} from ${scope}. Nothing has been changed. ${next}`,
    ].join("\n"),
  );
}
