import { Hono } from "hono";
import { trimTrailingSlash } from "hono/trailing-slash";
import { faultRefusal, type RequestContext } from "../../kernel/context.ts";
import type { Feature } from "../../kernel/feature.ts";
import { PEOPLE } from "../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../kernel/model/refusal.ts";
import { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import type { App } from "../api/app.ts";
import type { ConsolePart } from "../feature.ts";
import { approvalsConsole } from "./approvals/index.ts";
import { assetRoute } from "./assets.ts";
import { budgetsConsole } from "./budgets.tsx";
import { changesConsole } from "./changes.tsx";
import { killConsole } from "./kill/index.ts";
import { BASE } from "./paths.ts";
import { policyConsole } from "./policy/index.ts";
import { presentSignedOut } from "./present.tsx";
import { principalsConsole } from "./principals/index.ts";
import { type ConsoleRoute, page, signInOf } from "./route.ts";
import { liveScript } from "./scripts/live.ts";
import { morphScript } from "./scripts/morph.ts";
import { pageScript } from "./scripts/page.ts";
import { componentStyles } from "./styles/components.ts";
import { formStyles } from "./styles/forms.ts";
import { layoutStyles } from "./styles/layout.ts";
import { themeStyles } from "./styles/theme.ts";

const OWN_PARTS: ConsolePart[] = [
  {
    styles: themeStyles + layoutStyles + componentStyles + formStyles,
    script: pageScript + morphScript + liveScript,
  },
  approvalsConsole,
  budgetsConsole,
  killConsole,
  principalsConsole,
  changesConsole,
  policyConsole,
];

const CROSS_SITE = refuse("forbidden", "This form was sent from another site. Nothing was changed.");

/** Upstreams' replies share this origin, so scripts and styles are held to the console's own folder. */
function securityHeaders({ origin }: RequestContext): Record<string, string> {
  const assets = `${origin}${BASE}/assets/`;
  return {
    "Content-Security-Policy": `default-src 'none'; script-src ${assets}; style-src ${assets}; img-src ${assets}; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    // Under `no-referrer` a browser would send `Origin: null` with our own forms.
    "Referrer-Policy": "same-origin",
  };
}

async function serve(
  requestContext: RequestContext,
  parts: ConsolePart[],
  route: ConsoleRoute,
  request: Request,
  params: Record<string, string>,
): Promise<Response> {
  const body = new IncomingBody(request, requestContext.memory);
  // The defence against forged forms: browsers name the sending origin on every POST, and no page can change it.
  const isForged = route.method === "post" && request.headers.get("origin") !== requestContext.origin;
  const outcome = isForged
    ? CROSS_SITE
    : await route
        .answer(requestContext, { request, params, body }, parts)
        .catch((error) => faultRefusal("console", error));
  requestContext.memory.release();
  const response = isRefusal(outcome)
    ? await presentSignedOut(requestContext, request, outcome, signInOf(parts))
    : outcome;
  for (const [name, value] of Object.entries(securityHeaders(requestContext)))
    response.headers.set(name, value);
  if (!response.headers.has("Cache-Control")) response.headers.set("Cache-Control", "no-store");
  return response;
}

const noSuchPage = page({ path: "/*", access: PEOPLE }, async () =>
  refuse("not_found", "There is no such page."),
);

export async function createConsole(features: Feature[]): Promise<App> {
  const parts = [
    ...OWN_PARTS,
    ...(await Promise.all(features.flatMap((feature) => feature.console?.() ?? []))),
  ];
  const app: App = new Hono();
  app.use(trimTrailingSlash({ alwaysRedirect: true }));
  for (const route of [assetRoute(parts), ...parts.flatMap(({ routes = [] }) => routes), noSuchPage]) {
    app.on(route.method, route.path, ({ req, env: requestContext }) => {
      const reply = serve(requestContext, parts, route, req.raw, req.param());
      // A change is finished and receipted even if the browser leaves.
      requestContext.waitUntil(reply);
      return reply;
    });
  }
  return app;
}
