import type { Chore } from "../chores.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import { metaSchema } from "../meta.ts";
import type { Schema } from "../sql.ts";
import { type Change, changeOperation } from "./change.ts";
import { engageKill, killsSchema, listKills, releaseKill } from "./kills.ts";
import { grantLease, leasesSchema, shardsActiveSince } from "./leases.ts";
import { controlLedgerReads } from "./ledger-reads.ts";
import { activatePolicy, policiesSchema } from "./policies.ts";
import { addKey, deactivatePrincipal, registerPrincipal, revokeKey } from "./principals.ts";
import { publishedSchema, readUpdate, type UpdateRequest } from "./published.ts";
import { quorumSchema, waitingChanges } from "./quorum.ts";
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
];

/** The changes that can wait for a second admin. */
const quorumChanges: Change<unknown, unknown>[] = [registerPrincipal, addKey, activatePolicy, releaseKill];

/** Everything that Control can be asked. */
export const controlOperations = {
  directory: ({ sql }: ControlScope, request: UpdateRequest) => readUpdate(sql, request),
  grantLease,
  shardsActiveSince,
  registerPrincipal: changeOperation(registerPrincipal),
  deactivatePrincipal: changeOperation(deactivatePrincipal),
  addKey: changeOperation(addKey),
  revokeKey: changeOperation(revokeKey),
  activatePolicy: changeOperation(activatePolicy),
  engageKill: changeOperation(engageKill),
  releaseKill: changeOperation(releaseKill),
  listKills,
  waitingChanges: (control: ControlScope, _input: null) => waitingChanges(control),
  approveChange: (control: ControlScope, decision: ChangeDecision) =>
    approveChange(quorumChanges, control, decision),
  withdrawChange,
  ...controlLedgerReads,
};

export type ControlOperations = typeof controlOperations;

export const controlChores: Record<string, Chore<ControlScope>> = {};
