import { hashBytes, hashPieces } from "../hash.ts";
import { CanonicalText, canonicalJson } from "../json/canonical.ts";
import type { Json, JsonObject } from "../json/value.ts";
import type { Denomination } from "../money.ts";
import { timestamp } from "../time.ts";
import type { Amount } from "./amount.ts";

export const MAX_TARGET_LENGTH = 2048;

/** A request in the one form that is judged, digested, stored and forwarded. */
export interface UpstreamRequest {
  upstream: string;
  method: string;
  /** Below the upstream's URL, still percent-encoded. */
  path: string;
  /** Without the `?`. */
  query: string;
  /** Headers that are part of the digest, by lower-case name. */
  bound: Record<string, string>;
  /** Headers that are forwarded without being part of it. */
  passed: Record<string, string>;
  body: Uint8Array;
}

export interface ActionParameters {
  path: JsonObject;
  query: JsonObject;
  /** Null when the gateway cannot parse it. */
  body: Json;
}

/** What a policy's expressions can read of a request. */
export interface RequestFacts extends ActionParameters {
  method: string;
  headers: Record<string, string>;
  /** Why the body could not be parsed. Reading it is then an error. */
  unreadable: string | null;
  /** Absent until the gateway has looked, and for a call whose policy reads none of it. */
  knowledge?: Knowledge;
}

/** What the gateway knows of a call that the agent cannot choose. */
export interface Knowledge {
  /** The replies of the look-ups that were made. */
  facts: JsonObject;
  /** The operation's other facts. Reading one is an error. */
  unread: string[];
  /** The context of the call's session. */
  session: JsonObject;
  /** A list is null once something is missing from it. Reading that is an error. */
  memory: Record<string, string[] | null>;
  /** No look-up was made, because the call is stopped whatever they would say. */
  skipped?: true;
}

/** One operation within a call. Most calls have one; a GraphQL document can have several. */
export interface Subject extends Denomination {
  operation: string;
  type: string;
  target: string | null;
  amount: Amount;
  /** What its operation was before a preset split or retyped it. */
  formerly?: { operation: string; type: string };
  /** The budgets whose `when` is false of it. */
  exempt?: string[];
}

export interface DescribedSubject extends Subject {
  /** False when the request matched no operation of the policy. */
  known: boolean;
  sensitivity: number;
  summary: string | null;
  facts: RequestFacts;
  /** The facts without which its target, amount, currency or summary cannot be worked out yet. */
  awaits?: string[];
}

/** A protocol's reading of a request. */
export interface Description {
  subjects: [DescribedSubject, ...DescribedSubject[]];
  parameters: ActionParameters;
  filesystemScope: string[];
  networkScope: string[];
  digest: string;
}

/** How often and when an action may run. */
export interface Allowance {
  count: number;
  notBefore: number;
  expiresAt: number;
  /** Set when the gateway runs it by itself once it is approved. */
  run?: "on_approval";
}

export interface Action {
  operation: string;
  target: string | null;
  parameters: ActionParameters;
  filesystem_scope: string[];
  network_scope: string[];
  execution_count: number;
  not_before: string;
  expires_at: string;
  request_digest: string;
  run?: "on_approval";
}

export interface SealedAction extends Allowance {
  /** The action as canonical JSON. */
  text: string;
  hash: string;
}

const HASHED_WHOLE = 64 * 1024;

/** An action before its count and window are known: those come with the grant. */
export class ActionShape {
  #members: { parameters: CanonicalText } | null;
  #sealed: (Allowance & { hash: string }) | null = null;

  constructor(description: Description, { operation, target }: Subject) {
    const members = {
      operation,
      target,
      parameters: new CanonicalText(canonicalJson(description.parameters)),
      filesystem_scope: description.filesystemScope,
      network_scope: description.networkScope,
      request_digest: description.digest,
    };
    this.#members = members;
  }

  /** Equal for two readings exactly when they would be the same action under the same grant. */
  hash(): string {
    return this.#with({}).hash;
  }

  /** Frees the parameters' text. Nothing can be hashed afterwards. */
  release(): void {
    this.#members = null;
  }

  #with(more: object): { text: string; hash: string } {
    if (!this.#members) throw new Error("The action's parameters have been released.");
    const { parameters } = this.#members;
    const text = canonicalJson({ ...this.#members, ...more });
    if (text.length <= HASHED_WHOLE) return { text, hash: hashBytes(text) };
    // Reading the joined text would copy the parameters, and a few such copies fill an isolate. JSON has no raw NUL.
    const around = canonicalJson({ ...this.#members, ...more, parameters: new CanonicalText("\0") });
    return { text, hash: hashPieces(around.split("\0").toSpliced(1, 0, parameters.text)) };
  }

  seal({ count, notBefore, expiresAt, run }: Allowance): SealedAction {
    const { text, hash } = this.#with({
      execution_count: count,
      not_before: timestamp(notBefore),
      expires_at: timestamp(expiresAt),
      ...(run && { run }),
    });
    this.#sealed = { count, notBefore, expiresAt, ...(run && { run }), hash };
    return { ...this.#sealed, text };
  }

  /** A call is mostly admitted with the allowance that it was last sealed with. */
  hashWith(allowance: Allowance): string {
    const last = this.#sealed;
    const keys = ["count", "notBefore", "expiresAt", "run"] as const;
    return last && keys.every((key) => last[key] === allowance[key]) ? last.hash : this.seal(allowance).hash;
  }
}
