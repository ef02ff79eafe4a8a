import type { Child } from "hono/jsx";
import type * as z from "zod";
import type { CallerContext, RequestContext } from "../../kernel/context.ts";
import { type Access, describeAccess, hasAccess } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import type { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import type { RoutedRequest } from "../api/endpoint.ts";
import { receiptRefusal } from "../changes.ts";
import type { ConsolePart, PanelSubjects, SignIn } from "../feature.ts";
import { readFields, readForm } from "./input.ts";
import { present } from "./present.tsx";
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
  signIn: SignIn;
}

export type Answer = View | Response | Refusal;

const NO_SIGN_IN = refuse("forbidden", "This gateway was built without a way to sign in.");

export function signInOf(parts: ConsolePart[]): SignIn | undefined {
  return parts.find(({ signIn }) => signIn)?.signIn;
}

function signedInRoute(
  { access, ...route }: Omit<ConsoleRoute, "answer"> & { access: Access },
  handle: (asked: PageRequest, body: IncomingBody) => Promise<Answer>,
  onRefusal: (context: CallerContext, refusal: Refusal) => Promise<Refusal> = async (_, refusal) => refusal,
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
        const answer = hasAccess(context.caller, access)
          ? await handle({ context, request, param, panels, signIn }, body)
          : refuse("forbidden", `This is for ${describeAccess(access)}.`);
        if (answer instanceof Response) return answer;
        const navigation = parts.flatMap(({ routes = [] }) => routes.flatMap(({ nav }) => nav ?? []));
        return present(
          context,
          request,
          isRefusal(answer) ? await onRefusal(context, answer) : answer,
          navigation,
        );
      });
    },
  };
}

/** A page for signed-in people. The handler runs again when a shard reports a newer epoch; see `asCaller`. */
export function page<Query>(
  route: { path: string; access: Access; query?: z.ZodType<Query>; nav?: Omit<NavEntry, "path" | "access"> },
  handle: (asked: PageRequest & { query: Query }) => Promise<Answer>,
): ConsoleRoute {
  const nav = route.nav && { ...route.nav, path: route.path, access: route.access };
  return signedInRoute({ ...route, method: "get", nav }, async (asked) => {
    const query = readFields(new URL(asked.request.url).searchParams, route.query);
    return isRefusal(query) ? query : handle({ ...asked, query: query.value });
  });
}

/** A form post by a signed-in person. A refusal is receipted as `gate.<name>`. End it with `redirect`. */
export function form<Body>(
  route: { path: string; name: string; access: Access; body?: z.ZodType<Body>; bodyLimit?: number },
  handle: (asked: PageRequest & { body: Body }) => Promise<Answer>,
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
