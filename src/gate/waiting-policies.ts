import * as z from "zod";
import { activatePolicy } from "../state/control/policies.ts";
import type { WaitingChange } from "../state/control/quorum.ts";
import { askControl, type Links } from "../state/links.ts";

const activationSchema = z.object({ text: z.string() });

export interface WaitingPolicy extends WaitingChange {
  text: string;
}

/** The policies that wait for another admin. */
export async function waitingPolicies(links: Links): Promise<WaitingPolicy[]> {
  return (await askControl(links, "waitingChanges", null))
    .filter(({ operation }) => operation === activatePolicy.operation)
    .map((change) => ({ ...change, text: activationSchema.parse(change.input).text }));
}
