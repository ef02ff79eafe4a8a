import { settingsOf } from "../../../kernel/model/policy/keys.ts";
import { loadPolicy } from "../../../kernel/model/policy/load.ts";
import { unknownNames } from "../../../kernel/model/policy/people.ts";
import type { Problem } from "../../../kernel/model/policy/yaml-file.ts";
import type { PrincipalRecord } from "../../api/endpoints/principals.ts";
import { signInKeys } from "../../sign-in.ts";
import type { Client, Page } from "../client.ts";
import { Failure } from "../failure.ts";
import { policyKeys } from "../policy-file.ts";

async function allPrincipals(client: Client): Promise<PrincipalRecord[]> {
  const principals: PrincipalRecord[] = [];
  let cursor: string | undefined;
  do {
    const page = await client.get<Page<PrincipalRecord>>("/principals", { limit: 1000, cursor });
    principals.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor);
  return principals;
}

/** The roles and agents in a policy that nobody has. It is only advice, so it is left out if the gateway will not say. */
export async function nameWarnings(client: Client, text: string): Promise<Problem[]> {
  const policy = loadPolicy(text, policyKeys);
  if (Array.isArray(policy)) return [];
  try {
    // People get these roles when they sign in, and their hosts when they connect.
    const { roles: byGroup = {}, agents } = settingsOf(policy, signInKeys).sign_in ?? {};
    const registered = await allPrincipals(client);
    const people = [
      ...registered.filter(({ kind, active }) => kind === "person" && active),
      { roles: Object.values(byGroup).flat() },
    ];
    const mayConnect = people.filter(({ roles }) => agents?.for_roles.some((role) => roles.includes(role)));
    const expected = [
      { id: "", active: true, kind: "person" as const, roles: people.flatMap(({ roles }) => roles) },
      { id: "", active: true, kind: "agent" as const, roles: mayConnect.flatMap(({ roles }) => roles) },
    ];
    return unknownNames(text, policy, [...registered, ...expected]);
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}
