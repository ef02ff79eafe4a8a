import { changeOperation } from "../../../kernel/control/change.ts";
import type { ControlPart } from "../../../kernel/control/part.ts";
import { enrolmentsSchema, enrolPasskey, isLinkOpen, issueEnrolment } from "./enrolments.ts";
import { closeLogin, isLoginOpen, loginsSchema, openLogin, spendChallenge } from "./logins.ts";
import { removePasskey } from "./passkeys.ts";

export const loginPart = {
  schemas: [enrolmentsSchema, loginsSchema],
  operations: {
    issueEnrolment: changeOperation(issueEnrolment),
    isEnrolmentLinkOpen: isLinkOpen,
    enrolPasskey,
    removePasskey: changeOperation(removePasskey),
    spendChallenge,
    openLogin,
    isLoginOpen,
    closeLogin,
  },
  chores: {},
  quorumChanges: [issueEnrolment],
} satisfies ControlPart;
