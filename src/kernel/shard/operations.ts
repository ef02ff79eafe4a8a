import { activityPart } from "../../features/activity/shard/index.ts";
import { evidencePart } from "../../features/archive/shard/index.ts";
import { reviewPart } from "../../features/review/shard/index.ts";
import { workPart } from "../../features/work/shard/index.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import { metaSchema } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import { actionViews, readAction, untilDecided } from "./action-reads.ts";
import { expireActions } from "./action-status.ts";
import { actionsSchema } from "./actions.ts";
import { admit } from "./admit.ts";
import { approve, cancel, deny } from "./approvals.ts";
import { attemptsSchema, openCalls } from "./attempts.ts";
import { budgetsSchema, pruneBudgets } from "./budgets.ts";
import { consolePart } from "./console-part.ts";
import { closeFloods, floodsSchema } from "./floods.ts";
import { shardLedgerReads } from "./ledger-reads.ts";
import { mcpPart } from "./mcp/index.ts";
import { noncesSchema } from "./nonces.ts";
import { propose } from "./propose.ts";
import { recordOnce } from "./refusals.ts";
import { runsSchema } from "./runs.ts";
import { leased, type ShardPart, type ShardScope, unleased } from "./scope.ts";
import { settleAttempt, settleOverdue } from "./settle.ts";
import { standingPart } from "./standing/index.ts";

const parts: ShardPart[] = [
  consolePart,
  standingPart,
  mcpPart,
  activityPart,
  evidencePart,
  reviewPart,
  workPart,
];

export const shardSchemas: Schema[] = [
  metaSchema,
  ledgerSchema,
  actionsSchema,
  attemptsSchema,
  noncesSchema,
  runsSchema,
  budgetsSchema,
  floodsSchema,
  ...parts.flatMap(({ schemas }) => schemas),
];

/** Everything that a shard can be asked. */
export const shardOperations = {
  hearEpoch: unleased(({ lease, waiters }, { epoch }: { epoch: number }) => {
    lease.hear(epoch);
    waiters.wakeAll();
    return true;
  }),
  confirmEpoch: leased((_shard, _input: null) => null),
  admit: leased(admit),
  propose: leased(propose),
  settle: unleased(settleAttempt),
  recordRefusal: leased(recordOnce),
  approve: leased(approve),
  deny: leased(deny),
  cancel: leased(cancel),
  readAction: leased(readAction),
  listActions: leased(actionViews),
  awaitDecision: unleased(untilDecided),
  callsInFlight: unleased(({ sql }, _input: null) => openCalls(sql)),
  ...shardLedgerReads,
  ...consolePart.operations,
  ...standingPart.operations,
  ...mcpPart.operations,
  ...activityPart.operations,
  ...evidencePart.operations,
  ...reviewPart.operations,
  ...workPart.operations,
};

export type ShardOperations = typeof shardOperations;

export const shardChores: Record<string, AlarmJob<ShardScope>> = {
  settleOverdue,
  expireActions,
  closeFloods,
  pruneBudgets,
  ...Object.fromEntries(parts.flatMap(({ chores }) => Object.entries(chores))),
};
