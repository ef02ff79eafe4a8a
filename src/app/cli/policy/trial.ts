import { describeRequest, findUpstream } from "../../../kernel/describe.ts";
import type { DescribedSubject, Description, UpstreamRequest } from "../../../kernel/model/action/action.ts";
import { encodeForm } from "../../../kernel/model/action/encode-form.ts";
import { type Decision, decide } from "../../../kernel/model/policy/decide.ts";
import { describeBudget, escalate } from "../../../kernel/model/policy/escalate.ts";
import type { Occasion } from "../../../kernel/model/policy/judge.ts";
import { suggestName } from "../../../kernel/model/policy/nearest.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import type { Budget } from "../../../kernel/model/policy/schema/rules.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { readRequest } from "../../../kernel/protocols/http/request.ts";
import { operationRequest } from "../../../kernel/protocols/mcp/request.ts";
import { informOffline } from "../../knowledge.ts";
import type { Trial } from "./cases.ts";
import { budgetsExceeded } from "./spending.ts";

export interface Tried {
  subjects: Description["subjects"];
  occasion: Occasion;
  decision: Decision;
  /** The budget that refuses a call which the rules would let through. */
  over: Budget | undefined;
  /** Names that the trial gets wrong, and facts that it lacks. With any, the decision means nothing. */
  mistakes: string[];
}

function requestOf(policy: Policy, request: Trial["request"]): UpstreamRequest | Refusal {
  const upstream = findUpstream(policy, request.upstream);
  if (isRefusal(upstream)) return upstream;
  const { method = "", body = "", form, tool } = request;
  const isMcp = upstream.settings.protocol === "mcp";
  if (isMcp !== (tool !== undefined))
    return refuse("bad_request", `${upstream.name} takes ${isMcp ? "a tool" : "a method and a path"}.`);
  if (tool !== undefined) return operationRequest(upstream, tool, { body: request.arguments ?? {} });
  const [path = "", query = request.query ?? ""] = (request.path ?? "").split(/\?(.*)/s);
  const text = form ? encodeForm(form) : typeof body === "string" ? body : JSON.stringify(body);
  const headers = new Headers(request.headers);
  if (text !== "" && !headers.has("content-type"))
    headers.set("content-type", form ? "application/x-www-form-urlencoded" : "application/json");
  const bytes = new TextEncoder().encode(text);
  return readRequest(upstream, { method, path, query: query.replace(/^\?/, ""), headers, body: bytes });
}

function misnamed(policy: Policy, subjects: DescribedSubject[], trial: Trial): string[] {
  const known = {
    facts: subjects.flatMap(({ operation }) => [...(policy.declared(operation)?.lookUps.keys() ?? [])]),
    memory: listsOf(policy),
    spent: policy.settings.budgets.map(({ id }) => id),
  };
  const words = {
    facts: "The operation has no fact",
    memory: "No operation remembers",
    spent: "There is no budget",
  };
  return (["facts", "memory", "spent"] as const).flatMap((key) =>
    Object.keys(trial[key] ?? {})
      .filter((name) => !known[key].includes(name))
      .map((name) => `${words[key]} "${name}".${suggestName(name, known[key])}`),
  );
}

function listsOf({ operations }: Policy): string[] {
  return operations.flatMap(({ remember }) => [...remember.keys()]);
}

/** Reads and judges a request with the gateway's own code. Kills and approvals need a gateway. */
export async function tryRequest(policy: Policy, trial: Trial): Promise<Tried | Refusal> {
  const request = requestOf(policy, trial.request);
  if (isRefusal(request)) return request;
  const description = await describeRequest(policy, request);
  if (isRefusal(description)) return description;
  const now = trial.now ? Date.parse(trial.now) : Date.now();
  const occasion = { agent: trial.agent, count: trial.execution_count, now };
  const memory = { ...Object.fromEntries(listsOf(policy).map((name) => [name, []])), ...trial.memory };
  const informed = informOffline(policy, description, occasion, () => ({ ...trial, memory }));
  if (isRefusal(informed)) return informed;

  const { subjects, lacking } = informed;
  const ruled = decide(policy, request.upstream, subjects, occasion);
  const exceeded =
    trial.spent && ruled.decision !== "BLOCK" ? budgetsExceeded(policy, subjects, occasion, trial.spent) : [];
  return {
    subjects,
    occasion,
    decision: escalate(ruled, exceeded),
    over: exceeded.find(({ on_exceed }) => on_exceed === "BLOCK"),
    mistakes: [
      ...misnamed(policy, subjects, trial),
      ...lacking.map((name) => `The gateway would look up ${name}, which is not given.`),
    ],
  };
}

/** The decision as its caller would meet it: a budget that refuses the call overrules the rules. */
export function finalDecision({ decision, over }: Tried): Decision {
  if (!over) return decision;
  return {
    ...decision,
    decision: "BLOCK",
    reasons: [`It goes over the ${describeBudget(over)}.`],
    requirements: [],
    observed: null,
  };
}
