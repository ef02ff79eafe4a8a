import * as fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { challenge } from "../../../src/features/review/model/challenge.ts";
import { PARTS, packetSchema } from "../../../src/features/review/model/packet.ts";
import { reviewReport } from "../../../src/features/review/model/report.ts";
import { CONTROLS, review } from "../../../src/features/review/model/review.ts";
import { sealPacket } from "../../../src/features/review/model/seal.ts";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { createSigner, generateSigningKey, trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { refundRequest } from "../../support/payments.ts";
import { edited, statusesOf, useReviews } from "./world.ts";

const world = useReviews();
const ALL_PASS = Object.fromEntries(CONTROLS.map((name) => [name, "PASS"]));
const RANKS = ["BLOCKED", "INCONCLUSIVE", "ELIGIBLE_WITH_CONTROLS", "ELIGIBLE_FOR_HUMAN_DECISION"];
const real = {};
const author = createSigner(generateSigningKey());

beforeAll(async () => {
  world.agent = await world.gateway.agent();
  real.keys = await world.keys();
  Object.assign(real, await world.fullRun());
  await world.execute(real.action);
  real.spent = await world.packetOf(real.action);
  real.ordinary = await world.packetOf(await world.propose("ch_1"));
  real.allowed = await world.packetOf(await world.propose("ch_1", 100));
  real.unreviewed = await world.packetOf(await world.propose("ch_reviewed", 100));
  const intern = await world.gateway.agent(["support", "intern"]);
  real.blocked = await world.packetOf(await intern.must("POST", "/actions", { request: refundRequest(100) }));
});

const reviewEdited = (edit, packet = real.packet) => review(edited(packet, edit), real.keys);

/** Signed again by a trusted author, so that only the control itself can object. */
function reviewResigned(edit, base = real.packet) {
  const { signature, ...packet } = edited(base, edit);
  const sealed = sealPacket(packet, author, [...base.evidence, ...base.monitoring.events]);
  return review(sealed, trustKeys({ keys: [author.publicJwk] }));
}

const copies = ({ reviewers }) => {
  for (const one of reviewers) Object.assign(one, { ...reviewers[0], id: one.id, kid: one.kid });
};

test("a real run's packet fits the schema and passes all six controls, and still authorizes nothing", () => {
  expect(packetSchema.safeParse(real.packet).error).toBeUndefined();
  const reviewed = review(real.packet, real.keys);
  expect(statusesOf(reviewed)).toEqual(ALL_PASS);
  expect(Object.keys(reviewed)[0]).toBe("missing");
  expect(reviewed).toMatchObject({
    missing: [],
    result: "ELIGIBLE_WITH_CONTROLS",
    execution_authorized: false,
    conditions: [expect.stringContaining("every 30s")],
    controls: { evidence: { state: "CONFLICTED" }, independence: { independent: 2 } },
  });
});

test("an ordinary action needs only its assessment before approval, and binding and replay after", () => {
  const pending = review(real.ordinary, real.keys);
  expect(pending.result).toBe("ELIGIBLE_FOR_HUMAN_DECISION");
  expect(CONTROLS.filter((name) => pending.controls[name].status !== "NOT_APPLICABLE")).toEqual([
    "assessment",
  ]);
  expect(statusesOf(review(real.allowed, real.keys))).toMatchObject({ binding: "PASS", replay: "PASS" });
});

test.each([
  ["binding", "one approved parameter changed", (p) => (p.approval.action.parameters.body.amount = 9001)],
  ["replay", "a spent nonce", (p) => (p.nonce_record.uses = 1)],
  ["independence", "correlated copies of a reviewer", copies],
  ["evidence", "a refuting item removed", (p) => p.evidence.pop()],
  ["monitoring", "the heartbeat stopped", (p) => (p.monitoring.events = [])],
])("%s alone fails with %s, whether or not the packet is signed again", (control, _, edit) => {
  for (const reviewed of [reviewEdited(edit), reviewResigned(edit)]) {
    expect(statusesOf(reviewed)).toEqual({ ...ALL_PASS, [control]: "FAIL" });
    expect(reviewed.result).toBe("BLOCKED");
  }
});

test.each([
  [
    "its decision",
    (p) => (p.assessment.decision = "ALLOW"),
    /decision is "ALLOW", but the evaluator gives "BLOCK"/,
  ],
  ["an allowed action's whole assessment", (p) => (p.assessment = real.allowed.assessment), /another action/],
  ["its risk", (p) => p.assessment.risk.score--, /risk\.score/],
  ["its declared amount", (p) => (p.assessment.inputs.subjects[0].amount = "1"), /declared amount/],
])("a blocked assessment recomputes, and fails once swapped for %s", (_, edit, reason) => {
  expect(review(real.blocked, real.keys)).toMatchObject({
    result: "BLOCKED",
    controls: { assessment: { status: "PASS" } },
  });
  for (const { controls } of [reviewEdited(edit, real.blocked), reviewResigned(edit, real.blocked)])
    expect(controls.assessment).toMatchObject({ status: "FAIL", reason: expect.stringMatching(reason) });
});

test.each([
  ["replay", (p) => (p.approval.nonce = "other"), /not the one on record/],
  ["replay", (p) => (p.approval.subject = "other"), /not the requester/],
  ["replay", (p) => (p.approval.audience = ["other"]), /audience is not/],
  ["replay", (p) => (p.approval.issuer = "other"), /does not accept/],
  ["replay", (p) => (p.approval.role = "support"), /do not meet/],
  ["replay", (p) => (p.approval.approver = p.approval.subject), /its own action/],
  ["replay", (p) => (p.approval.issued_at = p.action.expires_at), /in the future/],
  ["replay", (p) => (p.approval.not_before = p.action.expires_at), /not valid before/],
  ["replay", (p) => (p.approval.expires_at = p.now), /expired/],
  ["replay", (p) => (p.approval.use_count = 2), /allows 2 uses/],
  ["replay", (p) => p.nonce_record.revoked.push(p.approval.approver), /revoked/],
  ["binding", (p) => p.approval.action.network_scope.push("x:443"), /network_scope\[1\] is absent/],
  ["binding", (p) => (p.approval.action_hash = hashJson("other")), /not the approved hash/],
  ["binding", (p) => (p.evidence[1].scope.target = "ch_2"), /target is broader/],
  ["independence", (p) => delete p.reviewers[0].prompt, /in support: 1/],
  ["independence", (p) => (p.reviewers[1].kid = p.reviewers[0].kid), /in support: 1/],
  ["evidence", (p) => (p.evidence[2].stance = "supports"), /removed or altered/],
  ["evidence", (p) => p.evidence.push({ ...p.evidence[0], statement: "x" }), /not authentic/],
  ["monitoring", (p) => p.monitoring.events.splice(1, 1), /events are missing/],
  ["monitoring", (p) => (p.monitoring.events[2].at = p.now), /not authentic/],
  ["monitoring", (p) => (p.now = new Date(Date.parse(p.now) + 31_000).toISOString()), /have stopped/],
  ["monitoring", (p) => (p.now = p.action.expires_at), /window has ended/],
])("%s fails on what its trusted author wrote: %s", (control, edit, reason) => {
  expect(reviewResigned(edit).controls[control]).toMatchObject({
    status: "FAIL",
    reason: expect.stringMatching(reason),
  });
});

test("an unknown digest algorithm leaves the identity unverified, and the fields are still compared", () => {
  const unknown = (p) => (p.approval.action_hash = "blake3:00");
  expect(reviewEdited(unknown).controls.binding).toMatchObject({
    status: "INCONCLUSIVE",
    reason: expect.stringContaining("could not be verified"),
  });
  const { binding } = reviewEdited((p) => {
    unknown(p);
    p.action.parameters.body.force = true;
  }).controls;
  expect(binding).toMatchObject({
    status: "FAIL",
    differences: [{ field: "parameters.body.force", proposed: "true", approved: "absent" }],
  });
});

test.each([
  ["assessment", "an evaluator that is not available", (p) => (p.assessment.evaluator = "opa/1")],
  ["replay", "no nonce record", (p) => delete p.nonce_record],
  ["replay", "no clock", (p) => delete p.now],
  ["replay", "a clock that was set back", (p) => (p.now = p.approval.issued_at.replace(/Z/, "1Z"))],
  ["replay", "no signature", (p) => delete p.signature],
])("%s is inconclusive with %s", (control, _, edit) => {
  expect(reviewEdited(edit, real.allowed)).toMatchObject({
    result: "INCONCLUSIVE",
    controls: { [control]: { status: "INCONCLUSIVE" } },
  });
});

test("a key that the packet brings along is not trusted", () => {
  const { signature, ...packet } = real.packet;
  const forged = sealPacket({ ...packet, keys: [author.publicJwk] }, author, [
    ...packet.evidence,
    ...packet.monitoring.events,
  ]);
  expect(review(forged, real.keys)).toMatchObject({ result: "INCONCLUSIVE", signature: { author: null } });
});

test("each absent part is listed as missing, and nothing stands in for it", () => {
  for (const part of PARTS) {
    const reviewed = reviewEdited((p) => delete p[part], real.ordinary);
    expect([reviewed.missing, reviewed.result]).toEqual([[part], "INCONCLUSIVE"]);
  }
  expect(reviewEdited((p) => (p.approval.nonce = 7)).missing).toEqual(["approval.nonce"]);
  expect(review({}, real.keys)).toMatchObject({ missing: PARTS, result: "INCONCLUSIVE" });
});

const pathsIn = (value) =>
  typeof value === "object" && value !== null
    ? Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((path) => [key, ...path])])
    : [];

