import { changeOperation } from "../../../kernel/control/change.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { type ControlSnapshot, POLICY } from "../../../kernel/control/snapshot.ts";
import type { ControlPart } from "../../../kernel/feature.ts";
import { endAccount, shareAccount } from "./changes.ts";
import { beginAccountFlow, finishAccountFlow } from "./connect.ts";
import { type AccountTokenRequest, accountToken, type Refreshes, type TokenAnswer } from "./refresh.ts";
import { sweepAccounts } from "./sweep.ts";
import { accountVaultSchema, tendVault } from "./vault.ts";

const operations = {
  beginAccountFlow,
  finishAccountFlow,
  shareAccount: changeOperation(shareAccount),
  endAccount,
};

type Operations = typeof operations;

declare module "../../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {
    accountToken(control: ControlScope, request: AccountTokenRequest): Promise<TokenAnswer>;
  }
}

export function accountsControl(): ControlPart {
  const refreshes: Refreshes = new Map();
  let swept: ControlSnapshot | null = null;
  // It reads every account, so an addition, a kill or a connection does not wait for it.
  const sweepIfDue = (control: ControlScope): void => {
    const { snapshot } = control;
    const isSame = snapshot.principals === swept?.principals && snapshot.get(POLICY) === swept.get(POLICY);
    if (!isSame && snapshot.floor !== swept?.floor) sweepAccounts(control);
    swept = control.snapshot;
  };
  return {
    schemas: [accountVaultSchema],
    operations: {
      ...operations,
      accountToken: (control, request: AccountTokenRequest) => accountToken(refreshes, control, request),
    },
    afterChange: sweepIfDue,
    jobs: {
      accounts(control) {
        const { hasChanged, nextAt } = tendVault(control);
        if (hasChanged) swept = null;
        sweepIfDue(control);
        return nextAt;
      },
    },
  };
}
