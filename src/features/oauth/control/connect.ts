import { randomBytes } from "node:crypto";
import type { HostSettings } from "../../../app/sign-in.ts";
import type { Change } from "../../../kernel/control/change.ts";
import { enrol, findPrincipal, keyRecord } from "../../../kernel/control/principals.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { ACTIVE_KILLS, type ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import { PEOPLE, type Principal } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import type { Schema } from "../../../kernel/runtime/sql.ts";
import { hostTerms } from "../standing.ts";
import type { McpHost } from "../tokens.ts";
import { codeProblem, spendCode } from "./codes.ts";
import { type Renewal, storeConnection } from "./connections.ts";
import { keyToRenew, MAX_KEY_RECORDS } from "./renewal.ts";

const MAX_HOSTS = 20;
const KEY_LABEL = "connection";

export const hostsSchema: Schema = {
  name: "oauth_hosts",
  steps: [
    "CREATE TABLE connected_hosts (person TEXT, host TEXT, agent TEXT NOT NULL, PRIMARY KEY (person, host)) WITHOUT ROWID",
  ],
};

export interface HostConsent {
  person: string;
  host: McpHost;
}

/** The random end keeps a host from choosing an id that a rule names. */
function newAgentId({ principals }: ControlSnapshot, { person, host }: HostConsent): string {
  const words = host.name.toLowerCase().match(/[a-z0-9]+/g) ?? ["host"];
  for (;;) {
    const id = `${person.slice(0, 90)}.${words.join("-").slice(0, 24)}-${randomBytes(3).toString("hex")}`;
    if (!principals.has(id)) return id;
  }
}

/** `agent` is the one to resume, if the person has an active one for this host. */
function checkConsent(
  { snapshot, sql }: ControlScope,
  { person, host }: HostConsent,
): { owner: Principal; terms: HostSettings; agent: Principal | undefined } | Refusal {
  const owner = findPrincipal(snapshot, person);
  if (isRefusal(owner)) return owner;
  const terms = hostTerms(snapshot, owner);
  if (isRefusal(terms)) return terms;
  const query = "SELECT agent FROM connected_hosts WHERE person = ? AND host = ?";
  const [known] = sql.all<{ agent: string }>(query, person, host.id);
  const connected = [...snapshot.principals.values()].filter((one) => one.connected && one.owner === person);
  const agent = connected.find(({ id, active }) => active && id === known?.agent);

  const kills = snapshot.get(ACTIVE_KILLS);
  const killed = connected.filter(({ id }) => kills.some(({ scope }) => scope === `agent:${id}`));
  if (killed[0] && !killed.some((one) => one === agent))
    return refuse(
      "killed",
      `A kill covers your agent "${killed[0].id}". You can connect no other until it is released.`,
    );
  if (!agent && connected.filter(({ active }) => active).length >= MAX_HOSTS)
    return refuse(
      "conflict",
      `You have connected ${MAX_HOSTS} hosts. Ask an admin to deactivate one of their agents.`,
    );
  return { owner, terms, agent };
}

/** Lets the consent page give the reason, which a host would only log. */
export function connectionProblem(control: ControlScope, consent: HostConsent): Refusal | null {
  const checked = checkConsent(control, consent);
  return isRefusal(checked) ? checked : null;
}

/** Spends a code. The Worker has checked its ticket and its PKCE verifier. */
export const connectHost: Change<Ticket<"code"> & HostConsent, Renewal> = {
  operation: "gate.connection.open",
  access: PEOPLE,
  plan(control, { input, now }) {
    const checked = codeProblem(control, input) ?? checkConsent(control, input);
    if (isRefusal(checked)) return checked;
    const { owner, terms, agent } = checked;
    const { person, host, client, resource } = input;
    const id = agent?.id ?? newAgentId(control.snapshot, input);
    const endsAt = now + terms.reauthenticate;
    // No key has this hash. Only the connection's tokens lead to the record.
    const fresh = keyRecord(
      hashBytes(randomBytes(32)),
      { label: KEY_LABEL, expires_at: timestamp(endsAt) },
      now,
    );
    const { id: keyId = fresh.id, others } = keyToRenew(agent?.keys ?? [], KEY_LABEL, now);
    const key = { ...fresh, id: keyId };
    const ended = others.slice(0, Math.max(0, others.length + 1 - MAX_KEY_RECORDS));
    return {
      details: {
        principal: id,
        owner: person,
        host: host.name,
        resource,
        key_id: key.id,
        expires_at: key.expires_at,
        ended_keys: ended.map((one) => one.id),
      },
      onlyAdds: ended.length === 0,
      apply(publication) {
        spendCode(control, input);
        const facts = { id, roles: owner.roles, owner: person, created_at: timestamp(now) };
        const principal = agent ?? enrol(control, publication, { ...facts, kind: "agent", connected: true });
        publication.principal({ ...principal, keys: [...others.slice(ended.length), key] });
        control.sql.run("INSERT OR REPLACE INTO connected_hosts VALUES (?, ?, ?)", person, host.id, id);
        const connection = { agent: id, keyId, client, resource };
        const renewal = { connection, epoch: publication.epoch, generation: 0, endsAt };
        storeConnection(control, { ...renewal, person, host: host.name, refreshedAt: now });
        return renewal;
      },
    };
  },
};
