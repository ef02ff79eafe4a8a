import { type CallOutcome, outcomeSentence, runningOutcome } from "../../kernel/model/outcome.ts";
import type { ActionRecord } from "../api/action-record.ts";
import type { CliFeature } from "./features.ts";
import { details, jsonText } from "./output.ts";

function parameterLines({ action, request }: ActionRecord): string[] {
  if (!action) return ["(no longer kept)"];
  const { path, query, body } = action.parameters;
  const given = Object.entries({
    path,
    query,
    body: body ?? request?.body,
    body_base64: request?.body_base64,
  });
  const shown = given.filter(([, value]) => value !== undefined && JSON.stringify(value) !== "{}");
  return shown.length > 0 ? jsonText(Object.fromEntries(shown)).split("\n") : [];
}

function originLines({ origin }: ActionRecord): string[] {
  if (!origin) return [];
  return [
    origin.goal === null ? [] : `${origin.goal} (unchecked)`,
    origin.answers.map(({ question, answer }) => `${question} ${answer} (unchecked)`),
    `The operation was chosen by the ${origin.operation_chosen_by}.`,
    origin.model_fields.length > 0 ? `A model filled in: ${origin.model_fields.join(", ")}.` : [],
  ].flat();
}

/** Null for an operation that has no amount. */
export function amountText({ amount, money, erased }: ActionRecord, ifAbsent: string): string | null {
  return money ?? (amount === "0" ? null : (amount ?? (erased ? "erased" : ifAbsent)));
}

export function factLines(facts: ActionRecord["facts"] = []): string[] {
  return facts.flatMap(({ name, operation, read_at, value }) => [
    `${name}, checked by the gateway: read from ${operation} at ${read_at}`,
    ...jsonText(value)
      .split("\n")
      .map((line) => `  ${line}`),
  ]);
}

/** Of its latest attempt. A record has none while that is running. */
export function latestOutcome({ outcome, uses, receipt_ids }: ActionRecord): CallOutcome | null {
  const latest = receipt_ids.at(-1);
  return outcome ?? (uses > 0 && latest ? runningOutcome(latest) : null);
}

export function isDueToRun({ run, status }: ActionRecord): boolean {
  return Boolean(run) && (status === "pending" || status === "approved");
}

export function waitingLines({ waiting_for }: ActionRecord): string[] {
  return waiting_for.map(
    ({ role, passkey, owner_only }) =>
      `${owner_only ? "the agent's owner" : `a person with the role ${role}`}${passkey ? ", using a passkey" : ""}`,
  );
}

/** All that a person needs to decide, with nothing cut. */
export function actionText(record: ActionRecord, features: CliFeature[]): string {
  const { action, request, risk, denial } = record;
  const { base, role, amount, target } = risk.parts;
  const said = (comment: string | null): string => (comment ? `: ${comment}` : "");
  const outcome = latestOutcome(record);
  return details({
    Action: `${record.id} (${record.status})`,
    Outcome: outcome && outcomeSentence(outcome),
    Runs: isDueToRun(record) ? "by itself once it is approved, without the agent asking again" : null,
    "Asked by": record.agent,
    Session: record.session,
    Operation: record.operation,
    Summary: record.summary,
    Target: record.target,
    Amount: amountText(record, "not given, so unlimited"),
    Executions:
      action && action.execution_count > 1 ? `up to ${action.execution_count}, ${record.uses} used` : null,
    Request:
      request &&
      `${request.method} ${request.upstream} ${request.path}${request.query && "?"}${request.query}`,
    Headers: Object.entries(request?.headers ?? {}).map(([name, value]) => `${name}: ${value}`),
    Parameters: parameterLines(record),
    Facts: factLines(record.facts),
    Risk: `${risk.score} ${risk.level} (base ${base}, role ${role}, amount ${amount}, target ${target})`,
    Why: record.reasons,
    "Agent says": record.reason && `${record.reason} (unchecked)`,
    Goal: originLines(record),
    Reviewers:
      record.reviewers_required > 0 ? `${record.reviewers_required} independent must support it` : null,
    ...Object.fromEntries(
      features.flatMap((feature) => Object.entries(feature.actionDetails?.(record) ?? {})),
    ),
    "Repeat of": record.repeat_of,
    "Waiting for": waitingLines(record),
    "Approved by": record.approvals.map(({ approver, comment }) => approver + said(comment)),
    "Denied by": denial && denial.by + said(denial.comment),
    Void: record.void_cause && `because ${record.void_cause}`,
    Window: action && `${action.not_before} to ${action.expires_at}`,
    Ends: ["pending", "approved"].includes(record.status) ? record.ends_at : null,
    Receipts: record.receipt_ids,
    Hash: record.action_hash,
    Token: record.token,
  });
}
