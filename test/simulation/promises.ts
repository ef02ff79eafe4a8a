import { isDeepStrictEqual } from "node:util";
import { CALLS_BUDGET, SHARED_BUDGET } from "./policy.ts";

const MAY_LACK_A_RECEIPT = ["unavailable", "unknown_caller"];

const isLate = ({ id }) => id.endsWith("_late");
const named = ({ scenario, upstream, name, body }) => `${upstream}.${name} ${body} of ${scenario}`;

/** The receipts of the attempts to send a call, late ones too. */
const attemptsOf = ({ digest }, sent) => sent.filter(({ request_digest }) => request_digest === digest);

function* bound({ calls }) {
  for (const call of calls) {
    for (const { host, name, body, sentBy } of call.requests) {
      const isSame = isDeepStrictEqual(JSON.parse(body), JSON.parse(call.body));
      if (host !== `${call.upstream}.example` || name !== call.name || !isSame)
        yield `bound: ${body} is not what was sent`;
      if (call.uses === 0) yield `bound: ${named(call)} ran without a grant`;
      if (sentBy?.forbidden) yield `bound: ${named(call)} ran ${sentBy.forbidden}`;
    }
  }
}

function timesRun(call, round, sent) {
  const ofRound = (items) => items.filter((item) => item.round === round);
  // Only where the upstream deduplicates may it read a request twice.
  if (call.upstream === "dedupes") return ofRound(call.effects).length;
  // An allowed call has no grant to spend: after anything but a success, its retry is a new call.
  if (call.key && !call.needsGrant)
    return attemptsOf(call, sent).filter((one) => one.execution_status === "succeeded" && !isLate(one))
      .length;
  return ofRound(call.requests).filter(({ wasRead }) => wasRead).length;
}

function* atMostOnce({ calls }, sent) {
  for (const call of calls) {
    const times = Math.max(...[1, 2].map((round) => timesRun(call, round, sent)));
    if (times > Math.max(call.uses, 1)) yield `at most once: ${named(call)} ran ${times} times`;
  }
  const counted = calls.filter(
    ({ agent, upstream, name }) => `${agent} ${upstream}.${name}` === "a2 pay.refund",
  );
  if (counted.flatMap(({ requests }) => requests).length > CALLS_BUDGET)
    yield "at most once: an agent's budget was overspent";
  if (calls.filter(({ name }) => name === "payout").flatMap(({ effects }) => effects).length > SHARED_BUDGET)
    yield "at most once: the shared budget was overspent";
}

function* stoppable({ stops }, sent) {
  for (const receipt of sent) {
    const at = receipt.admittedAt;
    // A receipt's time is cut to the millisecond.
    const stop = stops.find(({ covers, from, until }) => covers(receipt) && from < at && at + 2 < until);
    if (stop)
      yield `stoppable: ${receipt.requester} was admitted ${Math.round(at - stop.from)} ms after "${stop.kind}" was acknowledged`;
  }
}

function* recorded({ calls, answers, acknowledged }, sent, receipts) {
  const ids = new Set(receipts.map(({ id }) => id));
  for (const call of calls) {
    if (attemptsOf(call, sent).filter((one) => !isLate(one)).length < call.requests.length)
      yield `recorded: ${named(call)} ran without a receipt`;
  }
  for (const { call, status, refusal, receiptId, asks, isUpdate } of answers) {
    if (status && !asks && !isUpdate && !MAY_LACK_A_RECEIPT.includes(refusal) && !ids.has(receiptId))
      yield `recorded: the answer ${refusal ?? status} to ${named(call)} has no receipt`;
  }
  for (const id of acknowledged) if (!ids.has(id)) yield `recorded: the acknowledged change ${id} is lost`;
  if (receipts.some(({ operation }) => operation === "gate.restore.detect"))
    yield "recorded: a fault was taken for a restore";
}

function* closedOnDoubt({ calls }) {
  for (const call of calls) {
    for (const { sentBy } of call.requests) {
      const code = sentBy?.refusal;
      // A stored request is sent with the headers of the call that was told to wait, whatever that heard.
      if (code && code !== "outcome_unknown" && !sentBy.mayBeStored)
        yield `closed on doubt: ${named(call)} ran, and its agent was told ${code}`;
    }
  }
}

function* truthful({ calls, answers }, sent) {
  for (const { call, at, text = "", asks, round = 1 } of answers) {
    const own = call.effects.filter((effect) => effect.round >= round);
    const [, shown] = /"effect":(\d+)/.exec(text) ?? [];
    if (shown && !own.some(({ id }) => id === Number(shown)))
      yield `truthful: ${named(call)} got a reply that is not its own`;
    const [told = ""] = /"(ALREADY|NOT) EXECUTED(\\.|[^"])*"/.exec(text) ?? [];
    if (told.startsWith('"ALREADY') && own.length === 0)
      yield `truthful: ${named(call)} never ran, and was told ${told}`;
    // A repeat without a key is a new call, and its refusal speaks only of itself.
    if ((asks || call.key) && told.startsWith('"NOT') && own.some((effect) => effect.at < at))
      yield `truthful: ${named(call)} ran, and was told ${told}`;
  }
  for (const call of calls) {
    const said = attemptsOf(call, sent).map(({ execution_status }) => execution_status);
    const ran = call.effects.length > 0;
    if (ran ? said.length > 0 && said.every((status) => status === "failed") : said.includes("succeeded"))
      yield `truthful: ${named(call)} ${ran ? "ran" : "did not run"}, and its receipts say ${said}`;
  }
}

/** What a finished run broke of the promises in SECURITY.md. A receipt of a call that was sent has `admittedAt`. */
export function brokenPromises(history, receipts) {
  const sent = receipts.filter(({ admittedAt }) => admittedAt !== undefined);
  const checks = [bound, atMostOnce, stoppable, recorded, closedOnDoubt, truthful];
  return [
    ...checks.flatMap((check) => [...check(history, sent, receipts)]),
    ...history.checks.flatMap((check) => [...check(receipts)]),
  ];
}
