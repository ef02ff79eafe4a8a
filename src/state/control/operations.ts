import type { Chore } from "../chores.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import { metaSchema } from "../meta.ts";
import type { Schema } from "../sql.ts";
import { activityPart } from "./activity/index.ts";
import { type Change, changeOperation } from "./change.ts";
import { evidencePart } from "./evidence/index.ts";
import { engageKill, killsSchema, listKills, releaseKill } from "./kills.ts";
import { grantLease, leasesSchema, shardsActiveSince } from "./leases.ts";
import { controlLedgerReads } from "./ledger-reads.ts";
import { loginPart } from "./login/index.ts";
import { mcpPart } from "./mcp/index.ts";
import { oauthPart } from "./oauth/index.ts";
import type { ControlPart } from "./part.ts";
import { activatePolicy, policiesSchema } from "./policies.ts";
import { addKey, deactivatePrincipal, registerPrincipal, revokeKey } from "./principals.ts";
import { publishedSchema, readUpdate, type UpdateRequest } from "./published.ts";
import { quorumSchema, waitingChanges } from "./quorum.ts";
import type { ControlScope } from "./scope.ts";
import { versionsPart } from "./versions/index.ts";
import { approveChange, type ChangeDecision, withdrawChange } from "./waiting-changes.ts";
import { workPart } from "./work/index.ts";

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
  releaseKill,
  ...parts.flatMap((part) => part.quorumChanges),
];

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
  ...oauthPart.operations,
  ...mcpPart.operations,
  ...loginPart.operations,
  ...activityPart.operations,
  ...evidencePart.operations,
  ...workPart.operations,
  ...versionsPart.operations,
};

export type ControlOperations = typeof controlOperations;

export const controlChores: Record<string, Chore<ControlScope>> = Object.fromEntries(
  parts.flatMap(({ chores }) => Object.entries(chores)),
);