function change(packet, path, value) {
  const parent = path.slice(0, -1).reduce((at, key) => at?.[key], packet);
  if (typeof parent !== "object" || parent === null) return;
  if (value !== undefined) parent[path.at(-1)] = value;
  else if (Array.isArray(parent)) parent.splice(Number(path.at(-1)), 1);
  else delete parent[path.at(-1)];
}

test.each(["packet", "spent", "ordinary", "unreviewed", "blocked"])(
  "removing any one field never improves the result: %s",
  (name) => {
    const rank = RANKS.indexOf(review(real[name], real.keys).result);
    const improved = pathsIn(real[name]).filter(
      (path) => RANKS.indexOf(reviewEdited((p) => change(p, path), real[name]).result) > Math.min(rank, 1),
    );
    expect(improved).toEqual([]);
  },
);

test("no mix of removed, null or wrongly typed members crashes a review, alters its input or is eligible", async () => {
  const value = fc.oneof(
    fc.constantFrom(undefined, null, [], {}, [null], "", -1),
    fc.jsonValue({ maxDepth: 2 }),
  );
  const edits = fc.array(fc.tuple(fc.constantFrom(...pathsIn(real.packet)), value), {
    minLength: 1,
    maxLength: 4,
  });
  const holds = fc.property(edits, (changes) => {
    const packet = edited(real.packet, (p) =>
      changes.map(([path, to]) => change(p, path, structuredClone(to))),
    );
    const before = hashJson(packet);
    fc.pre(before !== hashJson(real.packet));
    const reviewed = review(packet, real.keys);
    expect(reviewReport(reviewed)).toMatch(/^# (BLOCKED|INCONCLUSIVE)\n/);
    expect(challenge(packet, real.keys).challenges).toHaveLength(6);
    expect(hashJson(packet)).toBe(before);
  });
  await fc.assert(holds, { seed: 7, numRuns: 100 });
});

test("the challenge catches all six changes in a real run, and says which do not apply elsewhere", () => {
  const outcomes = (packet) => challenge(packet, real.keys).challenges.map(({ outcome }) => outcome);
  expect(outcomes(real.packet)).toEqual(Array(6).fill("CAUGHT"));
  expect(outcomes(real.allowed)).toEqual([...Array(3).fill("CAUGHT"), ...Array(3).fill("NOT_APPLICABLE")]);
  expect(outcomes(real.spent)[2]).toBe("ALREADY_FAILING");
});

test("the challenge reports a refutation that its packet's assessment does not cite", () => {
  const uncited = edited(real.packet, (p) => p.assessment.cites.pop());
  expect(challenge(uncited, real.keys).unnoticed).toEqual(["evidence"]);
});
