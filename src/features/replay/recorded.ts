import { describeRequest, findUpstream } from "../../kernel/describe.ts";
import type {
  Action,
  ActionParameters,
  Description,
  UpstreamRequest,
} from "../../kernel/model/action/action.ts";
import { encodeForm } from "../../kernel/model/action/encode-form.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import { isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import type { CallNotes } from "../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import type { Occasion } from "../../kernel/model/policy/judge.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { dialectOf } from "../../kernel/protocols/http/dialect.ts";
import { isPush } from "../../kernel/protocols/http/git.ts";
import { isMcp, operationRequest } from "../../kernel/protocols/mcp/request.ts";
import type { Unjudged } from "./model/report.ts";
import { pushCommands } from "./push-commands.ts";
import type { ScannedRow } from "./scan.ts";

const FORM = "application/x-www-form-urlencoded";

/** A call as the ledger kept it. Its body is the gateway's reading of it, since the bytes are not kept. */
export interface RecordedCall extends Pick<CallNotes, "knowledge" | "subjects">, Pick<Receipt, "session"> {
  request: NonNullable<CallNotes["request"]>;
  action: Action;
  isUnreadable: boolean;
  occasion: Occasion;
}

/** Whether a receipt is the one that stands for its call: an action's repeats, votes and runs have their own, as has a stored reply. */
export function isFirstOfCall(receipt: Receipt): boolean {
  if (receipt.supersedes || receipt.details?.replayed) return false;
  if (receipt.policy_decision === null && receipt.operation?.startsWith("gate.")) return false;
  return receipt.action_id === null || receipt.details?.opened === true;
}

export function recordedCall({ receipt, ...row }: ScannedRow): RecordedCall | Unjudged {
  if (receipt.policy_decision === null) return "never_read";
  const { request, agent, unreadable, knowledge, subjects }: CallNotes = JSON.parse(row.notes ?? "{}");
  if (!request || !agent || row.action === null) return "not_kept";
  const action = parseOwnJson<Action>(row.action);
  const occasion = { agent, count: action.execution_count, now: Date.parse(receipt.requested_at) };
  return {
    request,
    action,
    isUnreadable: unreadable !== undefined,
    occasion,
    knowledge,
    subjects,
    session: receipt.session,
  };
}

export function wasForm({ request }: RecordedCall): boolean {
  return request.bound["content-type"]?.toLowerCase().startsWith(FORM) ?? false;
}

/** The email adapter adds `recipients` to what was sent, and refuses a message that brings its own. */
function sentBody({ settings }: Upstream, { body }: ActionParameters): Json {
  if (settings.protocol !== "http" || settings.adapter !== "email" || !isJsonObject(body)) return body;
  const { recipients: _derived, ...sent } = body;
  return sent;
}

/** A body that reads as the recorded one did. A form is written as a form again, which undoes its fields' types. */
function bodyOf(upstream: Upstream, call: RecordedCall): { type: string; text: string } {
  const body = sentBody(upstream, call.action.parameters);
  if (call.isUnreadable) return { type: "application/octet-stream", text: "?" };
  const push = dialectOf(upstream) === "git" && isPush(call.request) && pushCommands(body);
  if (push) return { type: "application/x-git-receive-pack-request", text: push };
  if (wasForm(call) && isJsonObject(body)) return { type: FORM, text: encodeForm(body) };
  const text = JSON.stringify(body);
  return { type: "application/json", text: text === "{}" ? "" : text };
}

function rebuiltRequest(upstream: Upstream, call: RecordedCall): UpstreamRequest {
  const { operation, parameters } = call.action;
  if (isMcp(upstream))
    return operationRequest(upstream, operation.slice(upstream.name.length + 1), parameters);
  const { type, text } = bodyOf(upstream, call);
  const { "content-encoding": _encoding, ...bound } = call.request.bound;
  const body = new TextEncoder().encode(text);
  return { ...call.request, bound: { ...bound, "content-type": type }, passed: {}, body };
}

/** Reads the call again with the gateway's own readers. The rules see the headers that were really sent. */
export async function describeRecorded(policy: Policy, call: RecordedCall): Promise<Description | Refusal> {
  const upstream = findUpstream(policy, call.request.upstream);
  if (isRefusal(upstream)) return upstream;
  const description = await describeRequest(policy, rebuiltRequest(upstream, call));
  if (isRefusal(description)) return description;
  for (const { facts } of description.subjects) facts.headers = call.request.bound;
  return description;
}
