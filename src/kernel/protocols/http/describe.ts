import {
  type Description,
  MAX_TARGET_LENGTH,
  type RequestFacts,
  type UpstreamRequest,
} from "../../model/action/action.ts";
import { type Doubts, noDoubts, parseForm } from "../../model/action/form.ts";
import { describeSubject } from "../../model/action/subject.ts";
import { hashBytes, hashJson } from "../../model/hash.ts";
import { isJsonObject, type Json } from "../../model/json/value.ts";
import { namesRead } from "../../model/policy/cel/expression.ts";
import { destinationOf, httpOperation } from "../../model/policy/destination.ts";
import { lookUpExpressions, type Operation } from "../../model/policy/operation.ts";
import type { Policy } from "../../model/policy/policy.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { shorten } from "../../model/text.ts";
import { describeGraphql } from "../graphql/describe.ts";
import { type ParsedBody, parseBody, unreadable } from "./body.ts";
import { dialectOf } from "./dialect.ts";
import { emailBody } from "./email.ts";
import { fileScope } from "./file-scope.ts";
import { MULTIPART, readMultipart } from "./multipart.ts";
import { matchOperation } from "./path.ts";
import { unlistedHost } from "./reply-links.ts";

/** The `request_digest` of tokens and receipts. A client picks a new multipart boundary each time, so that does not count. */
export function digestOf(request: UpstreamRequest): string {
  const { upstream, method, path, query, bound, body } = request;
  const multipart = readMultipart(request);
  const place = { upstream, method, path, query };
  if (!multipart || isRefusal(multipart))
    return hashJson({ ...place, headers: bound, body: hashBytes(body) });
  const parts = multipart.parts.map(({ bytes }) => hashBytes(bytes));
  return hashJson({ ...place, headers: { ...bound, "content-type": MULTIPART }, body: hashJson(parts) });
}

function adapterOf({ settings }: Upstream): string {
  return settings.protocol === "http" ? settings.adapter : "http";
}

function bodyFor(
  upstream: Upstream,
  operation: Operation,
  request: UpstreamRequest,
  doubts: Doubts,
): ParsedBody | Refusal {
  const limit = upstream.settings.max_body;
  if (adapterOf(upstream) === "email") return emailBody(request, limit);
  const isOpaque = adapterOf(upstream) === "file" || httpOperation(upstream, operation.name)?.opaque_body;
  return isOpaque && request.body.byteLength > 0
    ? unreadable("it is a file's content")
    : parseBody(request, limit, doubts);
}

/** Fields that would change the call behind the policy's back. */
function overridingField(upstream: Upstream, places: Json[]): Refusal | null {
  const has = (name: string): boolean =>
    places.some((fields) => isJsonObject(fields) && Object.hasOwn(fields, name));
  if (has("_method"))
    return refuse(
      "ambiguous_request",
      'Some servers take the field "_method" for the method. Use the real one.',
    );
  return dialectOf(upstream) === "slack" && has("token")
    ? refuse("bad_request", 'Leave out the field "token": the gateway sends the credential.')
    : null;
}

function readsPath(policy: Policy, operation: Operation): boolean {
  const conditions = policy
    .rulesFor({ operation: operation.name, type: operation.type })
    .map((rule) => rule.condition);
  const lookUps = [...operation.lookUps.values()].flatMap(lookUpExpressions);
  return namesRead("path", [operation.target, operation.amount, ...lookUps, ...conditions]).length > 0;
}

export function describeHttp(
  policy: Policy,
  upstream: Upstream,
  request: UpstreamRequest,
): Description | Refusal {
  const { method } = request;
  const match = unlistedHost(upstream, request.path) ?? matchOperation(upstream, method, request.path);
  if (isRefusal(match)) return match;
  const operation = match?.route.value ?? upstream.unmatched;
  if (request.path.includes(";") && readsPath(policy, operation)) {
    const detail =
      'The policy reads the path, and some servers drop what follows a ";" in it. Write it as %3B.';
    return refuse("ambiguous_request", detail);
  }
  const doubts = noDoubts();
  const query = parseForm(request.query, "The query", doubts);
  if (isRefusal(query)) return query;
  const body = bodyFor(upstream, operation, request, doubts);
  if (isRefusal(body)) return body;
  const overriding = overridingField(upstream, [query.value, body.value]);
  if (overriding) return overriding;

  const parameters = { path: match?.parameters ?? {}, query: query.value, body: body.value };
  const facts: RequestFacts = { ...parameters, method, headers: request.bound, unreadable: body.unreadable };
  const described =
    operation === upstream.graphql
      ? describeGraphql(policy, upstream, facts, request)
      : describeSubject(policy, operation, facts, doubts);
  if (isRefusal(described)) return described;
  const subjects: Description["subjects"] = Array.isArray(described) ? described : [described];
  if (!match) subjects[0].target = shorten(`${method} ${request.path}`, MAX_TARGET_LENGTH);
  const filesystemScope = match && adapterOf(upstream) === "file" ? fileScope(request, query.value) : [];
  if (isRefusal(filesystemScope)) return filesystemScope;
  const { networkScope } = destinationOf(upstream, operation.name);
  return { subjects, parameters, filesystemScope, networkScope, digest: digestOf(request) };
}
