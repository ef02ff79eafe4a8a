import { formerNames } from "../../kernel/control/former-names.ts";
import { type ControlSnapshot, setting } from "../../kernel/control/snapshot.ts";
import { MINUTE } from "../../kernel/model/time.ts";
import { declaredPin } from "./declared.ts";

/** Limits how often a server that changes a tool in every listing can raise the epoch. */
const RENOTE_AFTER = MINUTE;

/** A pinned tool: what the policy says of it, and what has happened since. */
export interface Pin {
  operation: string;
  /** The server's URL and the tool's name, which no rename in a policy changes. Release 0.1.0 stored none. */
  source?: string;
  /** The hash in the policy. When that is edited, the rest starts afresh. */
  declared: string;
  /** The hash that the tool must have: the declared one, until an admin accepts another. */
  accepted: string;
  /** Whether the server has ever been seen to list the accepted definition. */
  seen: boolean;
  /** The latest other definition that it has listed. While there is one, the tool is blocked. */
  changed: { hash: string; at: number } | null;
  /** The epoch of the last acceptance, which outdates every earlier check. */
  acceptedEpoch: number;
}

export const PINS = setting<Record<string, Pin>>("mcp_pins", {});

/** Null for an operation that is not pinned. A pin stays with its tool under a new name, and with its name at a new URL. */
export function findPin(snapshot: ControlSnapshot, operation: string): Pin | null {
  const pin = declaredPin(snapshot.policy, operation);
  if (!pin) return null;
  const { source, declared } = pin;
  const stored = snapshot.get(PINS);
  const named = [operation, ...formerNames(snapshot, "operations", operation).toReversed()]
    .flatMap((name) => stored[name] ?? [])
    .filter((one) => one.declared === declared);
  const isSameTool = (one: Pin): boolean => one.source === source && one.declared === declared;
  const earlier = named.find(isSameTool) ?? Object.values(stored).find(isSameTool) ?? named[0];
  return { accepted: declared, seen: false, changed: null, acceptedEpoch: 0, ...earlier, ...pin };
}

export function allPins(snapshot: ControlSnapshot): Pin[] {
  return snapshot.policy.operations.flatMap(({ name }) => findPin(snapshot, name) ?? []);
}

/** Whether Control has yet to hear that the server lists the tool with this hash. */
export function isUnreported({ accepted, seen, changed }: Pin, hash: string, now: number): boolean {
  if (hash === accepted) return !seen;
  return !changed || (hash !== changed.hash && now >= changed.at + RENOTE_AFTER);
}
