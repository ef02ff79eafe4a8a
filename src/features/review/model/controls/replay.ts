import { fieldValue } from "../../../../kernel/model/action/fields.ts";
import { describeRequirements, emptySeats } from "../../../../kernel/model/action/quorum.ts";
import { quoted, visible } from "../../../../kernel/model/text.ts";
import { CLOCK_LEEWAY } from "../../../../kernel/model/time.ts";
import { ControlFindings, type ControlResult, notApplicable } from "../findings.ts";
import { vouchesFor } from "../provenance.ts";
import type { Reading } from "../reading.ts";

type Approval = NonNullable<Reading["approval"]>;

function checkNonce(
  found: ControlFindings,
  { nonceRecord, action }: Reading,
  { nonce, use_count }: Approval,
): void {
  const { uses, stopped } = nonceRecord;
  if (found.has(nonce, "approval.nonce") && found.has(nonceRecord.nonce, "nonce_record.nonce")) {
    if (nonce !== nonceRecord.nonce) found.fail("The approval's nonce is not the one on record.");
  }
  if (found.has(use_count, "approval.use_count") && found.has(uses, "nonce_record.uses")) {
    const used = `${uses} of ${use_count} uses`;
    found.expect(uses < use_count, `The nonce has had ${used}.`, `The nonce is spent: it has had ${used}.`);
  }
  if (
    found.has(action.execution_count, "action.execution_count") &&
    (use_count ?? 0) > action.execution_count
  )
    found.fail(`The approval allows ${use_count} uses of an action for ${action.execution_count}.`);
  if (found.has(stopped, "nonce_record.stopped") && stopped !== null)
    found.fail(`The approval cannot be used, because ${visible(stopped)}.`);
}

function checkParties(found: ControlFindings, { request, policy }: Reading, approval: Approval): void {
  const { subject, audience, issuer } = approval;
  if (found.has(subject, "approval.subject") && found.has(request.requester, "request.requester")) {
    const named = `The subject ${quoted(subject)}`;
    found.expect(
      subject === request.requester,
      `${named} is the requester.`,
      `${named} is not the requester.`,
    );
  }
  if (found.has(audience, "approval.audience") && found.has(policy.audience, "policy.audience")) {
    const wanted = quoted(policy.audience);
    const fits = [audience].flat().includes(policy.audience);
    found.expect(fits, `The audience is ${wanted}.`, `The audience is not ${wanted}.`);
  }
  if (found.has(issuer, "approval.issuer") && found.has(policy.issuers, "policy.issuers")) {
    const named = `the issuer ${quoted(issuer)}`;
    found.expect(
      policy.issuers.includes(issuer),
      `The policy accepts ${named}.`,
      `The policy does not accept ${named}.`,
    );
  }
}

function checkPeople(
  found: ControlFindings,
  { packet, assessment, nonceRecord }: Reading,
  approval: Approval,
): void {
  const { approver, role, passkey, other_approvers = [], subject, issuer } = approval;
  const { requirements } = assessment;
  if (found.has(nonceRecord.revoked, "nonce_record.revoked")) {
    const named = new Set([subject, issuer, approver, ...other_approvers.map((other) => other.approver)]);
    for (const id of nonceRecord.revoked) if (named.has(id)) found.fail(`${quoted(id)} has been revoked.`);
  }
  if (!found.has(approver, "approval.approver") || !found.has(role, "approval.role")) return;
  if (!found.has(requirements, "assessment.requirements")) return;
  // By id, so that one person who is listed twice fills one seat.
  const people = new Map([...other_approvers, { approver, role, passkey }].map((one) => [one.approver, one]));
  if (subject !== undefined && people.has(subject)) found.fail("The requester approved its own action.");
  const candidates = [...people.values()].map((one) => ({
    person: { id: one.approver, roles: [one.role].flat() },
    withPasskey: one.passkey === true,
  }));
  const owner = fieldValue(packet, "assessment.inputs.agent.owner");
  const needed = visible(describeRequirements(requirements)) || "nobody";
  found.expect(
    emptySeats(requirements, candidates, typeof owner === "string" ? owner : undefined).length === 0,
    `The rules ask for ${needed}, and the approvers meet that.`,
    `The rules ask for ${needed}, and the approvers do not meet that.`,
  );
}

function checkTimes(
  found: ControlFindings,
  { now }: Reading,
  { issued_at, not_before, expires_at }: Approval,
): void {
  if (!found.has(now, "now")) return;
  if (found.has(issued_at, "approval.issued_at") && Date.parse(issued_at) > now + CLOCK_LEEWAY)
    found.fail(`The approval's issue time, ${issued_at}, is in the future.`);
  if (found.has(not_before, "approval.not_before") && now < Date.parse(not_before))
    found.fail(`The approval is not valid before ${not_before}.`);
  if (found.has(expires_at, "approval.expires_at")) {
    const live = now < Date.parse(expires_at);
    found.expect(live, `The approval lasts until ${expires_at}.`, `The approval expired at ${expires_at}.`);
  }
}

export function checkReplay(reading: Reading): ControlResult {
  const { approval, provenance } = reading;
  if (approval === null) return notApplicable("Nothing has been approved yet.");
  const found = new ControlFindings();
  for (const check of [checkNonce, checkParties, checkPeople, checkTimes]) check(found, reading, approval);
  if (found.clean && provenance.edited.includes("approval"))
    found.fail("The approval's terms are not the ones that were signed.");
  if (!vouchesFor(provenance, "nonce_record")) found.doubt("No trusted key vouches for the nonce record.");
  if (!vouchesFor(provenance, "now")) found.doubt("No trusted key vouches for the clock.");
  return found.conclude("The approval is unspent, in date, and for this requester from the right people.");
}
