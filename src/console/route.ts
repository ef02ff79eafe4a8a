import type * as z from "zod";
import { type Access, describeAccess, hasAccess } from "../core/principal.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { recordRefusal } from "../gate/refusals.ts";
import { type Arrival, revisit, type Visit } from "../gate/visit.ts";
import type { IncomingBody } from "../protocols/http/incoming-body.ts";
import { readFields, readForm } from "./input.ts";
import { signedIn } from "./login/login.ts";
import { present } from "./present.tsx";
import type { View } from "./ui/view.ts";

export interface Exchange {
  request: Request;
  params: Record<string, string>;
  body: IncomingBody;
}

export interface ConsoleRoute {
  method: "get" | "post";
  /** Below `/gate/console`, with `:name` for a parameter. */
  path: string;
  answer(arrival: Arrival, exchange: Exchange): Promise<Response | Refusal>;
}

/** What one subject adds to the console. */
export interface ConsolePart {
  routes: ConsoleRoute[];
  /** Added to the one stylesheet. The CSP forbids `style` attributes. */
  styles: string;
}

interface Asked {
  visit: Visit;
  request: Request;
  /** The path's parameter of that name. */
  param(name: string): string;
}

export type Answer = View | Response | Refusal;

function signedInRoute(
  { method, path, access }: Pick<ConsoleRoute, "method" | "path"> & { access: Access },
  handle: (asked: Asked, body: IncomingBody) => Promise<Answer>,
  onRefusal: (visit: Visit, refusal: Refusal) => Promise<Refusal> = async (_, refusal) => refusal,
): ConsoleRoute {
  return {
    method,
    path,
    answer: (arrival, { request, params, body }) =>
      signedIn(arrival, request, async (visit) => {
        const answer = hasAccess(visit.caller, access)
          ? await handle({ visit, request, param: (name) => params[name] ?? "" }, body)
          : refuse("forbidden", `This is for ${describeAccess(access)}.`);
        if (answer instanceof Response) return answer;
        return present(visit, request, isRefusal(answer) ? await onRefusal(visit, answer) : answer);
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
export async function receiptRefusal(visit: Visit, name: string, refusal: Refusal): Promise<Refusal> {
  const { receiptId, refused, actionId = null } = refusal;
  if (receiptId || refused === "unavailable" || refused === "approval_pending") return refusal;
  return revisit(visit, (later) =>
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
    (visit, refusal) => receiptRefusal(visit, route.name, refusal),
  );
}
