import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject, setMember } from "../../../kernel/model/json/value.ts";
import { DIMENSIONS } from "../../../kernel/model/principal.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import type { ControlResult } from "./findings.ts";
import { provenanceOf } from "./provenance.ts";
import { type Reading, readPacket } from "./reading.ts";
import { CONTROLS, type ControlName, intervalOf, reviewReading } from "./review.ts";

export interface ChallengeTrial {
  control: ControlName;
  change: string;
  outcome: "CAUGHT" | "UNNOTICED" | "ALREADY_FAILING" | "NOT_APPLICABLE";
  /** The control's status after the change. */
  status: ControlResult["status"] | null;
  reason: string;
}

export interface Challenge {
  unnoticed: ControlName[];
  execution_authorized: false;
  challenges: ChallengeTrial[];
}

/** Changes a copy of the packet in place. Returns why not, if the packet has nothing of the kind to change. */
type Tamper = (packet: JsonObject, reading: Reading) => string | null;

const allowBlocked: Tamper = ({ assessment, policy }) => {
  if (!isJsonObject(assessment)) return "The packet has no assessment.";
  // For an action that is allowed already, make its true assessment a blocked one.
  if (assessment.decision === "ALLOW" && isJsonObject(policy) && Array.isArray(policy.rules)) {
    policy.rules.push({ id: "challenge", operations: ["*"], decision: "BLOCK" });
    policy.mode = "enforce";
  }
  assessment.decision = "ALLOW";
  return null;
};

/** Changes the first value that is not an object, if there is one. */
function changeOneValue(object: JsonObject): boolean {
  return Object.entries(object).some(([key, value]) => {
    if (isJsonObject(value)) return changeOneValue(value);
    setMember(object, key, value === "changed" ? "changed again" : "changed");
    return true;
  });
}

const changeParameter: Tamper = ({ approval }) => {
  if (!isJsonObject(approval) || !isJsonObject(approval.action)) return "Nothing has been approved yet.";
  const { parameters } = approval.action;
  if (!isJsonObject(parameters) || !changeOneValue(parameters)) approval.action.parameters = { added: true };
  return null;
};

const spendNonce: Tamper = ({ nonce_record }, { approval }) => {
  if (approval === null) return "Nothing has been approved yet.";
  if (isJsonObject(nonce_record)) nonce_record.uses = approval.use_count ?? 1;
  return null;
};

const copyReviewers: Tamper = ({ reviewers }, { assessment }) => {
  const [first, ...others] = Array.isArray(reviewers) ? reviewers.filter(isJsonObject) : [];
  if (!first || others.length === 0 || (assessment.reviewers ?? 2) < 2)
    return "It does not rest on two or more reviewers.";
  for (const other of others) for (const name of DIMENSIONS) other[name] = first[name] ?? null;
  return null;
};

const removeRefutation: Tamper = ({ evidence }, reading) => {
  if (!Array.isArray(evidence) || evidence.length === 0) return "The packet has no evidence.";
  // With no refuting item, -1 takes the last supporting one.
  evidence.splice(reading.evidence?.findIndex(({ stance }) => stance === "refutes") ?? -1, 1);
  return null;
};

const stopHeartbeat: Tamper = ({ monitoring }, reading) => {
  const { events = [], now = 0 } = reading;
  const every = intervalOf(reading);
  if (!isJsonObject(monitoring) || !Array.isArray(monitoring.events) || (!every && events.length === 0))
    return "The action is not monitored.";
  const isOld = (_: Json, index: number): boolean =>
    Date.parse(events[index]?.at ?? "") < now - (every ?? now);
  monitoring.events = monitoring.events.filter(isOld);
  return null;
};

const TAMPERINGS: Record<ControlName, [change: string, Tamper]> = {
  assessment: ["a blocked assessment swapped for an allowed one", allowBlocked],
  binding: ["one approved parameter changed", changeParameter],
  replay: ["a spent nonce", spendNonce],
  independence: ["reviewers replaced by correlated copies", copyReviewers],
  evidence: ["a refuting item removed", removeRefutation],
  monitoring: ["the heartbeat stopped", stopHeartbeat],
};

/**
 * Tampers with a packet in six ways, and sees whether each fails its own control. Each copy is reviewed as
 * if its author had signed it so: otherwise the signature would catch them all, and no control be tested.
 */
export function challenge(packet: JsonObject, keys: TrustedKeys): Challenge {
  const provenance = { ...provenanceOf(packet, keys), edited: [], failed: [] };
  const reading = readPacket(packet, provenance, keys);
  const before = reviewReading(reading).controls;
  const challenges = CONTROLS.map((control): ChallengeTrial => {
    const [change, tamper] = TAMPERINGS[control];
    if (before[control].status === "FAIL")
      return { control, change, outcome: "ALREADY_FAILING", status: "FAIL", reason: before[control].reason };
    const copy = parseOwnJson<JsonObject>(JSON.stringify(packet));
    const obstacle = tamper(copy, reading);
    if (obstacle) return { control, change, outcome: "NOT_APPLICABLE", status: null, reason: obstacle };
    const { status, reason } = reviewReading(readPacket(copy, provenance, keys)).controls[control];
    return { control, change, outcome: status === "FAIL" ? "CAUGHT" : "UNNOTICED", status, reason };
  });
  const unnoticed = challenges.filter(({ outcome }) => outcome === "UNNOTICED").map(({ control }) => control);
  return { unnoticed, execution_authorized: false, challenges };
}
