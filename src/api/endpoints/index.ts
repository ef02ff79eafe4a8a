import type { Endpoint } from "../endpoint.ts";
import { actionEndpoints } from "./actions.ts";
import { changeEndpoints } from "./changes.ts";
import { killEndpoints } from "./kills.ts";
import { ledgerEndpoints } from "./ledger.ts";
import { policyEndpoints } from "./policy.ts";
import { principalEndpoints } from "./principals.ts";
import { receiptEndpoints } from "./receipts.ts";

export const endpoints: Endpoint[] = [
  ...principalEndpoints,
  ...policyEndpoints,
  ...actionEndpoints,
  ...killEndpoints,
  ...changeEndpoints,
  ...receiptEndpoints,
  ...ledgerEndpoints,
];
