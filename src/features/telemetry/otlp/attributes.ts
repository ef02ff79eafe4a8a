import type { LedgerRecord } from "../../../kernel/ledger/follower.ts";
import { READ_METHODS } from "../../../kernel/model/mcp.ts";
import type { Upstream } from "../../../kernel/model/policy/upstream.ts";
import { isGatewaysOwn, outcomeLabel } from "../call.ts";

/** Each is named here, so that nothing of a request's path, query, headers or body can come along. */
export type Attributes = Record<string, string | number | string[] | null | undefined>;

const HTTP_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/** Of a receipt's `details`, those that hold no one's own words. */
const DETAILS = ["observed", "replayed", "scope", "mode", "kill_id", "version", "principal", "found"];

export function receiptAttributes({ receipt }: LedgerRecord): Attributes {
  const details = DETAILS.flatMap((name) => {
    const value = receipt.details?.[name];
    return typeof value === "string" || Number.isInteger(value) ? [[`countersign.${name}`, value]] : [];
  });
  const flood = Object.entries(receipt.operation === "gate.flood" ? (receipt.details?.refusals ?? {}) : {});
  return {
    "countersign.receipt.id": receipt.id,
    "countersign.requester": receipt.requester,
    "countersign.on_behalf_of": receipt.on_behalf_of,
    "session.id": receipt.session,
    "countersign.operation": receipt.operation,
    "countersign.decision": receipt.policy_decision,
    "countersign.outcome": outcomeLabel(receipt),
    "countersign.rules": receipt.rules,
    "countersign.risk.score": receipt.risk_score,
    "countersign.action.id": receipt.action_id,
    "countersign.approvers": receipt.approvals.map(({ approver }) => approver),
    "countersign.policy.hash": isGatewaysOwn(receipt) ? null : receipt.policy_hash,
    "countersign.supersedes": receipt.supersedes,
    ...Object.fromEntries(details),
    ...Object.fromEntries(flood.map(([code, count]) => [`countersign.refusals.${code}`, Number(count)])),
  };
}

/** A span's name and attributes by OpenTelemetry's conventions. A name holds only what the policy declares, or what has worked. */
export function conventionsOf(
  { receipt, notes }: LedgerRecord,
  upstream: Upstream | undefined,
): { name: string; attributes: Attributes } {
  const key = upstream && receipt.operation?.slice(upstream.name.length + 1);
  const isNamed =
    key !== undefined && (upstream?.operations.has(key) || receipt.execution_status === "succeeded");
  if (upstream?.settings.protocol === "mcp" && key) {
    if (READ_METHODS.includes(key)) return { name: key, attributes: { "mcp.method.name": key } };
    return {
      name: isNamed ? `tools/call ${key}` : "tools/call",
      attributes: {
        "mcp.method.name": "tools/call",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": key,
      },
    };
  }
  const method = HTTP_METHODS.find((known) => known === notes.request?.method);
  return {
    name: [method ?? "HTTP", isNamed ? receipt.operation : upstream?.name].filter(Boolean).join(" "),
    attributes: { "http.request.method": method ?? "_OTHER" },
  };
}

export function serverAttributes(upstream: Upstream | undefined): Attributes {
  const url = URL.parse(upstream?.settings.url ?? "");
  return url
    ? {
        "server.address": url.hostname,
        "server.port": Number(url.port || (url.protocol === "http:" ? 80 : 443)),
      }
    : {};
}

function anyValue(value: string | number | string[]): object {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (typeof value === "string") return { stringValue: value.toWellFormed() };
  return Number.isInteger(value) ? { intValue: String(value) } : { doubleValue: value };
}

/** OTLP's list of keys and values, without those that are absent or empty. */
export function encoded(attributes: Attributes): object[] {
  return Object.entries(attributes).flatMap(([key, value]) =>
    value === null || value === undefined || (Array.isArray(value) && value.length === 0)
      ? []
      : { key, value: anyValue(value) },
  );
}
