import * as z from "zod";
import { href } from "../../../app/console/paths.ts";
import { html, seeOther } from "../../../app/console/reply.ts";
import { type ConsoleRoute, form, page } from "../../../app/console/route.ts";
import { Code, Facts, Notice, Text } from "../../../app/console/ui/components.tsx";
import { SignedOutPage } from "../../../app/console/ui/document.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { signInSettings } from "../../../app/sign-in.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { formatDuration } from "../../../kernel/model/time.ts";
import { type AuthorizationRequest, answerUrl, mintCode, readAuthorization } from "../authorization.ts";
import { isLoopback } from "../clients.ts";
import { CLI_KEY_LASTS } from "../control/cli-key.ts";
import { OAuthError } from "../errors.ts";

function Destination({ redirect }: { redirect: string }): Markup {
  const url = new URL(redirect);
  if (url.protocol === "https:") return <Code>{url.host}</Code>;
  return (
    <>
      <Code>{isLoopback(url) ? url.host : `${url.protocol}//${url.host}`}</Code>, a program on this computer
    </>
  );
}

interface ConsentProps {
  context: CallerContext;
  request: AuthorizationRequest;
  resource: string;
  query: URLSearchParams;
}

function ConsentPage({ context: { caller, snapshot }, request, resource, query }: ConsentProps): Markup {
  const { client, redirect, issuer } = request;
  const lasts = (client && signInSettings(snapshot)?.agents?.reauthenticate) || CLI_KEY_LASTS;
  return (
    <SignedOutPage title={client ? "Connect a host?" : "Sign in the command line?"}>
      <Facts
        facts={{
          Host: client && <Text>{client.host.name}</Text>,
          "Published by":
            client && (client.site ? <Code>{client.site}</Code> : "Unknown. It chose its own name."),
          "Returns to": <Destination redirect={redirect} />,
          Reaches: client && (resource === issuer ? "Every MCP endpoint here" : <Code>{resource}</Code>),
          You: <Code>{caller.id}</Code>,
          "Your roles": <Text>{caller.roles.join(", ") || "None"}</Text>,
          Lasts: formatDuration(lasts),
        }}
      />
      <Notice tone="warn">
        {client
          ? "It will call tools as your agent, with your roles. It cannot approve or administer. Allow it only if you have just started this from that host."
          : "The program gets a key that acts as you, and can approve and administer as you can. Allow it only if you have just run countersign login yourself. No editor or agent needs this."}
      </Notice>
      <form method="post" action={href("/connect")} class="stack">
        <input type="hidden" name="request" value={query.toString()} />
        <button type="submit" name="decision" value="allow" class="button primary">
          Allow
        </button>
        <button type="submit" name="decision" value="deny" class="button">
          Deny
        </button>
      </form>
    </SignedOutPage>
  );
}

function returnPage(title: string, text: string, url: string, status?: number): Promise<Response> {
  return html(
    <SignedOutPage title={title}>
      <p class="muted">
        <Text>{text}</Text>
      </p>
      <a class="button" href={url}>
        <span>
          Return to <Destination redirect={url} />
        </span>
      </a>
    </SignedOutPage>,
    status,
  );
}

const ask = page({ path: "/connect", access: PEOPLE }, async ({ context, request: { url } }) => {
  const query = new URL(url).searchParams;
  const request = await readAuthorization(context, query);
  if (isRefusal(request)) return request;
  const { asked } = request;
  if (!(asked instanceof OAuthError)) {
    // The person allows the address that they were shown, whatever the host's document says by then.
    query.set("redirect_uri", request.redirect);
    return html(<ConsentPage context={context} request={request} resource={asked.resource} query={query} />);
  }
  // Anyone can register any site, so going there unasked would make this an open redirector.
  const back = answerUrl(request, asked);
  return isLoopback(new URL(back))
    ? seeOther(back)
    : returnPage("The host's request is not valid", asked.error_description, back, 400);
});

const decide = form(
  {
    path: "/connect",
    name: "connection.open",
    access: PEOPLE,
    body: z.object({ request: z.string(), decision: z.enum(["allow", "deny"]) }),
  },
  async ({ context, body }) => {
    const request = await readAuthorization(context, new URLSearchParams(body.request));
    if (isRefusal(request)) return request;
    const asked =
      body.decision === "allow" ? request.asked : new OAuthError("access_denied", "The person declined.");
    const isRefused = asked instanceof OAuthError;
    const back = answerUrl(request, isRefused ? asked : { code: mintCode(context, request, asked) });
    const response = await returnPage(
      isRefused ? "Not connected" : "Allowed",
      "You can close this tab once the host has heard.",
      back,
    );
    // Not a 303: the CSP's `form-action` would stop it, and every further redirect that the host makes.
    response.headers.set("Refresh", `0; url=${back}`);
    return response;
  },
);

export const consentRoutes: ConsoleRoute[] = [ask, decide];
