import type { HeldPayload } from "../../../kernel/actions/held-payloads.ts";
import type { Action, Subject } from "../../../kernel/model/action/action.ts";
import { multiplyAmount } from "../../../kernel/model/action/amount.ts";
import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import { isJsonObject, type Json } from "../../../kernel/model/json/value.ts";
import { formatMoney } from "../../../kernel/model/money.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { fits, type Lines } from "./blocks.ts";

/** The formats whose parsed values are all that the body says. Of an upload or a push they are not. */
const READ_WHOLE = /^application\/([\w.-]+\+)?(json|x-www-form-urlencoded)\s*(;|$)/i;

/** What an approver must read before deciding. */
export interface ShownRequest {
  call: Lines;
  request: Lines;
  facts: Lines;
  /** False if a message has to leave any of it out. */
  isWhole: boolean;
}

/** Null for an operation that has no amount. */
export function amountOf({ amount, currency, decimals }: Subject | StoredAction, times = 1): string | null {
  if (amount === null) return "not stated, so it may be any";
  if (amount === "0" && !currency) return null;
  return formatMoney(multiplyAmount(amount, times) ?? amount, { currency, decimals });
}

export const labelled = (label: string, value: string | null | undefined): string | null =>
  value ? `${label}: ${value}` : null;

function callLines(action: StoredAction): Lines {
  const { agent, count, subjects, summary, notBefore, createdAt } = action;
  if (action.erased)
    return [`Agent: ${agent}`, `Operation: ${action.operation}`, "Its parameters have been erased."];
  const total = count > 1 && subjects.length === 1 && action.amount !== null && amountOf(action, count);
  return [
    `Agent: ${agent}`,
    ...subjects.flatMap((subject) => [
      `Operation: ${subject.operation}`,
      labelled("Amount", amountOf(subject)),
      labelled("Target", subject.target),
    ]),
    count > 1 && `Executions: up to ${count} times${total ? `, ${total} in all` : ""}`,
    notBefore > createdAt && `Not before: ${timestamp(notBefore)}`,
    action.run && "Runs: by itself once it is approved",
    action.repeatOf && `This exact request has run before, as ${action.repeatOf}.`,
    labelled("Summary", summary),
  ];
}

/** Under the names that rules use. Values are JSON, so that each shows where it ends. */
function members(name: string, value: Json): string[] {
  if (!isJsonObject(value)) return value === null ? [] : [`${name}: ${JSON.stringify(value)}`];
  return Object.entries(value).map(
    ([key, member]) =>
      `${name}${/^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`}: ${JSON.stringify(member)}`,
  );
}

function factLines({ knowledge = [] }: HeldPayload): Lines {
  return knowledge.flatMap(({ facts, session }) => [
    ...facts.flatMap(({ name, source, readAt, mattered }) => [
      `Checked by the gateway, from ${source} at ${timestamp(readAt)}`,
      `facts.${name}: ${mattered ?? "too large to keep"}`,
    ]),
    ...members("session", parseOwnJson<Json>(session)),
  ]);
}

export function showRequest(action: StoredAction, payload: HeldPayload | null): ShownRequest {
  const call = callLines(action);
  if (!payload?.body || payload.actionText === null) return { call, request: [], facts: [], isWhole: false };
  const { parameters, network_scope, filesystem_scope } = parseOwnJson<Action>(payload.actionText);
  const { upstream, method, path, query, bound } = payload.request;
  const size = payload.body.byteLength;
  const isRead =
    size === 0 || (parameters.body !== null && READ_WHOLE.test(bound["content-type"] ?? "application/json"));
  const request = [
    `${method} ${path || "/"}${query && "?"}${query} to ${[...network_scope, ...filesystem_scope].join(", ") || upstream}`,
    ...members("body", parameters.body),
    !isRead && `The body has ${counted(size, "byte")}, which are not shown.`,
    ...members("query", parameters.query),
    ...members("headers", bound),
  ];
  const facts = factLines(payload);
  return { call, request, facts, isWhole: isRead && [call, request, facts].every(fits) };
}
