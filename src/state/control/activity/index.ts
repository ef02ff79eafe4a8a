import { ADMINS } from "../../../core/principal.ts";
import { type Follower, receiptsAt } from "../../activity/follower.ts";
import { fillIndex, restartIndexing } from "../../activity/indexing.ts";
import { type Change, changeOperation } from "../change.ts";
import type { ControlPart } from "../part.ts";
import type { ControlScope } from "../scope.ts";
import { ageIndex } from "./index-ageing.ts";

function followerOf(control: ControlScope): Follower {
  return { ...control, home: "control", recentDirectory: async () => control.directory };
}

const recordIndexRebuild: Change<null, null> = {
  operation: "gate.index.rebuild",
  access: ADMINS,
  plan: () => ({ details: {}, apply: () => null }),
};

export const activityPart = {
  schemas: [],
  operations: {
    receiptsAt: ({ ledger }: ControlScope, positions: number[]) => receiptsAt(ledger, positions),
    recordIndexRebuild: changeOperation(recordIndexRebuild),
    restartIndexing: ({ sql, commit }: ControlScope, _input: null) => commit(() => restartIndexing(sql)),
  },
  chores: {
    fillIndex: (control) => fillIndex(followerOf(control)),
    ageIndex: (control) => ageIndex(followerOf(control)),
  },
  quorumChanges: [],
} satisfies ControlPart;
