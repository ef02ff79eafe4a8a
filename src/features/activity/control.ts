import { type Change, changeOperation } from "../../kernel/control/change.ts";
import type { ControlScope } from "../../kernel/control/scope.ts";
import type { ControlPart } from "../../kernel/feature.ts";
import { receiptsAt } from "../../kernel/ledger/follower.ts";
import { ADMINS } from "../../kernel/model/principal.ts";
import { backgroundJob } from "../../kernel/runtime/background-job.ts";
import { ageIndex } from "./search-index/index-ageing.ts";
import { advanceRebuild, REBUILD } from "./search-index/index-emptying.ts";
import { fillIndex } from "./search-index/indexing.ts";

const rebuildIndex: Change<null, null> = {
  operation: "gate.index.rebuild",
  access: ADMINS,
  plan: ({ sql }) => ({
    details: {},
    onlyAdds: true,
    apply({ epoch }) {
      REBUILD.set(sql, { epoch, isEmptied: false });
      return null;
    },
  }),
};

const operations = {
  receiptsAt: ({ ledger }: ControlScope, positions: number[]) => receiptsAt(ledger, positions),
  rebuildIndex: changeOperation(rebuildIndex),
  isEmptyingIndex: ({ sql }: ControlScope, _input: null) => REBUILD.get(sql)?.isEmptied === false,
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
      rebuildIndex: backgroundJob(advanceRebuild),
      ageIndex: backgroundJob<ControlScope>(ageIndex),
    },
  };
}
