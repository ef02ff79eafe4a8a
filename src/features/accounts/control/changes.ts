import {
  acknowledged,
  type Change,
  type Changed,
  type ChangeRequest,
  makeChange,
} from "../../../kernel/control/change.ts";
import type { Publication } from "../../../kernel/control/published.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { newId } from "../../../kernel/model/ids.ts";
import { hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted, shorten } from "../../../kernel/model/text.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import {
  type Account,
  accountsOf,
  allAccounts,
  type ConsentRequest,
  checkConsent,
  findAccount,
  targetOf,
} from "../account.ts";
import type { TokenHolder, UpstreamGrant } from "../oauth/grant.ts";
import { KEEP_IDLE_TOKENS } from "./refresh.ts";
import { discardGrant, revokeGrants } from "./sweep.ts";
import { deleteSealed, putSealed } from "./vault.ts";

function replace(
  { snapshot }: ControlScope,
  publication: Publication,
  person: string,
  before: Account | undefined,
  after: Account | null,
): void {
  const others = snapshot.get(accountsOf(person)).filter((one) => one !== before);
  publication.set(accountsOf(person), after ? [...others, after] : others);
}

interface NewConnection {
  consent: ConsentRequest;
  grant: UpstreamGrant;
  holder: TokenHolder | null;
  scope: string;
}

export const connectAccount: Change<NewConnection, ConsentRequest> = {
  operation: "gate.account.connect",
  access: PEOPLE,
  plan(control, { input: { consent, grant, holder, scope }, by, now }) {
    const use = checkConsent(control.snapshot, by, consent);
    if (isRefusal(use)) return use;
    const before = findAccount(control.snapshot, by, use);
    const tokenEndpoint = grant.server.token_endpoint;
    const subject = holder && hashJson([tokenEndpoint, holder.subject]);
    const continued =
      before?.tokenEndpoint === tokenEndpoint && before.subject === subject ? before : undefined;
    const slot = newId("tokens");
    const account: Account = {
      // Where the upstream does not say whose account it is, it may be another, and approvals must not carry over.
      id: continued && subject ? continued.id : newId("acct"),
      upstream: consent.upstream,
      target: targetOf(use),
      tokenEndpoint,
      subject,
      name: holder?.name ?? null,
      scope: shorten(scope, 2000),
      connectedAt: timestamp(now),
      grant: slot,
      agents: [...new Set([...(continued?.agents ?? []), consent.agent])],
    };
    const { id, upstream, agents } = account;
    return {
      details: { account: id, previous_account: before?.id ?? null, upstream, agents, scope: account.scope },
      apply(publication) {
        // The former tokens are not revoked: at many servers that would end the new ones too.
        if (before?.grant) deleteSealed(control, before.grant);
        putSealed(control, slot, grant, now + KEEP_IDLE_TOKENS);
        replace(control, publication, by, before, account);
        return consent;
      },
    };
  },
};

/** Lets one more agent use the account that the person was shown. */
export const shareAccount: Change<ConsentRequest & { account: string }, null> = {
  operation: "gate.account.consent",
  access: PEOPLE,
  plan(control, { input, by }) {
    const use = checkConsent(control.snapshot, by, input);
    if (isRefusal(use)) return use;
    const before = findAccount(control.snapshot, by, use);
    if (before?.id !== input.account || !before.grant)
      return refuse("conflict", "That account is no longer connected. Open the link again.");
    if (before.agents.includes(input.agent)) return { unchanged: null };
    return {
      details: { account: before.id, upstream: input.upstream, agent: input.agent },
      apply(publication) {
        replace(control, publication, by, before, { ...before, agents: [...before.agents, input.agent] });
        return null;
      },
    };
  },
};

/** With `agent`, only that agent's consent ends. */
export interface AccountEnding {
  id: string;
  agent?: string;
  reason?: string;
}

const end: Change<AccountEnding, UpstreamGrant[]> = {
  operation: "gate.account.end",
  access: PEOPLE,
  plan(control, { input: { id, agent, reason = null }, by }) {
    const { snapshot } = control;
    const actor = snapshot.principals.get(by);
    const found = allAccounts(snapshot).find(({ account }) => account.id === id);
    if (!found || !actor || (found.person !== by && !hasAccess(actor, RESPONDERS)))
      return refuse("not_found", `You have no account ${quoted(id)}.`);
    const { person, account } = found;
    if (agent !== undefined && !account.agents.includes(agent))
      return refuse("not_found", `${quoted(agent)} does not use that account.`);
    return {
      details: { account: id, person, upstream: account.upstream, agent: agent ?? null, reason },
      apply(publication) {
        const agents = account.agents.filter((one) => one !== agent);
        replace(control, publication, person, account, agent === undefined ? null : { ...account, agents });
        return agent === undefined ? discardGrant(control, account) : [];
      },
    };
  },
};

export async function endAccount(
  control: ControlScope,
  request: ChangeRequest<AccountEnding>,
): Promise<Changed<null> | Refusal> {
  const changed = await acknowledged(control, () => makeChange(control, end, request));
  if (isRefusal(changed)) return changed;
  await revokeGrants(control, changed.result);
  return { ...changed, result: null };
}
