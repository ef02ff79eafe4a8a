import type { Subject } from "./action/action.ts";
export const KILL_SCOPE = /^(all|(agent|upstream|operation):.+)$/;

export interface Coverage {
  scope: string;
  mode: "all" | "writes";
}

export interface Kill extends Coverage {
  id: string;
  reason: string;
  engaged_by: string;
  engaged_at: string;
  released_by: string | null;
  released_at: string | null;
  release_reason: string | null;
}

/** Ends, for good, every grant in its scope that was issued before it. */
export interface Voiding extends Coverage {
  epoch: number;
  at: number;
  /** Completes "The grant is void because …". */
  cause: string;
  /** Whether actions still waiting end too, since what their approvers would read is out of date. */
  endsPending: boolean;
}

/** What a scope is compared with. */
export interface Reach {
  agent: string;
  upstream: string;
  subjects: Pick<Subject, "operation" | "type" | "formerly">[];
}

export function isWrite(type: string): boolean {
  return type !== "read";
}

export function covers({ scope, mode }: Coverage, reach: Reach): boolean {
  const coversCall =
    scope === "all" || scope === `agent:${reach.agent}` || scope === `upstream:${reach.upstream}`;
  return reach.subjects.some(
    ({ operation, type, formerly }) =>
      (coversCall ||
        scope === `operation:${operation}` ||
        (formerly && scope === `operation:${formerly.operation}`)) &&
      (mode === "all" || isWrite(type)),
  );
}
