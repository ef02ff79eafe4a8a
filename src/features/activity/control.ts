import { type Change, changeOperation } from "../../kernel/control/change.ts";
import type { ControlPart } from "../../kernel/control/part.ts";
import type { ControlScope } from "../../kernel/control/scope.ts";
import { type Follower, receiptsAt } from "../../kernel/ledger/follower.ts";
import { watchLedger } from "../../kernel/ledger/watching.ts";
import { ADMINS } from "../../kernel/model/principal.ts";
import { controlNotice } from "../notifications/control-events.ts";
import { startDeliveries } from "../notifications/delivery.ts";
import { outboxSchema, outboxStatus } from "../notifications/outbox.ts";
import { ageIndex } from "./index/index-ageing.ts";
import { fillIndex, restartIndexing } from "./index/indexing.ts";

function followerOf(control: ControlScope): Follower {
  return { ...control, home: "control", recentSnapshot: async () => control.snapshot };
}

async function notify(control: ControlScope): Promise<number | null> {
  const follower = followerOf(control);
  await watchLedger(follower, { noticeOf: controlNotice });
  return startDeliveries(follower);
}

const recordIndexRebuild: Change<null, null> = {
  operation: "gate.index.rebuild",
  access: ADMINS,
  plan: () => ({ details: {}, apply: () => null }),
};

export const activityPart = {
  schemas: [outboxSchema],
  operations: {
    receiptsAt: ({ ledger }: ControlScope, positions: number[]) => receiptsAt(ledger, positions),
    outboxStatus: ({ sql }: ControlScope, receivers: string[]) => outboxStatus(sql, receivers),
    recordIndexRebuild: changeOperation(recordIndexRebuild),
    restartIndexing: ({ sql, commit }: ControlScope, _input: null) => commit(() => restartIndexing(sql)),
  },
  chores: {
    notify,
    fillIndex: (control) => fillIndex(followerOf(control)),
    ageIndex: (control) => ageIndex(followerOf(control)),
  },
  quorumChanges: [],
} satisfies ControlPart;
