import type { Child } from "hono/jsx";
import { tryDecodeURIComponent } from "hono/utils/url";
import type * as z from "zod";
import { type CallerContext, faultRefusal, type RequestContext } from "../../kernel/context.ts";
import { type Access, describeAccess, hasAccess } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import type { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import type { RoutedRequest } from "../api/endpoint.ts";
import { receiptRefusal } from "../changes.ts";
import type { ConsolePart, PanelSubjects, SignIn } from "../feature.ts";
import { readFields, readForm } from "./input.ts";
import { BASE, href } from "./paths.ts";
import { present, wantsJson } from "./present.tsx";
import { FROM_FIELD, refill } from "./refill.tsx";
import type { NavEntry, View } from "./ui/view.ts";

export interface ConsoleRoute {
  method: "get" | "post";
  /** Below `/gate/console`, with `:name` for a parameter. */
  path: string;
  nav?: NavEntry;
  answer(
    requestContext: RequestContext,
    routed: RoutedRequest,
    parts: ConsolePart[],
  ): Promise<Response | Refusal>;
}

/** What the features show in one place of a page, in the order of their list. */
export type RenderPanels = <Place extends keyof PanelSubjects>(
  place: Place,
  subject: PanelSubjects[Place],
) => Promise<Child[]>;

interface PageRequest {
  context: CallerContext;
  request: Request;
  /** The path's parameter of that name. */
  param(name: string): string;
  panels: RenderPanels;
  parts: ConsolePart[];
  signIn: SignIn;
}

export type Answer = View | Response | Refusal;

const NO_SIGN_IN = refuse("forbidden", "This gateway was built without a way to sign in.");

export function signInOf(parts: ConsolePart[]): SignIn | undefined {
  return parts.find(({ signIn }) => signIn)?.signIn;
}

export function navigationOf(parts: ConsolePart[]): NavEntry[] {
  return parts.flatMap(({ routes = [] }) => routes.flatMap(({ nav }) => nav ?? []));
}

function signedInRoute(
  route: Omit<ConsoleRoute, "answer">,
  handle: (asked: PageRequest, body: IncomingBody) => Promise<Answer>,
): ConsoleRoute {
  return {
    ...route,
    async answer(requestContext, { request, params, body }, parts) {
      const signIn = signInOf(parts);
      if (!signIn) return NO_SIGN_IN;
      return signIn.asPerson(requestContext, request, async (context) => {
        const param = (name: string): string => params[name] ?? "";
        const panels: RenderPanels = (place, subject) =>
          Promise.all(parts.map((part) => part.panels?.[place]?.(context, subject)));
        const answer = await handle({ context, request, param, panels, parts, signIn }, body);
        return answer instanceof Response ? answer : present(context, request, answer, navigationOf(parts));
      });
    },
  };
}

function forbidden({ caller }: CallerContext, access: Access): Refusal | null {
  return hasAccess(caller, access) ? null : refuse("forbidden", `This is for ${describeAccess(access)}.`);
}

/** The page that a form was sent from, as it is now. Null if the browser did not name one that still opens. */
async function referringPage(
  { context, request, parts }: PageRequest,
  from: string,
  body: IncomingBody,
): Promise<Response | null> {
  if (!from.startsWith(context.origin + BASE) || wantsJson(request)) return null;
  for (const route of parts.flatMap(({ routes = [] }) => routes)) {
    const match = route.method === "get" && new URLPattern({ pathname: href(route.path) }).exec(from);
    if (!match) continue;
    const params = Object.entries(match.pathname.groups).map(([name, value = ""]) => [
      name,
      tryDecodeURIComponent(value),
    ]);
    const again = new Request(from, { headers: request.headers });
    const page = await route
      .answer(context, { request: again, params: Object.fromEntries(params), body }, parts)
      .catch((error) => faultRefusal("console.refill", error));
    return !isRefusal(page) && page.ok && page.headers.get("content-type")?.startsWith("text/html")
      ? page
      : null;
  }
  return null;
}

/** A page for signed-in people. The handler runs again when a shard reports a newer epoch; see `asCaller`. */
export function page<Query>(
  route: { path: string; access: Access; query?: z.ZodType<Query>; nav?: Omit<NavEntry, "path" | "access"> },
  handle: (asked: PageRequest & { query: Query }) => Promise<Answer>,
): ConsoleRoute {
  const nav = route.nav && { ...route.nav, path: route.path, access: route.access };
  return signedInRoute({ ...route, method: "get", nav }, async (asked) => {
    const query =
      forbidden(asked.context, route.access) ??
      readFields(new URL(asked.request.url).searchParams, route.query);
    return isRefusal(query) ? query : handle({ ...asked, query: query.value });
  });
}

/**
 * A form post by a signed-in person. End it with `redirect`. A refusal is receipted as `gate.<name>`, and
 * shown on the form's own page.
 */
export function form<Body>(
  route: { path: string; name: string; access: Access; body?: z.ZodType<Body>; bodyLimit?: number },
  handle: (asked: PageRequest & { body: Body }) => Promise<Answer>,
): ConsoleRoute {
  return signedInRoute({ ...route, method: "post" }, async (asked, incoming) => {
    const { context, request } = asked;
    const typed = forbidden(context, route.access) ?? (await readForm(incoming, route.bodyLimit));
    if (isRefusal(typed)) return receiptRefusal(context, route.name, typed);
    const from = typed.get(FROM_FIELD) ?? request.headers.get("referer") ?? "";
    typed.delete(FROM_FIELD);
    const body = readFields(typed, route.body);
    const answer = isRefusal(body) ? body : await handle({ ...asked, body: body.value });
    if (!isRefusal(answer)) return answer;
    const refusal = await receiptRefusal(context, route.name, answer);
    const page = await referringPage(asked, from, incoming);
    const action = new URL(request.url).pathname;
    return page ? refill(page, { action, from, typed, refusal }) : refusal;
  });
}
