import type { ActionRecord } from "../api/action-record.ts";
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

/** All that a person needs to decide, with nothing cut. */
export function actionText(record: ActionRecord): string {
  const { action, request, risk, denial } = record;
  const { base, role, amount, target } = risk.parts;
  const said = (comment: string | null): string => (comment ? `: ${comment}` : "");
  return details({
    Action: `${record.id} (${record.status})`,
    "Asked by": record.agent,
    Operation: record.operation,
    Summary: record.summary,
    Target: record.target,
    Amount: record.amount === "0" ? null : (record.amount ?? "not given, so unlimited"),
    Executions:
      action && action.execution_count > 1 ? `up to ${action.execution_count}, ${record.uses} used` : null,
    Request:
      request &&
      `${request.method} ${request.upstream} ${request.path}${request.query && "?"}${request.query}`,
    Headers: Object.entries(request?.headers ?? {}).map(([name, value]) => `${name}: ${value}`),
    Parameters: parameterLines(record),
    Risk: `${risk.score} ${risk.level} (base ${base}, role ${role}, amount ${amount}, target ${target})`,
    Why: record.reasons,
    "Agent says": record.reason && `${record.reason} (unchecked)`,
    "Repeat of": record.repeat_of,
    "Waiting for": record.waiting_for.map(
      ({ role, passkey }) => `a person with the role ${role}${passkey ? ", using a passkey" : ""}`,
    ),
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
