import * as z from "zod";
import { askChange } from "../../../app/changes.ts";
import { href } from "../../../app/console/paths.ts";
import { html, redirect } from "../../../app/console/reply.ts";
import { type ConsoleRoute, form, page } from "../../../app/console/route.ts";
import { Code, Facts, Notice, Text } from "../../../app/console/ui/components.tsx";
import { SignedOutPage } from "../../../app/console/ui/document.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { type AccountUse, type ConsentRequest, checkConsent, findAccount, targetOf } from "../account.ts";
import { demandedScope } from "../links.ts";
import { authorityOf } from "../oauth/discovery.ts";
import { authFaultRefusal } from "../oauth/transport.ts";

const linkSchema = z.object({ agent: z.string(), upstream: z.string(), more: z.string().optional() });

interface ConsentProps {
  context: CallerContext;
  use: AccountUse;
  link: z.infer<typeof linkSchema>;
}

function AccountConsent({ context, use, link }: ConsentProps): Markup {
  const { caller, snapshot } = context;
  const { agent, upstream } = link;
  const account = findAccount(snapshot, caller.id, use);
  const further = demandedScope(context, upstream, link.more);
  const isUsable = account?.grant && !further;
  const mayShare = isUsable && !account.agents.includes(agent);
  const others = account?.agents.filter((one) => one !== agent) ?? [];
  const scope = use.credential.scope ?? account?.scope;
  return (
    <SignedOutPage title={`Connect your ${upstream} account?`}>
      <Facts
        facts={{
          Agent: <Code>{agent}</Code>,
          "Acts as": <Code>{caller.id}</Code>,
          At: <Code>{use.upstream.baseUrl}</Code>,
          Account: account?.name && <Text>{account.name}</Text>,
          Scope: scope ? <Code>{scope}</Code> : null,
          "Further scope": further ? <Code>{further}</Code> : null,
          "Also used by": others.length > 0 && <Text>{others.join(", ")}</Text>,
        }}
      />
      {isUsable && !mayShare ? (
        <Notice tone="good">This agent can use your account already.</Notice>
      ) : (
        <Notice tone="warn">
          Whoever runs this agent will act there as you, as far as the policy allows. The agent never sees
          your tokens, and you can end this at any time.
        </Notice>
      )}
      <form method="post" action={href("/accounts/connect")} class="stack">
        {Object.entries({ ...link, target: targetOf(use) }).map(([name, value]) => (
          <input type="hidden" name={name} value={value} />
        ))}
        {mayShare && (
          <button type="submit" name="account" value={account.id} class="button primary">
            Allow
          </button>
        )}
        <button type="submit" class={isUsable ? "button" : "button primary"}>
          {isUsable ? "Connect again" : "Connect"}
        </button>
        <a class="button" href={href("/accounts")}>
          Cancel
        </a>
      </form>
    </SignedOutPage>
  );
}

const ask = page(
  { path: "/accounts/connect", access: PEOPLE, query: linkSchema },
  async ({ context, query }) => {
    const use = checkConsent(context.snapshot, context.caller.id, query);
    return isRefusal(use) ? use : html(<AccountConsent context={context} use={use} link={query} />);
  },
);

function connected(context: CallerContext, { agent, upstream }: ConsentRequest): Response {
  const notice = `Connected: ${agent} can now use your ${upstream} account. Have it try again.`;
  return redirect(context, href("/accounts"), notice);
}

async function leaveFor(url: string): Promise<Response> {
  const response = await html(
    <SignedOutPage title="Authorize the gateway">
      <a class="button primary" href={url}>
        Continue to {new URL(url).host}
      </a>
    </SignedOutPage>,
  );
  // Not a 303: the CSP's `form-action` would stop it.
  response.headers.set("Refresh", `0; url=${url}`);
  return response;
}

const consent = form(
  {
    path: "/accounts/connect",
    name: "account.connect",
    access: PEOPLE,
    body: linkSchema.extend({ target: z.string(), account: z.string().optional() }),
  },
  async ({ context, body: { account, more, ...consent } }) => {
    const { caller, snapshot, stubs, origin } = context;
    if (account) {
      const shared = await askChange(context, "shareAccount", { ...consent, account });
      return isRefusal(shared) ? shared : connected(context, consent);
    }
    const use = checkConsent(snapshot, caller.id, consent);
    if (isRefusal(use)) return use;
    const further = demandedScope(context, consent.upstream, more);
    // New tokens replace the old, so a step up asks again for what those allowed.
    const held = (further && findAccount(snapshot, caller.id, use)?.scope) || "";
    const authority = await authorityOf(use, `${held} ${further}`).catch(authFaultRefusal);
    if (isRefusal(authority)) return authority;
    const url = await askControl(stubs, "beginAccountFlow", {
      person: caller.id,
      consent,
      authority,
      origin,
    });
    return isRefusal(url) ? url : leaveFor(url);
  },
);

const callback = page(
  { path: "/accounts/callback/:upstream", access: PEOPLE },
  async ({ context, request, param }) => {
    const input = { upstream: param("upstream"), query: new URL(request.url).search };
    const finished = await askChange(context, "finishAccountFlow", input);
    return isRefusal(finished) ? finished : connected(context, finished.result);
  },
);

export const accountConnectRoutes: ConsoleRoute[] = [ask, consent, callback];
