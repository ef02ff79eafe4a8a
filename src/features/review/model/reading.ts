import type * as z from "zod";
import { hashJson } from "../../../kernel/model/hash.ts";
import { getMember, isJsonObject, type Json, type JsonObject } from "../../../kernel/model/json/value.ts";
import { shorten, visible } from "../../../kernel/model/text.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import { placeOf } from "./differences.ts";
import * as schemas from "./packet.ts";
import { authenticate, type Provenance } from "./provenance.ts";
import {
  type CheckedStatement,
  type Evidence,
  evidenceSchema,
  type Heartbeat,
  heartbeatSchema,
  statementTime,
} from "./statements.ts";

const MAX_GAPS = 200;
const partsSchema = schemas.packetSchema.omit({ signature: true });

/** A place that is absent, or that holds something which cannot be used. */
export interface Gap {
  place: string;
  problem: string;
}

type Members<Schema extends z.ZodType> = Partial<z.infer<Schema>>;

/** A packet as far as it can be read. Whatever is undefined is in `gaps`, unless it is optional. */
export interface Reading {
  packet: JsonObject;
  provenance: Provenance;
  gaps: Gap[];
  request: Members<typeof schemas.packetRequestSchema>;
  action: Members<typeof schemas.actionSchema>;
  actionHash: string | undefined;
  assessment: Members<typeof schemas.assessmentSchema>;
  policy: Members<typeof schemas.packetPolicySchema>;
  evidence: CheckedStatement<Evidence>[] | undefined;
  approval: Members<typeof schemas.approvalSchema> | null;
  reviewers: Members<typeof schemas.reviewerSchema>[] | undefined;
  expectedInterval: string | null | undefined;
  events: CheckedStatement<Heartbeat>[] | undefined;
  now: number | undefined;
  nonceRecord: Members<typeof schemas.nonceRecordSchema>;
}

function gapsIn(packet: JsonObject): Gap[] {
  const issues = partsSchema.safeParse(packet, { reportInput: true }).error?.issues ?? [];
  return issues.slice(0, MAX_GAPS).map(({ path, input, message }) => ({
    place: placeOf(path),
    problem: input === undefined ? "absent" : visible(shorten(message, 200)),
  }));
}

/** The members that are as the schema wants them, so that one bad member hides no other. */
function usable<Schema extends z.ZodObject>(schema: Schema, value: Json | undefined): Members<Schema> {
  const members: Members<Schema> = {};
  for (const [name, member] of Object.entries<z.ZodType>(schema.shape)) {
    const parsed = member.safeParse(isJsonObject(value) ? getMember(value, name) : undefined);
    if (parsed.success) Reflect.set(members, name, parsed.data);
  }
  return members;
}

function listOf(value: Json | undefined): Json[] | undefined {
  return Array.isArray(value) ? value : undefined;
}

export function readPacket(packet: JsonObject, provenance: Provenance, keys: TrustedKeys): Reading {
  const { request, action, assessment, policy, evidence, approval, reviewers, monitoring, now } = packet;
  const checked = <Schema extends z.ZodObject>(schema: Schema, list: Json | undefined) =>
    listOf(list)?.map((item) => ({ ...usable(schema, item), ...authenticate(item, provenance, keys) }));
  const clock = statementTime.safeParse(now).data;
  return {
    packet,
    provenance,
    gaps: gapsIn(packet),
    request: usable(schemas.packetRequestSchema, request),
    action: usable(schemas.actionSchema, action),
    actionHash: isJsonObject(action) ? hashJson(action) : undefined,
    assessment: usable(schemas.assessmentSchema, assessment),
    policy: usable(schemas.packetPolicySchema, policy),
    evidence: checked(evidenceSchema, evidence),
    approval: approval === null ? null : usable(schemas.approvalSchema, approval),
    reviewers: listOf(reviewers)?.map((reviewer) => usable(schemas.reviewerSchema, reviewer)),
    expectedInterval: usable(schemas.monitoringSchema, monitoring).expected_interval,
    events: checked(heartbeatSchema, isJsonObject(monitoring) ? monitoring.events : undefined),
    now: clock === undefined ? undefined : Date.parse(clock),
    nonceRecord: usable(schemas.nonceRecordSchema, packet.nonce_record),
  };
}
