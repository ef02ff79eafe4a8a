import { activityPart } from "../../features/activity/control.ts";
import { loginPart } from "../../features/login/control/index.ts";
import { mcpPart } from "../../features/pins/control/index.ts";
import { workPart } from "../../features/work/control/index.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import { metaSchema } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import { type Change, changeOperation } from "./change.ts";
import { killChange, killsSchema, listKills, releaseChange } from "./kills.ts";
import { grantLease, leasesSchema, shardsActiveSince } from "./leases.ts";
import { controlLedgerReads } from "./ledger-reads.ts";
import { oauthPart } from "./oauth/index.ts";
import type { ControlPart } from "./part.ts";
import { activatePolicy, policiesSchema } from "./policies.ts";
import { addKey, deactivatePrincipal, registerPrincipal, revokeKey } from "./principals.ts";
import { publishedSchema, readUpdate, type UpdateRequest } from "./published.ts";
import { quorumSchema, waitingChanges } from "./quorum.ts";
import { evidencePart } from "./restore/index.ts";
import type { ControlScope } from "./scope.ts";
import { versionsPart } from "./versions/index.ts";
import { approveChange, type ChangeDecision, withdrawChange } from "./waiting-changes.ts";

const parts: ControlPart[] = [
  oauthPart,
  mcpPart,
  loginPart,
  activityPart,
  evidencePart,
  workPart,
  versionsPart,
];

export const controlSchemas: Schema[] = [
  metaSchema,
  ledgerSchema,
  publishedSchema,
  leasesSchema,
  policiesSchema,
  killsSchema,
  quorumSchema,
  ...parts.flatMap(({ schemas }) => schemas),
];

/** The changes that can wait for a second admin. */
const quorumChanges: Change<unknown, unknown>[] = [
  registerPrincipal,
  addKey,
  activatePolicy,
  releaseChange,
  ...parts.flatMap((part) => part.quorumChanges),
];

/** Everything that Control can be asked. */
export const controlOperations = {
  snapshot: ({ sql }: ControlScope, request: UpdateRequest) => readUpdate(sql, request),
  grantLease,
  shardsActiveSince,
  registerPrincipal: changeOperation(registerPrincipal),
  deactivatePrincipal: changeOperation(deactivatePrincipal),
  addKey: changeOperation(addKey),
  revokeKey: changeOperation(revokeKey),
  activatePolicy: changeOperation(activatePolicy),
  engageKill: changeOperation(killChange),
  releaseKill: changeOperation(releaseChange),
  listKills,
  waitingChanges: (control: ControlScope, _input: null) => waitingChanges(control),
  approveChange: (control: ControlScope, decision: ChangeDecision) =>
    approveChange(quorumChanges, control, decision),
  withdrawChange,
  ...controlLedgerReads,
  ...oauthPart.operations,
  ...mcpPart.operations,
  ...loginPart.operations,
  ...activityPart.operations,
  ...evidencePart.operations,
  ...workPart.operations,
  ...versionsPart.operations,
};

export type ControlOperations = typeof controlOperations;

export const controlChores: Record<string, AlarmJob<ControlScope>> = Object.fromEntries(
  parts.flatMap(({ chores }) => Object.entries(chores)),
);
