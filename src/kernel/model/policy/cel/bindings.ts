import type { CelInput } from "@bufbuild/cel";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { RequestFacts, Subject } from "../../action/action.ts";
import { comparableAmount } from "../../action/amount.ts";
import { EMPTY_RECORD } from "../../agent-record.ts";
import type { Agent } from "../policy.ts";
import type { Risk } from "../risk.ts";
import type { Bindings } from "./expression.ts";
import { recordBinding } from "./record-binding.ts";
import type { Variables } from "./syntax.ts";
import { toCel } from "./values.ts";

export const REQUEST_VARIABLES: Variables = {
  method: null,
  path: null,
  query: null,
  headers: null,
  body: null,
};
export const SUMMARY_VARIABLES: Variables = {
  ...REQUEST_VARIABLES,
  operation: null,
  target: null,
  amount: null,
};
export const RULE_VARIABLES: Variables = {
  ...SUMMARY_VARIABLES,
  agent: ["id", "roles", "owner", "record"],
  "agent.record": Object.keys(EMPTY_RECORD),
  "agent.record.failures_by_phase": Object.keys(EMPTY_RECORD.failures_by_phase),
  risk: ["category", "score", "level", "parts"],
  now: null,
};

/** Each variable is converted when an expression first reads it; a throw there is that expression's error. */
export class RequestBindings implements Bindings {
  [name: string]: CelInput;
  readonly #facts: RequestFacts;
  #body: CelInput | undefined;

  constructor(facts: RequestFacts) {
    this.#facts = facts;
  }

  get method(): CelInput {
    return this.#facts.method;
  }

  get path(): CelInput {
    return toCel(this.#facts.path);
  }

  get query(): CelInput {
    return toCel(this.#facts.query);
  }

  get headers(): CelInput {
    return toCel(this.#facts.headers);
  }

  get body(): CelInput {
    if (this.#facts.unreadable) throw new TypeError(`the body cannot be read: ${this.#facts.unreadable}`);
    this.#body ??= toCel(this.#facts.body);
    return this.#body;
  }
}

export class SubjectBindings extends RequestBindings {
  readonly #subject: Subject;

  constructor(facts: RequestFacts, subject: Subject) {
    super(facts);
    this.#subject = subject;
  }

  get operation(): CelInput {
    return this.#subject.operation;
  }

  get target(): CelInput {
    return this.#subject.target;
  }

  get amount(): CelInput {
    const amount = comparableAmount(this.#subject.amount);
    if (amount === null) throw new RangeError("the amount has more digits than a rule can compare exactly");
    return amount;
  }
}

export interface Circumstances {
  agent: Agent;
  risk: Risk;
  now: number;
}

export class RuleBindings extends SubjectBindings {
  readonly #circumstances: Circumstances;

  constructor(facts: RequestFacts, subject: Subject, circumstances: Circumstances) {
    super(facts, subject);
    this.#circumstances = circumstances;
  }

  get agent(): CelInput {
    const { id, roles, owner, record } = this.#circumstances.agent;
    return new Map([
      ["id", id],
      ["roles", roles],
      ["owner", owner ?? null],
      ["record", recordBinding(record)],
    ]);
  }

  get risk(): CelInput {
    const { risk } = this.#circumstances;
    return toCel({ ...risk, parts: { ...risk.parts } });
  }

  get now(): CelInput {
    return timestampFromMs(this.#circumstances.now);
  }
}
