import type { ControlPart } from "../feature.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import { followerJob } from "../ledger/watching.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import { metaSchema } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import { type Change, changeOperation } from "./change.ts";
import { killChange, killsSchema, listKills, releaseChange } from "./kills.ts";
import { grantLease, leasesSchema, shardsActiveSince } from "./leases.ts";
import { controlLedgerReads } from "./ledger-reads.ts";
import { oauthToken } from "./oauth/tokens.ts";
import { vaultSchema } from "./oauth/vault.ts";
import { deactivatePrincipal, editPrincipal } from "./people.ts";
import { activatePolicy, policiesSchema } from "./policies.ts";
import { policyByHash, policyByVersion, policyVersions } from "./policy-versions.ts";
import { addKey, registerPrincipal, revokeKey } from "./principals.ts";
import { publishedSchema, readUpdate, type UpdateRequest } from "./published.ts";
import { quorumSchema, waitingChanges } from "./quorum.ts";
import { anchorJob } from "./restore/anchor.ts";
import { recordCheckpoint } from "./restore/checkpoints.ts";
import { macKeyUse } from "./restore/key-changes.ts";
import { recordedSchema } from "./restore/recorded.ts";
import { recover } from "./restore/recovery.ts";
import { checkMark, reportRestore } from "./restore/restores.ts";
import type { ControlScope } from "./scope.ts";
import { approveChange, type ChangeDecision, withdrawChange } from "./waiting-changes.ts";

export const controlSchemas: Schema[] = [
  metaSchema,
  ledgerSchema,
  publishedSchema,
  leasesSchema,
  policiesSchema,
  killsSchema,
  quorumSchema,
  vaultSchema,
  recordedSchema,
];

/** The changes that can wait for a second admin. */
const quorumChanges: Change<unknown, unknown>[] = [
  registerPrincipal,
  editPrincipal,
  addKey,
  activatePolicy,
  releaseChange,
  recover,
];

export const controlOperations = {
  snapshot: ({ sql }: ControlScope, request: UpdateRequest) => readUpdate(sql, request),
  grantLease,
  shardsActiveSince,
  registerPrincipal: changeOperation(registerPrincipal),
  deactivatePrincipal: changeOperation(deactivatePrincipal),
  editPrincipal: changeOperation(editPrincipal),
  addKey: changeOperation(addKey),
  revokeKey: changeOperation(revokeKey),
  activatePolicy: changeOperation(activatePolicy),
  engageKill: changeOperation(killChange),
  releaseKill: changeOperation(releaseChange),
  listKills,
  waitingChanges: (control: ControlScope, _input: null) => waitingChanges(control),
  approveChange: (control: ControlScope, decision: ChangeDecision) =>
    approveChange(
      [...quorumChanges, ...control.parts.flatMap((part) => part.quorumChanges ?? [])],
      control,
      decision,
    ),
  withdrawChange,
  ...controlLedgerReads,
  policyByHash,
  policyByVersion,
  policyVersions,
  oauthToken,
  recordCheckpoint,
  checkMark,
  reportRestore,
  recover: changeOperation(recover),
  macKeyUse,
};

type KernelOperations = typeof controlOperations;

/** Everything that Control can be asked. Features add to it. */
export interface ControlOperations extends KernelOperations {}

export function controlJobs(parts: ControlPart[]): Record<string, AlarmJob<ControlScope>> {
  return Object.assign({ anchor: anchorJob(), follow: followerJob(parts) }, ...parts.map(({ jobs }) => jobs));
}
