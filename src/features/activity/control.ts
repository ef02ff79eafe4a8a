import { type Change, changeOperation } from "../../kernel/control/change.ts";
import type { ControlScope } from "../../kernel/control/scope.ts";
import type { ControlPart } from "../../kernel/feature.ts";
import { receiptsAt } from "../../kernel/ledger/follower.ts";
import { ADMINS } from "../../kernel/model/principal.ts";
import { backgroundJob } from "../../kernel/runtime/background-job.ts";
import { ageIndex } from "./search-index/index-ageing.ts";
import { fillIndex, restartIndexing } from "./search-index/indexing.ts";

const recordIndexRebuild: Change<null, null> = {
  operation: "gate.index.rebuild",
  access: ADMINS,
  plan: () => ({ details: {}, apply: () => null }),
};

const operations = {
  receiptsAt: ({ ledger }: ControlScope, positions: number[]) => receiptsAt(ledger, positions),
  recordIndexRebuild: changeOperation(recordIndexRebuild),
  restartIndexing: ({ sql, commit }: ControlScope, _input: null) => commit(() => restartIndexing(sql)),
};

type Operations = typeof operations;

declare module "../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {}
}

export function activityControl(): ControlPart {
  return {
    operations,
    jobs: {
      fillIndex: backgroundJob<ControlScope>(fillIndex),
      ageIndex: backgroundJob<ControlScope>(ageIndex),
    },
  };
}
