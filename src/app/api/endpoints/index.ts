import type { Endpoint } from "../endpoint.ts";
import { actionEndpoints } from "./actions.ts";
import { budgetEndpoints } from "./budgets.ts";
import { callEndpoints } from "./calls.ts";
import { changeEndpoints } from "./changes.ts";
import { grantEndpoints } from "./grants.ts";
import { killEndpoints } from "./kills.ts";
import { ledgerEndpoints } from "./ledger.ts";
import { policyEndpoints } from "./policy.ts";
import { principalEndpoints } from "./principals.ts";
import { sessionEndpoints } from "./sessions.ts";
import { statusEndpoints } from "./status.ts";

export const endpoints: Endpoint[] = [
  ...principalEndpoints,
  ...policyEndpoints,
  ...actionEndpoints,
  ...grantEndpoints,
  ...budgetEndpoints,
  ...sessionEndpoints,
  ...killEndpoints,
  ...changeEndpoints,
  ...ledgerEndpoints,
  ...callEndpoints,
  ...statusEndpoints,
];
