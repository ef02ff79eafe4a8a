import type { Endpoint } from "../endpoint.ts";
import { actionEndpoints } from "./actions.ts";
import { activityEndpoints } from "./activity.ts";
import { changeEndpoints } from "./changes.ts";
import { enrolmentEndpoints } from "./enrolments.ts";
import { grantEndpoints } from "./grants.ts";
import { intakeEndpoints } from "./intake.ts";
import { killEndpoints } from "./kills.ts";
import { ledgerEndpoints } from "./ledger.ts";
import { pinEndpoints } from "./pins.ts";
import { policyEndpoints } from "./policy.ts";
import { principalEndpoints } from "./principals.ts";
import { receiptEndpoints } from "./receipts.ts";
import { reviewEndpoints } from "./reviews.ts";
import { statusEndpoints } from "./status.ts";
import { workEndpoints } from "./work.ts";

export const endpoints: Endpoint[] = [
  ...principalEndpoints,
  ...policyEndpoints,
  ...actionEndpoints,
  ...grantEndpoints,
  ...killEndpoints,
  ...changeEndpoints,
  ...receiptEndpoints,
  ...ledgerEndpoints,
  ...pinEndpoints,
  ...enrolmentEndpoints,
  ...activityEndpoints,
  ...reviewEndpoints,
  ...workEndpoints,
  ...intakeEndpoints,
  ...statusEndpoints,
];
