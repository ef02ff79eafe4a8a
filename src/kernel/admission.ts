import { payloadFor, putHeldPayload } from "./actions/held-payloads.ts";
import { idempotencyKeyOf } from "./call.ts";
import { ask, type CallerContext } from "./context.ts";
import { formerNames } from "./control/former-names.ts";
import type { ControlSnapshot } from "./control/snapshot.ts";
import type { DecidedCall } from "./decide.ts";
import { ActionShape, type Allowance } from "./model/action/action.ts";
import { hashJson } from "./model/hash.ts";
import { newHomedId } from "./model/ids.ts";
import { isJsonObject, type Json, keepMembers } from "./model/json/value.ts";
import { ANY_KEY } from "./model/policy/cel/syntax.ts";
import { valuesFromFacts } from "./model/policy/knowledge.ts";
import type { Rule } from "./model/policy/policy.ts";
import { sharedHolder } from "./model/principal.ts";
import { protocolOf } from "./protocols/protocol.ts";
import { receiptDraft } from "./refusals.ts";
import { type ActionDraft, type Admission, decisionFacts, type RuleInputs } from "./shard/admission.ts";
import { keptActionText } from "./shard/open-action.ts";
import { spanOf } from "./span.ts";
/** The window that an agent asked for. */
export type RequestedWindow = Partial<Pick<Allowance, "notBefore" | "expiresAt">>;

/** A new action's window: what was asked for, within the time to use it and any time for people to decide. */
function allowanceOf(
  { call, upstream, count, decision, assessment: { at } }: DecidedCall,
  isAllowed: boolean,
  proposed: RequestedWindow | null,
): Allowance {
  const latest = at + decision.terms.useWithin + (isAllowed ? 0 : decision.terms.expiresIn);
  const run = isAllowed ? proposed && call.run : (call.run ?? decision.run ?? upstream.settings.run);
  return {
    count,
    notBefore: proposed?.notBefore ?? at,
    expiresAt: Math.min(proposed?.expiresAt ?? latest, latest),
    ...(run && count === 1 && { run }),
  };
}

/** The actions that the shard may have to open. Only it knows the budgets, so an allowed call may come to need people. */
function draftsOf(
  { caller, snapshot }: CallerContext,
  decided: DecidedCall,
  proposed: RequestedWindow | null,
): Admission["drafts"] {
  const {
    call,
    claim,
    description,
    decision: { decision },
    assessment,
  } = decided;
  const draft = (isAllowed: boolean): ActionDraft => {
    const { text, hash, ...allowance } = decided.shape.seal(allowanceOf(decided, isAllowed, proposed));
    return {
      ...allowance,
      id: newHomedId("act", caller.shard),
      actionHash: hash,
      payload: { ...payloadFor(call.request, text), knowledge: decided.knowledge },
      bytes: call.request.body.byteLength,
    };
  };
  if (claim.kind !== "none" || (decision === "BLOCK" && !proposed)) return {};
  if (decision !== "ALLOW") return { held: draft(false) };
  const mayEscalate = description.subjects.some((subject) =>
    snapshot.policy
      .budgetsFor(subject, assessment.agent)
      .some((budget) => budget.on_exceed === "REQUIRE_APPROVAL"),
  );
  return { ...(mayEscalate && { held: draft(false) }), ...(proposed && { allowed: draft(true) }) };
}

/** Of a body, only the members that the rules read: it can be large, and the shard serves many agents. */
function readByRules(rules: Rule[], body: Json): Json {
  const reads = rules
    .flatMap(({ condition }) => condition?.reads ?? [])
    .filter(([variable]) => variable === "body");
  const names = reads.map(([, name]) => name ?? ANY_KEY);
  if (names.length === 0) return null;
  return isJsonObject(body) && !names.includes(ANY_KEY)
    ? keepMembers(body, (key) => names.includes(key))
    : body;
}

/** Null unless a rule lets one action run several times. */
function ruleInputsOf({ policy }: ControlSnapshot, { description }: DecidedCall): RuleInputs | null {
  const allowsSeveral = (rule: Rule): boolean => (rule.max_executions ?? 1) > 1;
  if (!description.subjects.some((subject) => policy.rulesFor(subject).some(allowsSeveral))) return null;
  const subjects = description.subjects.map((subject) => {
    const body = readByRules(policy.rulesFor(subject), subject.facts.body);
    return { ...subject, facts: { ...subject.facts, body } };
  });
  const shapeHashes = description.subjects.map((subject) => new ActionShape(description, subject).hash());
  return { subjects: JSON.stringify(subjects), shapeHashes };
}

