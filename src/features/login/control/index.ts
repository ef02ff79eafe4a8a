import { changeOperation } from "../../../kernel/control/change.ts";
import type { ControlPart } from "../../../kernel/feature.ts";
import { enrolmentsSchema, enrolPasskey, isLinkOpen, issueEnrolment } from "./enrolments.ts";
import { identitiesSchema } from "./identities.ts";
import { closeLogin, isLoginOpen, loginsSchema, openLogin, spendChallenge } from "./logins.ts";
import { removePasskey } from "./passkeys.ts";
import { openProviderLogin } from "./provider-logins.ts";
import { linkAccount, promoteByGroup } from "./provider-people.ts";

const operations = {
  issueEnrolment: changeOperation(issueEnrolment),
  isEnrolmentLinkOpen: isLinkOpen,
  enrolPasskey,
  removePasskey: changeOperation(removePasskey),
  spendChallenge,
  openLogin,
  openProviderLogin,
  isLoginOpen,
  closeLogin,
};

type Operations = typeof operations;

declare module "../../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {}
}

export function loginControl(): ControlPart {
  return {
    operations,
    schemas: [enrolmentsSchema, loginsSchema, identitiesSchema],
    quorumChanges: [issueEnrolment, linkAccount, promoteByGroup],
  };
}
