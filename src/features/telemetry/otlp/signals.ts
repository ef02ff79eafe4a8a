import type { LedgerRecord } from "../../../kernel/ledger/follower.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { Home } from "../../../kernel/model/ids.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import { REFUSALS } from "../../../kernel/model/refusal.ts";
import { callOf, isGatewaysOwn, outcomeLabel } from "../call.ts";
import type { Signal } from "../policy-keys.ts";
import { conventionsOf, encoded, receiptAttributes, serverAttributes } from "./attributes.ts";

// OTLP's JSON gives enums as numbers.
const [SERVER, CLIENT] = [2, 3];
const STATUS_ERROR = 2;
const SEVERITIES = { INFO: 9, WARN: 13, ERROR: 17 };

interface TraceIds {
  traceId: string;
  parentSpanId: string | undefined;
  gate: string;
  upstream: string;
  isSampled: boolean;
}

/** Made from the receipt's id, so that a batch which is sent twice has the same spans. A late outcome has its call's. */
function idsOf({ receipt, notes }: LedgerRecord): TraceIds {
  const own = hashBytes(receipt.id.replace(/_late$/, "")).slice(-64);
  const [, traceId = own.slice(0, 32), parentSpanId, flags = "01"] = notes.span?.parent?.split("-") ?? [];
  return {
    traceId,
    parentSpanId,
    gate: own.slice(32, 48),
    upstream: own.slice(48),
    isSampled: Number.parseInt(flags, 16) % 2 === 1,
  };
}

function nanoseconds(milliseconds: number): string {
  return `${Math.round(milliseconds)}000000`;
}

/** A refusal is the gate at work, and no error, unless it comes from a fault. */
function errorTypeOf({ execution_status, refusal, upstream_status }: Receipt, isMcp: boolean): string | null {
  if (execution_status === "succeeded") return null;
  if (execution_status === "not_executed") return refusal === "unavailable" ? refusal : null;
  if (upstream_status !== null && upstream_status >= 400) return String(upstream_status);
  return execution_status === "unknown" ? "outcome_unknown" : isMcp ? "tool_error" : "_OTHER";
}

/** The whole call, and within it the time upstream. */
function spansOf(record: LedgerRecord, policy: Policy): object[] {
  const call = callOf(record);
  const ids = idsOf(record);
  if (!call || !ids.isSampled) return [];
  const { receipt, notes } = record;
  const upstream = policy.upstreams.get(call.upstream);
  const isMcp = upstream?.settings.protocol === "mcp";
  const { name, attributes } = conventionsOf(record, upstream);
  const error = errorTypeOf(receipt, isMcp);
  const both = {
    traceId: ids.traceId,
    name,
    endTimeUnixNano: nanoseconds(call.endedAt),
    ...(error && { status: { code: STATUS_ERROR } }),
  };
  // MCP words most refusals as results.
  const refusedWith =
    receipt.refusal && !isMcp ? (notes.refusal?.status ?? REFUSALS[receipt.refusal][0]) : null;
  const gate = {
    ...both,
    spanId: ids.gate,
    parentSpanId: ids.parentSpanId,
    kind: SERVER,
    startTimeUnixNano: nanoseconds(call.arrivedAt),
    attributes: encoded({
      ...attributes,
      "http.response.status_code": call.sentAt === null ? refusedWith : receipt.upstream_status,
      "error.type": error,
      "countersign.upstream": upstream?.name,
      "countersign.gate.duration_ms": call.gateTime,
      "countersign.upstream.duration_ms": call.sentAt === null ? null : call.endedAt - call.sentAt,
      ...receiptAttributes(record),
    }),
  };
  if (call.sentAt === null) return [gate];
  const sent = {
    ...both,
    spanId: ids.upstream,
    parentSpanId: ids.gate,
    kind: CLIENT,
    startTimeUnixNano: nanoseconds(call.sentAt),
    attributes: encoded({
      ...attributes,
      ...serverAttributes(upstream),
      "http.response.status_code": receipt.upstream_status,
      "error.type": error,
    }),
  };
  return [gate, sent];
}

function severityOf({ execution_status, refusal, operation }: Receipt): keyof typeof SEVERITIES {
  if (execution_status === "unknown" || refusal === "unavailable") return "ERROR";
  const isRefused = refusal !== null && refusal !== "approval_pending";
  return isRefused || execution_status === "failed" || operation === "gate.kill" ? "WARN" : "INFO";
}

function logOf(record: LedgerRecord): object {
  const { receipt } = record;
  const ids = isGatewaysOwn(receipt) ? null : idsOf(record);
  const severity = severityOf(receipt);
  return {
    timeUnixNano: nanoseconds(Date.parse(receipt.recorded_at)),
    severityNumber: SEVERITIES[severity],
    severityText: severity,
    eventName: ids ? "countersign.call" : "countersign.change",
    body: {
      stringValue:
        `${receipt.requester} ${receipt.operation ?? "call"}: ${outcomeLabel(receipt)}`.toWellFormed(),
    },
    attributes: encoded({
      ...receiptAttributes(record),
      "http.response.status_code": receipt.upstream_status,
    }),
    ...(ids && { traceId: ids.traceId, spanId: ids.gate, flags: Number(ids.isSampled) }),
  };
}

/** The body of an OTLP/HTTP request, or null if the records give nothing to send. */
export function exportRequest(
  signal: Signal,
  records: LedgerRecord[],
  policy: Policy,
  home: Home,
): object | null {
  const resource = {
    attributes: encoded({
      "service.name": "countersign",
      "service.namespace": policy.gateway,
      "service.instance.id": home === "control" ? home : `shard-${home}`,
    }),
  };
  const scope = { name: "countersign" };
  if (signal === "logs")
    return { resourceLogs: [{ resource, scopeLogs: [{ scope, logRecords: records.map(logOf) }] }] };
  const spans = records.flatMap((record) => spansOf(record, policy));
  return spans.length > 0 ? { resourceSpans: [{ resource, scopeSpans: [{ scope, spans }] }] } : null;
}
