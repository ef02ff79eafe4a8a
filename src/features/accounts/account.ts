import { formerNames } from "../../kernel/control/former-names.ts";
import { type ControlSnapshot, type Setting, setting } from "../../kernel/control/snapshot.ts";
import { isOwner } from "../../kernel/model/action/quorum.ts";
import { hashJson } from "../../kernel/model/hash.ts";
import type { UserCredential } from "../../kernel/model/policy/schema/credential.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import type { Principal } from "../../kernel/model/principal.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";

/** A person's account at an upstream. It holds no secret, so every Worker has a copy. */
export interface Account {
  /** It outlasts connecting again only if the upstream shows that it is the same account. */
  id: string;
  upstream: string;
  /** See `targetOf`. */
  target: string;
  tokenEndpoint: string;
  /** A hash of the upstream's id for the account, and what it is called there. Null where it does not say. */
  subject: string | null;
  name: string | null;
  scope: string;
  connectedAt: string;
  /** Where its tokens are in the vault. Null once they have lapsed. */
  grant: string | null;
  /** Those that the person has consented for. */
  agents: string[];
}

export function accountsOf(person: string): Setting<Account[]> {
  return setting(`accounts:${person}`, []);
}

/** An upstream as one agent reaches it. */
export interface AccountUse {
  upstream: Upstream;
  credential: UserCredential;
}

export function accountUseOf(upstream: Upstream | undefined, agent: string): AccountUse | null {
  if (!upstream) return null;
  const { credential: shared, agent_credentials: byAgent } = upstream.settings;
  const credential = Object.hasOwn(byAgent, agent) ? byAgent[agent] : shared;
  return credential?.type === "oauth_user" ? { upstream, credential } : null;
}

/** All that a person consents to: where their tokens come from, what they allow, and where they go. */
export function targetOf({ upstream: { settings, hosts }, credential }: AccountUse): string {
  const { authorize_url = null, token_url = null, client_id = null, scope = null } = credential;
  const elsewhere = [...hosts.values()].flatMap((host) => (host.takesCredential ? host.baseUrl : []));
  const binding = (settings.protocol === "http" && settings.binding) || null;
  const url = new URL(settings.url).href;
  return hashJson([url, elsewhere.sort(), binding, authorize_url, token_url, client_id, scope]);
}

function isAt(snapshot: ControlSnapshot, account: Account, { name }: Upstream): boolean {
  return account.upstream === name || formerNames(snapshot, "upstreams", name).includes(account.upstream);
}

export function findAccount(
  snapshot: ControlSnapshot,
  person: string,
  use: AccountUse,
  target = targetOf(use),
): Account | undefined {
  return snapshot
    .get(accountsOf(person))
    .find((one) => one.target === target && isAt(snapshot, one, use.upstream));
}

export function userCredentialsOf({ policy }: ControlSnapshot): AccountUse[] {
  return [...policy.upstreams.values()].flatMap((upstream) =>
    [upstream.settings.credential, ...Object.values(upstream.settings.agent_credentials)].flatMap(
      (credential) => (credential?.type === "oauth_user" ? { upstream, credential } : []),
    ),
  );
}

/** What the active policy uses an account for. Nothing, once its upstream has moved or gone. */
export function presentUse(snapshot: ControlSnapshot, account: Account): AccountUse | undefined {
  return userCredentialsOf(snapshot).find(
    (use) => isAt(snapshot, account, use.upstream) && targetOf(use) === account.target,
  );
}

/** The active person who owns an active agent. */
export function activeOwnerOf({ principals }: ControlSnapshot, agentId: string): Principal | undefined {
  const agent = principals.get(agentId);
  if (agent?.kind !== "agent" || !agent.active || !agent.owner) return undefined;
  const owner =
    principals.get(agent.owner) ?? [...principals.values()].find(({ id }) => isOwner(id, agent.owner));
  return owner?.kind === "person" && owner.active ? owner : undefined;
}

/** What a connect link names. */
export interface ConsentRequest {
  agent: string;
  upstream: string;
  /** The target that the person was shown. */
  target?: string;
}

/** Refuses all but the agent's owner. */
export function checkConsent(
  snapshot: ControlSnapshot,
  person: string,
  { agent, upstream, target }: ConsentRequest,
): AccountUse | Refusal {
  if (activeOwnerOf(snapshot, agent)?.id !== person)
    return refuse(
      "forbidden",
      `Only the owner of ${quoted(agent)} can connect an account for it, and you are signed in as "${person}".`,
    );
  const use = accountUseOf(snapshot.policy.upstreams.get(upstream), agent);
  if (!use)
    return refuse("not_found", `There is no upstream ${quoted(upstream)} that takes your own account.`);
  return target === undefined || target === targetOf(use)
    ? use
    : refuse(
        "conflict",
        `The address or the sign-in of "${upstream}" has just changed. Open the link again.`,
      );
}

/** Every account, with its person. */
export function allAccounts(snapshot: ControlSnapshot): { person: string; account: Account }[] {
  return [...snapshot.principals.values()]
    .filter(({ kind }) => kind === "person")
    .flatMap(({ id }) => snapshot.get(accountsOf(id)).map((account) => ({ person: id, account })));
}
