import type { StoredAction } from "../actions.ts";
import { gated, type ShardPart, ungated } from "../scope.ts";
import { attachEvidence } from "./attach.ts";
import { readDossier } from "./dossier.ts";
import { awaitingReviewer, evidenceOn, reviewEvidenceSchema } from "./evidence.ts";
import { chainsOf, heartbeatsSchema, recordHeartbeat } from "./heartbeats.ts";

export const reviewPart = {
  schemas: [reviewEvidenceSchema, heartbeatsSchema],
  operations: {
    readDossier: gated(readDossier),
    attachEvidence: gated(attachEvidence),
    evidenceOnAction: ungated(({ sql }, action: Pick<StoredAction, "id" | "agent" | "digest">) =>
      evidenceOn(sql, action),
    ),
    awaitingReviewer: gated(({ sql, now }, { reviewer, limit }: { reviewer: string; limit: number }) =>
      awaitingReviewer(sql, reviewer, now, limit),
    ),
    recordHeartbeat: gated(recordHeartbeat),
    heartbeatChains: gated((shard, { agent }: { agent: string }) => ({
      now: shard.now,
      chains: chainsOf(shard, agent),
    })),
  },
  chores: {},
} satisfies ShardPart;
