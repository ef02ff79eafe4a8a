import type { CallerContext, RequestContext } from "./context.ts";
import type { Change } from "./control/change.ts";
import type { ControlScope } from "./control/scope.ts";
import type { Credentials } from "./identify.ts";
import type { LedgerFollower } from "./ledger/watching.ts";
import type { PolicyKeys } from "./model/policy/keys.ts";
import type { Policy } from "./model/policy/policy.ts";
import type { UserCredential } from "./model/policy/schema/credential.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import type { Refusal } from "./model/refusal.ts";
import type { McpUpstream } from "./protocols/mcp/request.ts";
import type { Tool } from "./protocols/mcp/tools.ts";
import type { AlarmJob } from "./runtime/alarm-jobs.ts";
import type { Schema } from "./runtime/sql.ts";
import type { CallFacts, StoredAction } from "./shard/actions.ts";
import type { Admission } from "./shard/admission.ts";
import type { Grant } from "./shard/grants.ts";
import type { LeasedShard, ShardOperation, ShardScope } from "./shard/scope.ts";

/**
 * All the points at which a feature reaches the kernel. The shells add theirs (routes and pages) in
 * app/feature.ts. The functions run once for each object or isolate, so their closures hold its state.
 */
export interface Feature {
  policyKeys?: PolicyKeys;
  shard?(): ShardPart;
  control?(): ControlPart;
  toolGuard?(): ToolGuard;
  authenticator?(): Authenticator;
  userAccounts?(): UserAccounts;
  /** True keeps each call's trace context and times beside its receipt. */
  tracesCalls?(policy: Policy): boolean;
}

/** What a feature adds to every shard. It declares its operations' types by extending `ShardOperations`. */
export interface ShardPart {
  schemas?: Schema[];
  operations?: Record<string, ShardOperation>;
  jobs?: Record<string, AlarmJob<ShardScope>>;
  follower?: LedgerFollower;
  /** Runs inside admission, on a call that has its grant. A refusal spends nothing. */
  checkGrant?(shard: LeasedShard, admission: Admission, grant: Grant): Refusal | null;
  /** Runs before a person's approval is recorded. */
  checkApproval?(shard: LeasedShard, action: StoredAction): Refusal | null;
  /** True keeps standing grants from covering this request, so that people see it. */
  disputes?(shard: LeasedShard, call: CallFacts): boolean;
}

/** What a feature adds to Control. It declares its operations' types by extending `ControlOperations`. */
export interface ControlPart {
  schemas?: Schema[];
  operations?: Record<string, (control: ControlScope, input: never) => unknown>;
  jobs?: Record<string, AlarmJob<ControlScope>>;
  follower?: LedgerFollower;
  /** Its changes that can wait for a second admin. */
  quorumChanges?: Change<unknown, unknown>[];
  /** Runs between a change and its acknowledgement. A crash can skip it, so an alarm job should do the same. */
  afterChange?(control: ControlScope): void;
}

/** Lets a feature hold back an MCP server's tools by how the server defines them. */
export interface ToolGuard {
  /** Refuses a call on what is known already, without asking anyone. */
  refusalOf(context: CallerContext, operation: string): Refusal | null;
  /** Whether the server must list its tools before this call, for `recheck`. */
  isDue(context: CallerContext, upstream: McpUpstream, operation: string): boolean;
  recheck(
    context: CallerContext,
    upstream: McpUpstream,
    operation: string,
    listed: Tool[] | Refusal,
  ): Promise<Refusal | null>;
  /** The names of the listed tools that no agent may be shown. */
  withheld(context: CallerContext, upstream: McpUpstream, listed: Tool[]): Promise<Set<string>>;
}

/** Lets a feature identify callers by something other than a Countersign key. */
export interface Authenticator {
  /**
   * Null if the bearer is not of its kind. A made-up one must end here, before it can reach a Durable Object.
   * It is asked on every request, so it remembers what it has checked.
   */
  authenticate(
    context: RequestContext,
    bearer: string,
    request: Request,
  ): Promise<Credentials | Refusal | null>;
  /** The `WWW-Authenticate` value that tells an unknown caller how to sign in, if there is a way. */
  challenge?(context: RequestContext, request: Request): Promise<string | null>;
}

/** A person's own account at an upstream. */
export interface UserAccount {
  /** Differs for another person, and for another account of theirs. Approvals are bound to it. */
  id: string;
  person: string;
  accessToken: string;
  /** The upstream has answered 401 or 403. A refusal is what the agent gets in place of that. */
  onRejected(response: Response): Promise<Refusal | undefined>;
}

/** Lets a feature supply the credential of an upstream whose type is `oauth_user`. */
export interface UserAccounts {
  /** Asked more than once for a call, so it remembers its tokens. */
  accountOf(
    context: CallerContext,
    agent: string,
    upstream: Upstream,
    credential: UserCredential,
  ): Promise<UserAccount | Refusal>;
}
