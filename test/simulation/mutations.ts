/**
 * Safeguards that can be taken out of the real code, to show that the simulation notices: under `scenario`, it must
 * find the promise that the mutation `breaks`. `wraps` names a function of `src/`, which `fault` replaces; that gets
 * the real one before its arguments, and is copied as text. `from` is an expression instead, and becomes `to`.
 */
export const MUTATIONS = {
  "lease-wait": { breaks: "stoppable", wraps: "awaitShards", fault: async () => {} },
  "lease-expiry": { breaks: "stoppable", from: "age < LEASE", to: "true" },
  "overdue-receipts": { breaks: "recorded", scenario: "agentBudget", wraps: "giveUpOn", fault: () => {} },
  "nonce-check": { breaks: "at most once", scenario: "outsideToken", wraps: "isSpent", fault: () => false },
  "use-count": {
    breaks: "at most once",
    scenario: "approval",
    wraps: "saveAction",
    fault: (real, shard, action) =>
      real(shard, action.status === "executed" ? { ...action, status: "approved" } : action),
  },
  "unread-check": {
    breaks: "at most once",
    scenario: "retriedApproval",
    from: "status === 429 || exchange.isUnread?.(status)",
    to: "status >= 400",
  },
  "idempotent-check": {
    breaks: "at most once",
    scenario: "retriedApproval",
    wraps: "dedupeWindow",
    fault: () => 864e5,
  },
  "supplied-key": {
    breaks: "at most once",
    scenario: "retriedApproval",
    wraps: "dispatchCall",
    fault: (real, context, call) =>
      real(context, { ...call, admitted: { ...call.admitted, key: undefined } }),
  },
  "retry-lookup": {
    breaks: "truthful",
    scenario: "retriedApproval",
    wraps: "checkRepeat",
    fault: () => null,
  },
  "doubt-after-5xx": {
    breaks: "truthful",
    scenario: "agentBudget",
    from: 'writes ? "unknown" : "failed"',
    to: '"failed"',
  },
  "doubt-in-a-poll": {
    breaks: "truthful",
    scenario: "runOnApproval",
    wraps: "unanswered",
    fault: (_real, refusal) => refusal,
  },
  "withdrawal-check": {
    breaks: "stoppable",
    scenario: "withdrawal",
    wraps: "withdrawApproval",
    fault: (real, ...given) =>
      real(...given).then((told) => (told.refused === "conflict" ? { receiptId: null } : told)),
  },
  "run-restart": {
    breaks: "recovery",
    scenario: "runOnApproval",
    from: "Math.ceil(now + pause)",
    to: "now + 1e9",
  },
  "standing-count": {
    breaks: "at most once",
    scenario: "standingGrant",
    wraps: "countStandingUse",
    fault: () => {},
  },
  "standing-revocation": {
    breaks: "stoppable",
    scenario: "standingGrant",
    wraps: "endStanding",
    fault: () => ({ receiptId: null }),
  },
  "reviewer-check": { breaks: "bound", scenario: "review", wraps: "reviewersFailure", fault: () => null },
  refutation: {
    breaks: "stoppable",
    scenario: "review",
    wraps: "attachEvidence",
    fault: (real, shard, given) =>
      given.item.stance === "refutes" ? { receiptId: null } : real(shard, given),
  },
  "monitor-check": {
    breaks: "closed on doubt",
    scenario: "monitor",
    wraps: "checkFreshness",
    fault: () => {},
  },
  "session-end": { breaks: "stoppable", scenario: "session", wraps: "isSessionLive", fault: () => true },
  "session-binding": {
    breaks: "bound",
    scenario: "sessionApproval",
    wraps: "decidedActionsFor",
    fault: (real, sql, call) => real(sql, call).map((action) => ({ ...action, session: call.session })),
  },
  "memory-wait": { breaks: "closed on doubt", scenario: "memory", wraps: "writerOf", fault: () => {} },
  "memory-version": {
    breaks: "closed on doubt",
    scenario: "memory",
    wraps: "isMemoryCurrent",
    fault: () => true,
  },
  "shared-reservation": {
    breaks: "at most once",
    scenario: "sharedBudget",
    wraps: "reserveShared",
    fault: (real, context, call, count) => real(context, call, count, null),
  },
  "code-check": { breaks: "at most once", scenario: "oauthToken", wraps: "spendCode", fault: () => {} },
  "token-revocation": {
    breaks: "stoppable",
    scenario: "oauthToken",
    wraps: "connectionIdentity",
    fault: (real, snapshot, token) => {
      const caller = snapshot.principals.get(token.agent);
      return caller ? { caller, key: null } : real(snapshot, token);
    },
  },
  "round-check": { breaks: "at most once", scenario: "mcpRounds", wraps: "isSpent", fault: () => false },
  "task-outcome": {
    breaks: "truthful",
    scenario: "mcpTask",
    wraps: "endingOf",
    fault: (real, task) => real(task) && "failed",
  },
  "task-cancellation": {
    breaks: "truthful",
    scenario: "mcpTask",
    from: "round && !isSpent(shard.sql, agent, round, 1)",
    to: "round",
  },
};

/** Gives the source with a mutation in it, which acts only while `globalThis.mutation` names it. */
export function planted(source, name) {
  const { wraps, fault, from, to } = MUTATIONS[name];
  const isOn = `globalThis.mutation === "${name}"`;
  if (from) return source.replace(from, () => `(${isOn} ? ${to} : (${from}))`);
  if (!source.includes(`function ${wraps}(`)) return source;
  return `${wraps} = ((real) => (...given) => ${isOn} ? (${fault})(real, ...given) : real(...given))(${wraps});\n${source}`;
}
