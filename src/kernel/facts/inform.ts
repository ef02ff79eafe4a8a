import type { FoundAction } from "../actions/find.ts";
import { idempotencyKeyOf } from "../call.ts";
import { ask, type CallerContext } from "../context.ts";
import type { DescribedCall } from "../describe.ts";
import type { DescribedSubject, Description, Knowledge, UpstreamRequest } from "../model/action/action.ts";
import { parseOwnJson } from "../model/json/parse.ts";
import type { JsonObject } from "../model/json/value.ts";
import { RequestBindings } from "../model/policy/cel/bindings.ts";
import { namesRead } from "../model/policy/cel/expression.ts";
import type { Occasion } from "../model/policy/judge.ts";
import {
  isBlockedAnyway,
  type KeptKnowledge,
  keepKnowledge,
  keptFacts,
  wantedFacts,
  withKnowledge,
} from "../model/policy/knowledge.ts";
import { lookUpExpressions, type Operation } from "../model/policy/operation.ts";
import type { Policy } from "../model/policy/policy.ts";
import { MAX_FACTS } from "../model/policy/schema/operation.ts";
import { sharedHolder } from "../model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { MINUTE, SECOND } from "../model/time.ts";
import { refuseCall } from "../refusals.ts";
import type { Admission, Claim } from "../shard/admission.ts";
import type { Briefing, BriefingRequest } from "../shard/briefing.ts";
import { metered } from "../work-share.ts";
import { type Asking, lookUpFact } from "./look-up.ts";

/** How long a call waits for others that add to the memory which it reads. */
const WAIT_FOR_MEMORY = MINUTE;

/** A description with what the gateway knows, and what is kept of that. */
export interface Informed {
  description: Description;
  knowledge?: KeptKnowledge[];
  memoryRead?: Admission["memoryRead"];
  /** The session that it is judged in. */
  session?: string;
}

/** Looks facts up until a subject's rules want no more. Those that do not depend on each other go side by side. */
async function withFacts(
  context: CallerContext,
  asking: Asking,
  given: DescribedSubject,
  occasion: Occasion,
  known: Omit<Knowledge, "unread">,
  budget: { left: number },
): Promise<DescribedSubject | Refusal> {
  const { snapshot } = context;
  const { policy } = snapshot;
  const operation = policy.declared(given.operation);
  const facts = { ...known.facts };
  const informed = (more?: { skipped: true }): DescribedSubject | Refusal =>
    metered(context, () => withKnowledge(policy, given, { ...known, facts, ...more }));
  const started = new Map<string, Promise<Refusal | null>>();
  const fetchFact = async (of: Operation, name: string): Promise<Refusal | null> => {
    const lookUp = of.lookUps.get(name);
    const earlier = await Promise.all(
      namesRead("facts", lookUp ? lookUpExpressions(lookUp) : []).map((one) => once(of, one)),
    );
    if (--budget.left < 0)
      return refuse(
        "bad_request",
        `A call may need ${MAX_FACTS} look-ups at most. Send its operations one by one.`,
      );
    const bindings = new RequestBindings({ ...given.facts, knowledge: { ...known, facts, unread: [] } });
    const fetched = earlier.find(isRefusal) ?? (await lookUpFact(context, asking, of, name, bindings));
    if (isRefusal(fetched)) return fetched;
    facts[name] = fetched.value;
    return null;
  };
  const once = (of: Operation, name: string): Promise<Refusal | null> => {
    const fetching =
      started.get(name) ?? (Object.hasOwn(facts, name) ? Promise.resolve(null) : fetchFact(of, name));
    started.set(name, fetching);
    return fetching;
  };

  const isObserved = policy.upstreams.get(asking.request.upstream)?.settings.mode === "observe";
  const isKilled = snapshot.killCovering({
    agent: asking.agent,
    upstream: asking.request.upstream,
    subjects: [given],
  });
  for (;;) {
    const subject = informed();
    if (isRefusal(subject) || !operation) return subject;
    const wanted = metered(context, () => wantedFacts(policy, subject, occasion));
    if (wanted.length === 0) return subject;
    if (isKilled || (!isObserved && metered(context, () => isBlockedAnyway(policy, subject, occasion))))
      return informed({ skipped: true });
    const failure = (await Promise.all(wanted.map((name) => once(operation, name)))).find(isRefusal);
    // An upstream that is only observed gets its call all the same, and the receipt says that a rule failed.
    if (failure) return isObserved && failure.refused !== "killed" ? informed() : failure;
  }
}

