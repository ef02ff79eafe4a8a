import type { ShardPart } from "../../../kernel/feature.ts";
import { currentAction } from "../../../kernel/shard/action-status.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { leased, unleased } from "../../../kernel/shard/scope.ts";
import { attachEvidence } from "./attach.ts";
import { checkReviewedApproval, checkReviewedGrant } from "./checks.ts";
import { awaitingReviewer, evidenceOn, isRefuted, reviewEvidenceSchema } from "./evidence.ts";
import { chainsOf, heartbeatsSchema, recordHeartbeat } from "./heartbeats.ts";
import { readReviewInputs } from "./inputs.ts";

const operations = {
  readReviewInputs: leased(readReviewInputs),
  attachEvidence: leased(attachEvidence),
  approvalObstacle: leased((shard, { id }: { id: string }) => {
    const action = currentAction(shard, id);
    return (action && checkReviewedApproval(shard, action)?.detail) ?? null;
  }),
  evidenceOnAction: unleased(({ sql }, action: Pick<StoredAction, "id" | "agent" | "digest">) =>
    evidenceOn(sql, action),
  ),
  awaitingReviewer: leased(({ sql, now }, { reviewer, limit }: { reviewer: string; limit: number }) =>
    awaitingReviewer(sql, reviewer, now, limit),
  ),
  recordHeartbeat: leased(recordHeartbeat),
  heartbeatChains: leased((shard, { agent }: { agent: string }) => ({
    now: shard.now,
    chains: chainsOf(shard, agent),
  })),
};

type Operations = typeof operations;

declare module "../../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

export function reviewShard(): ShardPart {
  return {
    operations,
    schemas: [reviewEvidenceSchema, heartbeatsSchema],
    checkGrant: checkReviewedGrant,
    checkApproval: checkReviewedApproval,
    disputes: ({ sql }, call) => isRefuted(sql, call),
  };
}
