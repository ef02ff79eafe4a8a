import * as z from "zod";
import type {
  DescribedSubject,
  Description,
  RequestFacts,
  UpstreamRequest,
} from "../../model/action/action.ts";
import { describeSubject } from "../../model/action/subject.ts";
import { parseJson } from "../../model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import type { Policy } from "../../model/policy/policy.ts";
import { graphqlOperation, graphqlType, type Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { type GraphqlRequest, rootFields } from "./root-fields.ts";

/** No `id`, `documentId` or persisted query: the server would run a document that the gateway never saw. */
const requestSchema = z.strictObject({
  query: z.string(),
  operationName: z.string().nullish(),
  variables: z.custom<JsonObject>(isJsonObject, "must be an object").nullish(),
  extensions: z.strictObject({ clientLibrary: z.unknown().optional() }).nullish(),
});

/** In a URL, these two are JSON texts. */
function fromUrl(query: JsonObject): { value: Json } | Refusal {
  const value = { ...query };
  for (const name of ["variables", "extensions"]) {
    const text = query[name];
    if (typeof text !== "string") continue;
    const parsed = parseJson(text || "null", `"${name}"`);
    if (isRefusal(parsed)) return parsed;
    value[name] = parsed.value;
  }
  return { value };
}

function fieldsOf(facts: RequestFacts, request: UpstreamRequest): { value: Json } | Refusal {
  if (facts.method === "GET") {
    return request.query.includes(";")
      ? refuse("ambiguous_request", 'Some servers read a ";" in the query as "&". Write it as %3B.')
      : fromUrl(facts.query);
  }
  if (facts.method !== "POST" || !/^application\/json\b/i.test(facts.headers["content-type"] ?? ""))
    return refuse("bad_request", "Send GraphQL as a POST of application/json, or a query as a GET.");
  if (facts.unreadable) return refuse("bad_request", `The body cannot be read: ${facts.unreadable}.`);
  if (request.query !== "")
    return refuse(
      "ambiguous_request",
      "A GraphQL POST may not have a query string, which some servers read first.",
    );
  if (Array.isArray(facts.body))
    return refuse("bad_request", "A batch is not forwarded. Send one request at a time.");
  return { value: facts.body };
}

function readGraphql(facts: RequestFacts, request: UpstreamRequest): GraphqlRequest | Refusal {
  const fields = fieldsOf(facts, request);
  if (isRefusal(fields)) return fields;
  const { data, error } = requestSchema.safeParse(fields.value);
  if (data)
    return { query: data.query, operationName: data.operationName || null, variables: data.variables ?? {} };
  const [issue] = error.issues;
  const key = [
    ...(issue?.path ?? []),
    ...(issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : []),
  ];
  return refuse(
    "bad_request",
    `A GraphQL request has a "query" text, and may have "operationName" and a "variables" object. Check ${quoted(key.join("."))}.`,
  );
}

/** One subject for each root field of the selected operation. Its `body` is the field's arguments. */
export function describeGraphql(
  policy: Policy,
  upstream: Upstream,
  facts: RequestFacts,
  request: UpstreamRequest,
): Description["subjects"] | Refusal {
  const graphql = readGraphql(facts, request);
  const fields = isRefusal(graphql) ? graphql : rootFields(graphql);
  if (isRefusal(fields)) return fields;
  const subjects: DescribedSubject[] = [];
  for (const { key, parameters } of fields) {
    if (facts.method === "GET" && graphqlType(key) !== "read")
      return refuse("bad_request", "Send a mutation as a POST.");
    const operation = graphqlOperation(upstream, key);
    const subject = describeSubject(policy, operation, { ...facts, query: {}, body: parameters });
    if (isRefusal(subject)) return subject;
    subjects.push(subject);
  }
  const [first, ...others] = subjects;
  return first ? [first, ...others] : refuse("bad_request", "The GraphQL operation selects no field.");
}
