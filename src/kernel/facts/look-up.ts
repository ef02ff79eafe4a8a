import { IDEMPOTENCY_HEADER } from "../call.ts";
import type { CallerContext } from "../context.ts";
import type { Description, UpstreamRequest } from "../model/action/action.ts";
import { newId } from "../model/ids.ts";
import { parseJsonBytes, parseOwnJson } from "../model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject, setMember } from "../model/json/value.ts";
import type { Bindings } from "../model/policy/cel/expression.ts";
import { fromCel } from "../model/policy/cel/values.ts";
import { httpOperation } from "../model/policy/destination.ts";
import { listed } from "../model/policy/headers.ts";
import { routesOf } from "../model/policy/kill-escape.ts";
import type { LookUp, Operation } from "../model/policy/operation.ts";
import type { Upstream } from "../model/policy/upstream.ts";
import { isRefusal, type Refusal, type RefusalCode, refuse } from "../model/refusal.ts";
import { decodeUtf8 } from "../model/text.ts";
import { formatDuration, SECOND } from "../model/time.ts";
import { httpRequestFor } from "../protocols/http/operation-request.ts";
import type { Transport } from "../protocols/mcp/client.ts";
import { jsonOfResult } from "../protocols/mcp/guard.ts";
import { parseMessage } from "../protocols/mcp/replies.ts";
import { endpointRequest, isMcp, operationRequest } from "../protocols/mcp/request.ts";
import { protocolOf } from "../protocols/protocol.ts";
import { killedRefusal } from "../shard/wording.ts";
import { type Outbound, type Sent, send } from "../upstream/adapter.ts";
import { injectionFor } from "../upstream/credentials.ts";
import { decodeReply, maskEchoes } from "../upstream/reply-body.ts";

const LOOK_UP_WITHIN = 5 * SECOND;
const MAX_FACT_BYTES = 256 * 1024;

/** The call that a fact is read for. */
export interface Asking {
  agent: string;
  request: UpstreamRequest;
}

type Values = Record<LookUp["values"][number]["part"], JsonObject>;

/** Null when a value is absent from the call, so that there is nothing to look up. */
function valuesFor({ values }: LookUp, bindings: Bindings): Values | null | string {
  const parts: Values = { path: {}, query: {}, body: {}, arguments: {} };
  for (const { part, name, expression } of values) {
    const evaluation = expression.evaluate(bindings);
    if ("error" in evaluation ? evaluation.missingKey : evaluation.value === null) return null;
    const value = "value" in evaluation ? fromCel(evaluation.value) : undefined;
    const isScalar = typeof value !== "object" || JSON.isRawJSON(value);
    if (value === undefined || (part === "path" && (!isScalar || value === "")))
      return `its ${part}.${name} (${expression.source}) has no usable value`;
    setMember(parts[part], name, value);
  }
  return parts;
}

function requestFor(
  upstream: Upstream,
  source: Operation,
  values: Values,
  { request }: Asking,
): UpstreamRequest | Refusal {
  const key = source.name.slice(upstream.name.length + 1);
  const route = routesOf(upstream).find(({ value }) => value === key);
  if (!route) return operationRequest(upstream, key, { body: values.arguments });
  const path = Object.fromEntries(
    Object.entries(values.path).map(([name, value]) => [
      name,
      typeof value === "string" ? value.toWellFormed() : JSON.stringify(value),
    ]),
  );
  // The upstream's own bound headers, such as Stripe-Account, say whose data is meant.
  const account = Object.entries(request.upstream === upstream.name ? request.bound : {}).filter(
    ([name]) => listed(upstream.settings.headers.bind, name) && name !== IDEMPOTENCY_HEADER,
  );
  const headers = {
    ...Object.fromEntries(account),
    accept: "application/json",
    "accept-encoding": "identity",
    "user-agent": "countersign",
  };
  const encoding = httpOperation(upstream, source.name)?.encoding ?? "json";
  return httpRequestFor(
    upstream,
    { route, encoding },
    { ...values, path, headers, method: route.method === "*" ? "GET" : route.method },
  );
}

/** Throws, as reading does, past the limit. */
function limited(response: Response): Response {
  let size = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.byteLength;
      if (size > MAX_FACT_BYTES) throw new RangeError("Too large.");
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter), response);
}

type Fetched = { value: Json } | { problem: string } | Refusal;

async function readHttpFact(sent: Sent): Promise<Fetched> {
  const { status, headers, body } = sent.response;
  if (status < 200 || status >= 300) {
    await body?.cancel();
    return status === 404 ? { value: null } : { problem: `it answered ${status}` };
  }
  const bytes = decodeReply(await limited(sent.response).bytes(), headers);
  const json =
    bytes &&
    bytes.byteLength <= MAX_FACT_BYTES &&
    parseJsonBytes(maskEchoes(bytes, sent.secrets) ?? bytes, "The reply");
  return json && !isRefusal(json)
    ? json
    : { problem: `its reply is not JSON of at most ${MAX_FACT_BYTES / 1024} KiB` };
}

