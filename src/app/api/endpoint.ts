import type * as z from "zod";
import { type CallerContext, confirmEpoch } from "../../kernel/context.ts";
import type { Changed } from "../../kernel/control/change.ts";
import { inactivity } from "../../kernel/identify.ts";
import { bodyCheck } from "../../kernel/kill-checks.ts";
import { parseJsonBytes } from "../../kernel/model/json/parse.ts";
import { type Access, describeAccess, hasAccess } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { decodeUtf8, visible } from "../../kernel/model/text.ts";
import type { BodyCheck, IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { validate } from "../validate.ts";

const DEFAULT_BODY_LIMIT = 64 * 1024;

/** What a route is, for the router and for the OpenAPI document. */
export interface ApiRoute<Query = unknown, Body = unknown, Reply = unknown> {
  method: "get" | "post" | "put" | "patch" | "delete";
  /** Below `/gate/v1`, with `{name}` for a parameter. */
  path: string;
  /** Its operation id. A refused attempt is receipted as `gate.<name>`. */
  name: string;
  summary: string;
  access: Access;
  query?: z.ZodType<Query> & z.ZodObject;
  body?: z.ZodType<Body>;
  /** Set when the body is text of this type, and not JSON. */
  bodyType?: string;
  bodyLimit?: number;
  reply?: z.ZodType<unknown, Reply>;
  /** Set when the reply is of this type, and not JSON. */
  replyType?: string;
  /** Set on a POST that only reads, so that refusing its input writes nothing. */
  readsOnly?: boolean;
  /** Set when it reads a call's outcome. Its own refusals then never say "NOT EXECUTED". */
  asksOfCall?: boolean;
}

export interface EndpointRequest<Query, Body> {
  context: CallerContext;
  request: Request;
  /** The path's parameter of that name. */
  param(name: string): string;
  query: Query;
  body: Body;
}

export interface RoutedRequest {
  request: Request;
  params: Record<string, string>;
  body: IncomingBody;
}

export interface Endpoint {
  route: ApiRoute;
  answer(context: CallerContext, exchange: RoutedRequest): Promise<Response | Refusal>;
}

/** A reply whose change has a receipt. */
export class Receipted<Reply> {
  readonly reply: Reply;
  readonly receiptId: string | null | undefined;

  constructor(reply: Reply, receiptId: string | null | undefined) {
    this.reply = reply;
    this.receiptId = receiptId;
  }
}

/** Turns Control's answer to a change into the API's reply. */
export function changeReply<Result, Reply>(
  changed: Changed<Result> | Refusal,
  reply: (result: Result) => Reply,
): Receipted<Reply> | Refusal {
  return isRefusal(changed) ? changed : new Receipted(reply(changed.result), changed.receiptId);
}

type Answer<Reply> = Reply | Receipted<Reply> | Response | Refusal;

function check<Value>(
  schema: z.ZodType<Value> | undefined,
  input: unknown,
  what: string,
): { value: Value } | Refusal {
  const read = validate(schema, input);
  return "value" in read ? read : refuse("bad_request", `${what} is not valid: ${visible(read.problems)}.`);
}

function readQuery<Query>({ query }: ApiRoute<Query>, url: string): { value: Query } | Refusal {
  const given = [...new URL(url).searchParams].filter(([, value]) => value !== "");
  const fields = Object.fromEntries(given);
  if (Object.keys(fields).length < given.length)
    return refuse("ambiguous_request", "The query has a name twice.");
  return check(query, fields, "The query");
}

async function readBody<Body>(
  route: ApiRoute<unknown, Body>,
  body: IncomingBody,
  mayRead: BodyCheck | undefined,
): Promise<{ value: Body } | Refusal> {
  const bytes = await body.read(route.bodyLimit ?? DEFAULT_BODY_LIMIT, mayRead);
  if (isRefusal(bytes)) return bytes;
  if (route.bodyType) {
    try {
      return check(route.body, decodeUtf8(bytes), "The body");
    } catch {
      return refuse("bad_request", "The body is not valid UTF-8.");
    }
  }
  const json = bytes.byteLength === 0 || !route.body ? { value: {} } : parseJsonBytes(bytes, "The body");
  return isRefusal(json) ? json : check(route.body, json.value, "The body");
}

function toResponse(answer: Answer<unknown>): Response | Refusal {
  if (answer instanceof Response || isRefusal(answer)) return answer;
  const { reply, receiptId } = answer instanceof Receipted ? answer : { reply: answer, receiptId: null };
  return Response.json(reply, {
    headers: { "Cache-Control": "no-store", ...(receiptId && { "Countersign-Receipt": receiptId }) },
  });
}

/**
 * A route with its handler. The caller's role is checked, under a confirmed epoch, before any input is
 * read. The handler runs again when a shard reports a newer epoch; see `asCaller`.
 */
export function endpoint<Query, Body, Reply>(
  route: ApiRoute<Query, Body, Reply>,
  handle: (asked: EndpointRequest<Query, Body>) => Promise<Answer<NoInfer<Reply>>>,
): Endpoint {
  return {
    route,
    async answer(context, { request, params, ...exchange }) {
      await confirmEpoch(context);
      const inactive = inactivity(context, context.clock.now());
      if (inactive) return inactive;
      if (!hasAccess(context.caller, route.access))
        return refuse("forbidden", `This is for ${describeAccess(route.access)}.`);
      const query = readQuery(route, request.url);
      if (isRefusal(query)) return query;
      const body = await readBody(route, exchange.body, bodyCheck(context));
      if (isRefusal(body)) return body;
      const param = (name: string): string => params[name] ?? "";
      return toResponse(await handle({ context, request, param, query: query.value, body: body.value }));
    },
  };
}
