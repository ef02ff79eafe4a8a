import { ADMINS } from "../../../core/principal.ts";
import { startDeliveries } from "../../activity/delivery.ts";
import { type Follower, receiptsAt } from "../../activity/follower.ts";
import { fillIndex, restartIndexing } from "../../activity/indexing.ts";
import { outboxSchema, outboxStatus } from "../../activity/outbox.ts";
import { watchLedger } from "../../activity/watching.ts";
import { type Change, changeOperation } from "../change.ts";
import type { ControlPart } from "../part.ts";
import type { ControlScope } from "../scope.ts";
import { ageIndex } from "./index-ageing.ts";
import { controlNotice } from "./notices.ts";

function followerOf(control: ControlScope): Follower {
  return { ...control, home: "control", recentDirectory: async () => control.directory };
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
