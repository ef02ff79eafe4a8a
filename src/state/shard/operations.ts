import type { Chore } from "../chores.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import { metaSchema } from "../meta.ts";
import type { Schema } from "../sql.ts";
import { awaitDecision, listActions, readAction } from "./action-reads.ts";
import { expireActions } from "./action-status.ts";
import { actionsSchema } from "./actions.ts";
import { activityPart } from "./activity/index.ts";
import { admit } from "./admit.ts";
import { approve, cancel, deny } from "./approvals.ts";
import { attemptsSchema, callsInFlight } from "./attempts.ts";
import { budgetsSchema, pruneBudgets } from "./budgets.ts";
import { consolePart } from "./console/index.ts";
import { evidencePart } from "./evidence/index.ts";
import { closeFloods, floodsSchema } from "./floods.ts";
import { shardLedgerReads } from "./ledger-reads.ts";
import { mcpPart } from "./mcp/index.ts";
import { noncesSchema } from "./nonces.ts";
import { propose } from "./propose.ts";
import { recordOnce } from "./refusals.ts";
import { reviewPart } from "./review/index.ts";
import { runsSchema } from "./runs.ts";
import { gated, type ShardPart, type ShardScope, ungated } from "./scope.ts";
import { settle, settleOverdue } from "./settle.ts";
import { standingPart } from "./standing/index.ts";
import { workPart } from "./work/index.ts";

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
  hearEpoch: ungated(({ lease, waiters }, { epoch }: { epoch: number }) => {
    lease.hear(epoch);
    waiters.wakeAll();
    return true;
  }),
  confirmEpoch: gated((_shard, _input: null) => null),
  admit: gated(admit),
  propose: gated(propose),
  settle: ungated(settle),
  recordRefusal: gated(recordOnce),
  approve: gated(approve),
  deny: gated(deny),
  cancel: gated(cancel),
  readAction: gated(readAction),
  listActions: gated(listActions),
  awaitDecision: ungated(awaitDecision),
  callsInFlight: ungated(({ sql }, _input: null) => callsInFlight(sql)),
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

export const shardChores: Record<string, Chore<ShardScope>> = {
  settleOverdue,
  expireActions,
  closeFloods,
  pruneBudgets,
  ...Object.fromEntries(parts.flatMap(({ chores }) => Object.entries(chores))),
};