async function briefingFor(
  context: CallerContext,
  request: BriefingRequest,
  shard: number,
): Promise<Briefing | Refusal> {
  const { clock, caller } = context;
  for (const deadline = clock.now() + WAIT_FOR_MEMORY; ; ) {
    const answer = await ask(context, shard, "brief", request);
    if (isRefusal(answer) || answer.kind === "briefing") return answer;
    if (clock.now() >= deadline || context.signal.aborted)
      return refuse(
        "unavailable",
        `Its rules read memory that the call ${answer.id} is still adding to. Try again when that has ended.`,
      );
    const waited = await ask(context, shard, "awaitWriter", {
      id: answer.id,
      caller: caller.id,
      request: context.id,
      milliseconds: 2 * SECOND,
    });
    if (isRefusal(waited)) return waited;
  }
}

/** Gives each subject its facts, its session's context and its memory. `first` is what an earlier judgement saw. */
async function informWith(
  context: CallerContext,
  request: UpstreamRequest,
  description: Description,
  occasion: Occasion,
  { session, context: own, memory, first }: Omit<Briefing, "kind">,
): Promise<Informed | Refusal> {
  const { policy } = context.snapshot;
  const asking = { agent: occasion.agent.id, request };
  const budget = { left: MAX_FACTS };
  const names = Object.keys(memory.lists);
  const informed = await Promise.all(
    description.subjects.map((subject, index) => {
      const kept = first?.knowledge[index];
      const facts = kept ? keptFacts(kept, first?.policyHash === policy.hash) : {};
      return withFacts(
        context,
        asking,
        subject,
        occasion,
        { facts, session: parseOwnJson<JsonObject>(own), memory: { ...memory.lists, ...kept?.memory } },
        budget,
      );
    }),
  );
  const refusal = informed.find(isRefusal);
  const [lead, ...others] = informed.filter((subject): subject is DescribedSubject => !isRefusal(subject));
  if (refusal || !lead) return refusal ?? refuse("bad_request", "The call has no operation.");
  const readAt =
    (index: number) =>
    (name: string): number =>
      first?.knowledge[index]?.facts.find((fact) => fact.name === name)?.readAt ?? context.clock.now();
  return {
    description: { ...description, subjects: [lead, ...others] },
    knowledge: [lead, ...others].map((subject, index) => keepKnowledge(policy, subject, readAt(index))),
    memoryRead: names.length > 0 && !first ? { names, version: memory.version } : undefined,
    session,
  };
}

/** The names in memory that a call's rules read, or null if they go by the request alone. */
export function memoryNeeded(policy: Policy, { subjects }: Description): string[] | null {
  const needs = subjects.flatMap((subject) => policy.needsOf(subject) ?? []);
  return needs.length > 0 ? [...new Set(needs.flatMap(({ memory }) => memory))] : null;
}

/** Finds out what a call's rules need beyond its request. A refusal comes back with its receipt. */
export async function informCall(
  context: CallerContext,
  { call, upstream, description }: DescribedCall,
  claim: Claim,
  occasion: Occasion,
  memory: string[],
): Promise<Informed | Refusal> {
  const { caller, session } = context;
  const { digest } = description;
  const subjects = description.subjects.map(({ operation, type, formerly }) => ({
    operation,
    type,
    formerly,
  }));
  const repeating = {
    claim,
    idempotencyKey: idempotencyKeyOf(call),
    intent: call.intent,
    byGateway: call.byGateway === true,
  };
  const request = {
    ...repeating,
    call: {
      agent: caller.id,
      holder: sharedHolder(caller),
      session: session?.id,
      digest,
      upstream: upstream.name,
      subjects,
    },
    memory,
  };
  const briefing = await briefingFor(context, request, caller.shard);
  const informed = isRefusal(briefing)
    ? briefing
    : await informWith(context, call.request, description, occasion, briefing);
  return isRefusal(informed)
    ? refuseCall(context, call, informed, { operation: subjects[0]?.operation, request_digest: digest })
    : informed;
}

/** A stored action as its approvers were shown it. Only what today's policy reads beyond that is looked up. */
export async function informAgain(
  context: CallerContext,
  { action, payload, shard }: FoundAction,
  request: UpstreamRequest,
  description: Description,
  occasion: Occasion,
): Promise<Informed | Refusal> {
  const names = memoryNeeded(context.snapshot.policy, description);
  if (!names) return { description };
  const known = await ask(context, shard, "readKnowledge", {
    agent: action.agent,
    holder: action.holder,
    session: action.session,
    names,
  });
  const first = payload?.knowledge && {
    knowledge: payload.knowledge,
    policyHash: action.assessment.policyHash,
  };
  return informWith(context, request, description, occasion, { ...known, first });
}