async function readMcpFact(context: CallerContext, outbound: Outbound): Promise<Fetched> {
  const { upstream, request, agent, signal } = outbound;
  let secrets: string[] = [];
  const transport: Transport = async ({ method, headers, body }) => {
    const sent = await send({
      ...outbound,
      request: endpointRequest(upstream, method, headers, Buffer.from(body)),
      signal,
    });
    if (isRefusal(sent)) return sent;
    secrets = sent.secrets;
    return sent.rejection ?? limited(sent.response);
  };
  const { method, params } = parseMessage(decodeUtf8(request.body)) ?? {};
  // A session that one person's account opened is not taken up with another's.
  const injection = await injectionFor(context, upstream, agent);
  const account = isRefusal(injection) ? "" : (injection.account ?? "");
  const answered = await context.lookUpConnections.request(
    transport,
    `${agent} ${upstream.name} ${account} ${upstream.identity}`,
    String(method),
    isJsonObject(params) ? params : {},
  );
  if (isRefusal(answered) && answered.refused !== "unavailable") return answered;
  if (isRefusal(answered)) {
    signal.throwIfAborted();
    // The server's own words are left out, since they may repeat a value from another fact.
    const status = answered.facts?.upstream_status;
    if (status === 200)
      return { problem: `it gave an error, or a result of over ${MAX_FACT_BYTES / 1024} KiB` };
    return { problem: status ? `it answered ${status}` : "its server could not be reached" };
  }
  const text = Buffer.from(JSON.stringify(answered.result));
  const result = parseOwnJson<JsonObject>(decodeUtf8(maskEchoes(text, secrets) ?? text));
  const value = result.isError === true ? null : jsonOfResult(result);
  return value === undefined ? { problem: "its result is not JSON" } : { value };
}

/** Reads one fact with the credential that the agent would use. Its refusals name no value, since that may be another fact's. */
export async function lookUpFact(
  context: CallerContext,
  asking: Asking,
  operation: Operation,
  name: string,
  bindings: Bindings,
): Promise<{ value: Json } | Refusal> {
  const { snapshot, clock } = context;
  const { policy } = snapshot;
  const lookUp = operation.lookUps.get(name);
  const source = lookUp && policy.sourceOf(lookUp, operation);
  const upstream = policy.upstreams.get(source?.name.split(".")[0] ?? "");
  if (!lookUp || !source || !upstream) throw new Error(`${operation.name} has no fact "${name}".`);
  const failed = (code: RefusalCode, problem: string): Refusal =>
    refuse(code, `The fact "${name}" could not be read from ${source.name}: ${problem}.`);

  const values = valuesFor(lookUp, bindings);
  if (values === null) return { value: null };
  if (typeof values === "string") return failed("bad_request", values);
  const request = requestFor(upstream, source, values, asking);
  const description = isRefusal(request) ? request : protocolOf(upstream).describe(policy, upstream, request);
  const keepsPath = (read: Description): boolean =>
    Object.entries(values.path).every(
      ([key, value]) => typeof value !== "string" || String(read.parameters.path[key]) === value,
    );
  if (
    isRefusal(request) ||
    isRefusal(description) ||
    description.subjects[0].operation !== source.name ||
    !keepsPath(description)
  )
    return failed("bad_request", "the call's values do not make a valid request for it");
  const kill = snapshot.killCovering({
    agent: asking.agent,
    upstream: upstream.name,
    subjects: description.subjects,
  });
  if (kill) return killedRefusal(kill);
  const changed =
    isMcp(upstream) &&
    context.toolGuards.map((guard) => guard.refusalOf(context, source.name)).find(isRefusal);
  if (changed) return changed;

  const connection = new AbortController();
  const stopTimer = clock.after(LOOK_UP_WITHIN, () => connection.abort());
  const outbound = {
    context,
    upstream,
    request,
    description,
    agent: asking.agent,
    actionHash: "",
    approvers: [],
    receiptId: newId("req"),
    onLeaving() {},
    signal: connection.signal,
  };
  try {
    const sent = isMcp(upstream) ? null : await send(outbound);
    if (isRefusal(sent)) return sent;
    if (sent?.rejection) return sent.rejection;
    const fetched = await (sent ? readHttpFact(sent) : readMcpFact(context, outbound));
    return isRefusal(fetched) || "value" in fetched ? fetched : failed("unavailable", fetched.problem);
  } catch {
    return failed(
      "unavailable",
      connection.signal.aborted
        ? `it did not answer within ${formatDuration(LOOK_UP_WITHIN)}`
        : `it gave no whole reply of at most ${MAX_FACT_BYTES / 1024} KiB`,
    );
  } finally {
    stopTimer();
  }
}
