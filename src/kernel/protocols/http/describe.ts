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
import { RequestBindings } from "../../model/policy/cel/bindings.ts";
import { namesRead } from "../../model/policy/cel/expression.ts";
import { destinationOf, httpOperation } from "../../model/policy/destination.ts";
import { lookUpExpressions, type Operation } from "../../model/policy/operation.ts";
import type { Policy } from "../../model/policy/policy.ts";
import type { RouteMatch } from "../../model/policy/routes.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { shorten } from "../../model/text.ts";
import { describeGraphql } from "../graphql/describe.ts";
import { isJsonLines, type ParsedBody, parseBody, unreadable } from "./body.ts";
import { dialectOf } from "./dialect.ts";
import { emailBody } from "./email.ts";
import { fileScope } from "./file-scope.ts";
import { isPush, pushBody } from "./git.ts";
import { MULTIPART, readMultipart } from "./multipart.ts";
import { matchOperation } from "./path.ts";
import { unlistedHost } from "./reply-links.ts";

/** The `request_digest` of tokens and receipts. A client picks a new multipart boundary each time, so that does not count. */
export function digestOf(request: UpstreamRequest): string {
  const { upstream, method, path, query, bound, body } = request;
  const multipart = readMultipart(request);
  const place = { method, path, query, upstream };
  if (!multipart || isRefusal(multipart))
    return hashJson({ body: hashBytes(body), headers: bound, ...place });
  const { preamble, epilogue } = multipart;
  const around = preamble.length + epilogue.length > 0 ? [[hashBytes(preamble), hashBytes(epilogue)]] : [];
  const parts = [...multipart.parts.map(({ bytes }) => hashBytes(bytes)), ...around];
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
  isRead: () => boolean,
): ParsedBody | Refusal {
  const limit = upstream.settings.max_body;
  if (adapterOf(upstream) === "email") return emailBody(request, limit);
  const isOpaque = adapterOf(upstream) === "file" || httpOperation(upstream, operation.name)?.opaque_body;
  if (isOpaque && request.body.byteLength > 0) return unreadable("it is a file's content");
  if (dialectOf(upstream) === "git" && isPush(request)) return pushBody(request, limit);
  const body = parseBody(request, limit, doubts);
  return isRefusal(body) && !isRead() && isJsonLines(request, limit)
    ? unreadable("it is several lines of JSON")
    : body;
}

function readsBody(policy: Policy, operation: Operation): boolean {
  return (
    Object.keys(operation.fields).length + operation.required.length > 0 ||
    policy.readsOf(operation).some(([variable]) => variable === "body")
  );
}

/** The one operation of a route whose `only` holds, or else the one that has none. */
function chooseVariant(
  upstream: Upstream,
  { route, parameters: path }: RouteMatch<Operation>,
  request: UpstreamRequest,
): Operation | Refusal {
  const variants = upstream.variants.get(route.value);
  if (!variants) return route.value;
  const query = parseForm(request.query, "The query", noDoubts());
  if (isRefusal(query)) return query;
  const needsBody = variants.some(({ only }) => only?.reads.some(([variable]) => variable === "body"));
  const body = needsBody
    ? bodyFor(upstream, upstream.unmatched, request, noDoubts(), () => true)
    : unreadable("it is not read");
  if (isRefusal(body)) return body;
  const bindings = new RequestBindings({
    method: request.method,
    path,
    query: query.value,
    headers: request.bound,
    body: body.value,
    unreadable: body.unreadable,
  });
  const chosen: Operation[] = [];
  for (const variant of variants) {
    const evaluation = variant.only?.evaluate(bindings) ?? { value: false };
    if ("error" in evaluation ? !evaluation.missingKey : typeof evaluation.value !== "boolean")
      return refuse(
        "bad_request",
        `Whether this is ${variant.name} cannot be worked out: ${"error" in evaluation ? evaluation.error : "its only is not true or false"}.`,
      );
    if ("value" in evaluation && evaluation.value) chosen.push(variant);
  }
  if (chosen.length > 1)
    return refuse(
      "ambiguous_request",
      `The request is both ${chosen.map(({ name }) => name).join(" and ")}. An admin must make their "only" tell them apart.`,
    );
  return chosen[0] ?? variants.find(({ only }) => !only) ?? upstream.unmatched;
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
  return (
    namesRead("path", [
      operation.target,
      operation.amount,
      ...(operation.selectors ?? []),
      ...lookUps,
      ...conditions,
    ]).length > 0
  );
}

export function describeHttp(
  policy: Policy,
  upstream: Upstream,
  request: UpstreamRequest,
): Description | Refusal {
  const { method } = request;
  const match = unlistedHost(upstream, request.path) ?? matchOperation(upstream, method, request.path);
  if (isRefusal(match)) return match;
  const operation = match ? chooseVariant(upstream, match, request) : upstream.unmatched;
  if (isRefusal(operation)) return operation;
  if (request.path.includes(";") && readsPath(policy, operation)) {
    const detail =
      'The policy reads the path, and some servers drop what follows a ";" in it. Write it as %3B.';
    return refuse("ambiguous_request", detail);
  }
  const doubts = noDoubts();
  const query = parseForm(request.query, "The query", doubts);
  if (isRefusal(query)) return query;
  const body = bodyFor(upstream, operation, request, doubts, () => readsBody(policy, operation));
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
  if (!operation.known) subjects[0].target = shorten(`${method} ${request.path}`, MAX_TARGET_LENGTH);
  const filesystemScope = match && adapterOf(upstream) === "file" ? fileScope(request, query.value) : [];
  if (isRefusal(filesystemScope)) return filesystemScope;
  const { networkScope } = destinationOf(upstream, operation.name);
  return { subjects, parameters, filesystemScope, networkScope, digest: digestOf(request) };
}
