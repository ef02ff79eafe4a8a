import { type ControlSnapshot, setting } from "../../kernel/control/snapshot.ts";
import { MINUTE } from "../../kernel/model/time.ts";

/** Limits how often a server that changes a tool in every listing can raise the epoch. */
const RENOTE_AFTER = MINUTE;

/** A pinned tool: what the policy says of it, and what has happened since. */
export interface Pin {
  operation: string;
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

/** Null for an operation that is not pinned. */
export function findPin(snapshot: ControlSnapshot, operation: string): Pin | null {
  const dot = operation.indexOf(".");
  const settings = snapshot.policy.upstreams.get(operation.slice(0, dot))?.settings;
  const declared = settings?.protocol === "mcp" && settings.operations[operation.slice(dot + 1)]?.pin;
  if (!declared) return null;
  const stored = snapshot.get(PINS)[operation];
  if (stored?.declared === declared) return stored;
  return { operation, declared, accepted: declared, seen: false, changed: null, acceptedEpoch: 0 };
}

export function allPins(snapshot: ControlSnapshot): Pin[] {
  return snapshot.policy.operations.flatMap(({ name }) => findPin(snapshot, name) ?? []);
}

/** Whether Control has yet to hear that the server lists the tool with this hash. */
export function isUnreported({ accepted, seen, changed }: Pin, hash: string, now: number): boolean {
  if (hash === accepted) return !seen;
  return !changed || (hash !== changed.hash && now >= changed.at + RENOTE_AFTER);
}