/** All that the agent's shard needs in order to answer a call, or with a window a proposal, in one transaction. */
export function admissionOf(
  context: CallerContext,
  decided: DecidedCall,
  proposed: RequestedWindow | null = null,
): Admission {
  const {
    call,
    claim,
    decision,
    assessment,
    shape,
    description: { digest },
  } = decided;
  const { operation, type, target, amount, currency, decimals, summary, facts } = decided.subject;
  const { knowledge, memoryRead } = decided;
  const lookedUp = decided.description.subjects.map((subject) => subject.facts.knowledge?.facts ?? {});
  const factsSalt = knowledge?.some((kept) => kept.facts.length > 0) ? crypto.randomUUID() : undefined;
  const { upstream, method, path, query, bound } = call.request;
  const allowance = decided.allowance ?? allowanceOf(decided, decision.decision === "ALLOW", proposed);
  const action = shape.seal(allowance);
  const subjects = decided.description.subjects.map(
    ({ known, sensitivity, summary, facts, awaits, ...subject }) => subject,
  );
  const onBehalfOf = decided.account?.person ?? (context.caller.connected && context.caller.owner);
  const drafts = draftsOf(context, decided, proposed);
  const receipt = {
    ...receiptDraft(context),
    ...decided.token,
    ...decisionFacts(decision),
    operation,
    operation_type: type,
    action_hash: action.hash,
    request_digest: digest,
    ...(factsSalt && { facts_hash: hashJson({ salt: factsSalt, facts: lookedUp }) }),
    ...(onBehalfOf && { on_behalf_of: onBehalfOf }),
    work_id: call.workId,
  };
  const notes = {
    keyId: context.key?.id,
    request: { upstream, method, path, query, bound },
    subjects,
    unreadable: facts.unreadable ?? undefined,
    target,
    amount,
    currency,
    decimals,
    summary,
    knowledge,
    factsSalt,
    agent: assessment.agent,
    reason: call.reason,
    span: spanOf(context, call),
  };
  return {
    entry: { receipt, actionText: keptActionText(action.text), notes },
    call: {
      agent: context.caller.id,
      upstream,
      subjects,
      operation,
      target,
      amount,
      currency,
      decimals,
      summary,
      digest,
      shapeHash: shape.hash(),
      session: context.session?.id,
      holder: sharedHolder(context.caller),
      account: decided.account?.id,
      ...(factsSalt && { fromFacts: valuesFromFacts(context.snapshot.policy.declared(operation)) }),
    },
    keyId: context.key?.id ?? null,
    decision,
    assessment,
    allowance,
    claim,
    intent: call.intent,
    origin: call.origin ?? null,
    requestedWindow: `${proposed?.notBefore ?? ""}/${proposed?.expiresAt ?? ""}`,
    idempotencyKey: idempotencyKeyOf(call),
    memoryRead,
    gatewayOrigin: context.origin,
    byGateway: call.byGateway === true,
    patient: true,
    drafts,
    formerDigests: (drafts.held ? formerNames(context.snapshot, "upstreams", upstream) : []).map((name) =>
      protocolOf(decided.upstream).digest({ ...call.request, upstream: name }),
    ),
    ruleInputs: proposed ? null : ruleInputsOf(context.snapshot, decided),
  };
}

/** Puts a large request in R2 once the shard has opened its action, so that repeats and floods store nothing. */
export async function storeIfOpened(
  context: CallerContext,
  { call, shape }: DecidedCall,
  { drafts }: Admission,
  answer: { actionId?: string; storing?: true },
): Promise<void> {
  const draft = Object.values(drafts).find(({ id }) => id === answer.actionId);
  if (!draft || !answer.storing) return;
  const storing = putHeldPayload(context.env, draft.id, call.request.body, shape.seal(draft).text);
  const isStored = await storing.then(
    () => true,
    () => false,
  );
  await ask(context, context.caller.shard, "notePayload", { id: draft.id, isStored });
  await storing;
}
