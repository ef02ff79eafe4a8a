import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { leased, type ShardPart, unleased } from "../../../kernel/shard/scope.ts";
import { attachEvidence } from "./attach.ts";
import { awaitingReviewer, evidenceOn, reviewEvidenceSchema } from "./evidence.ts";
import { chainsOf, heartbeatsSchema, recordHeartbeat } from "./heartbeats.ts";
import { readReviewInputs } from "./inputs.ts";

export const reviewPart = {
  schemas: [reviewEvidenceSchema, heartbeatsSchema],
  operations: {
    readReviewInputs: leased(readReviewInputs),
    attachEvidence: leased(attachEvidence),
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
  },
  chores: {},
} satisfies ShardPart;
