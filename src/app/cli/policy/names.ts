import { loadPolicy } from "../../../kernel/model/policy/load.ts";
import { unknownNames } from "../../../kernel/model/policy/people.ts";
import type { Problem } from "../../../kernel/model/policy/yaml-file.ts";
import type { PrincipalRecord } from "../../api/endpoints/principals.ts";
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
    return unknownNames(text, policy, await allPrincipals(client));
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}
