import * as z from "zod";
import { askControl, type Stubs } from "../runtime/stubs.ts";
import { activatePolicy } from "./policies.ts";
import type { WaitingChange } from "./quorum.ts";

const activationSchema = z.object({ text: z.string() });

export interface WaitingPolicy extends WaitingChange {
  text: string;
}

/** The policies that wait for another admin. */
export async function waitingPolicies(stubs: Stubs): Promise<WaitingPolicy[]> {
  return (await askControl(stubs, "waitingChanges", null))
    .filter(({ operation }) => operation === activatePolicy.operation)
    .map((change) => ({ ...change, text: activationSchema.parse(change.input).text }));
}
