import type { Description, RequestFacts, UpstreamRequest } from "../../core/action/action.ts";
import { noDoubts, parseForm } from "../../core/action/form.ts";
import { describeSubject, MAX_TARGET_LENGTH } from "../../core/action/subject.ts";
import { hashBytes, hashJson } from "../../core/hash.ts";
import { isJsonObject } from "../../core/json/value.ts";
import type { Policy } from "../../core/policy/policy.ts";
import type { Upstream } from "../../core/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { shorten } from "../../core/text.ts";
import { parseBody } from "./body.ts";
import { matchOperation } from "./path.ts";

/** The contract's `request_digest`. */
export function digestOf({ upstream, method, path, query, bound, body }: UpstreamRequest): string {
  return hashJson({ upstream, method, path, query, headers: bound, body: hashBytes(body) });
}

export function describeHttp(
  policy: Policy,
  upstream: Upstream,
  request: UpstreamRequest,
): Description | Refusal {
  const { method } = request;
  const match = matchOperation(upstream, method, request.path);
  if (isRefusal(match)) return match;
  const doubts = noDoubts();
  const query = parseForm(request.query, "The query", doubts);
  if (isRefusal(query)) return query;
  const body = parseBody(request, upstream.settings.max_body, doubts);
  if (isRefusal(body)) return body;
  if ([query.value, body.value].some((fields) => isJsonObject(fields) && Object.hasOwn(fields, "_method"))) {
    return refuse(
      "ambiguous_request",
      'Some servers take the field "_method" for the method. Use the real one.',
    );
  }

  const parameters = { path: match?.parameters ?? {}, query: query.value, body: body.value };
  const facts: RequestFacts = { ...parameters, method, headers: request.bound, unreadable: body.unreadable };
  const subject = describeSubject(policy, match?.route.value ?? upstream.unmatched, facts, doubts);
  if (isRefusal(subject)) return subject;
  const target = match ? subject.target : shorten(`${method} ${request.path}`, MAX_TARGET_LENGTH);
  return {
    subjects: [{ ...subject, target }],
    parameters,
    filesystemScope: [],
    networkScope: upstream.networkScope,
    digest: digestOf(request),
  };
}
