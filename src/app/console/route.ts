import type * as z from "zod";
import { signedIn } from "../../features/login/pages/login.ts";
import { type CallerContext, type RequestContext, retryIfStale } from "../../kernel/context.ts";
import { type Access, describeAccess, hasAccess } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { recordRefusal } from "../../kernel/refusals.ts";
import type { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { readFields, readForm } from "./input.ts";
import { present } from "./present.tsx";
import type { View } from "./ui/view.ts";

export interface PageRequest {
  request: Request;
  params: Record<string, string>;
  body: IncomingBody;
}

export interface ConsoleRoute {
  method: "get" | "post";
  /** Below `/gate/console`, with `:name` for a parameter. */
  path: string;
  answer(requestContext: RequestContext, exchange: PageRequest): Promise<Response | Refusal>;
}

/** What one subject adds to the console. */
export interface ConsolePart {
  routes: ConsoleRoute[];
  /** Added to the one stylesheet. The CSP forbids `style` attributes. */
  styles: string;
}

interface Asked {
  context: CallerContext;
  request: Request;
  /** The path's parameter of that name. */
  param(name: string): string;
}

export type Answer = View | Response | Refusal;

function signedInRoute(
  { method, path, access }: Pick<ConsoleRoute, "method" | "path"> & { access: Access },
  handle: (asked: Asked, body: IncomingBody) => Promise<Answer>,
  onRefusal: (context: CallerContext, refusal: Refusal) => Promise<Refusal> = async (_, refusal) => refusal,
): ConsoleRoute {
  return {
    method,
    path,
    answer: (requestContext, { request, params, body }) =>
      signedIn(requestContext, request, async (context) => {
        const answer = hasAccess(context.caller, access)
          ? await handle({ context, request, param: (name) => params[name] ?? "" }, body)
          : refuse("forbidden", `This is for ${describeAccess(access)}.`);
        if (answer instanceof Response) return answer;
        return present(context, request, isRefusal(answer) ? await onRefusal(context, answer) : answer);
      }),
  };
}

/** A page for signed-in people. The handler runs again when a shard reports a newer epoch; see `visiting`. */
export function page<Query>(
  route: { path: string; access: Access; query?: z.ZodType<Query> },
  handle: (asked: Asked & { query: Query }) => Promise<Answer>,
): ConsoleRoute {
  return signedInRoute({ ...route, method: "get" }, async (asked) => {
    const query = readFields(new URL(asked.request.url).searchParams, route.query);
    return isRefusal(query) ? query : handle({ ...asked, query: query.value });
  });
}

/** A refused attempt to change something is an outcome, in the console as in the API. */
export async function receiptRefusal(
  context: CallerContext,
  name: string,
  refusal: Refusal,
): Promise<Refusal> {
  const { receiptId, refused, actionId = null } = refusal;
  if (receiptId || refused === "unavailable" || refused === "approval_pending") return refusal;
  return retryIfStale(context, (later) =>
    recordRefusal(later, refusal, { operation: `gate.${name}`, action_id: actionId }),
  );
}

/** A form post by a signed-in person. A refusal is receipted as `gate.<name>`. End it with `redirect`. */
export function form<Body>(
  route: { path: string; name: string; access: Access; body?: z.ZodType<Body>; bodyLimit?: number },
  handle: (asked: Asked & { body: Body }) => Promise<Answer>,
): ConsoleRoute {
  return signedInRoute(
    { ...route, method: "post" },
    async (asked, incoming) => {
      const body = await readForm(incoming, route.body, route.bodyLimit);
      return isRefusal(body) ? body : handle({ ...asked, body: body.value });
    },
    (context, refusal) => receiptRefusal(context, route.name, refusal),
  );
}
