import type { CelInput } from "@bufbuild/cel";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { RequestFacts, Subject } from "../../action/action.ts";
import { comparableAmount } from "../../action/amount.ts";
import { EMPTY_RECORD } from "../../agent-record.ts";
import { getMember, type Json } from "../../json/value.ts";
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
  facts: null,
  session: null,
};
export const SUMMARY_VARIABLES: Variables = {
  ...REQUEST_VARIABLES,
  operation: null,
  target: null,
  amount: null,
  currency: null,
};
export const RULE_VARIABLES: Variables = {
  ...SUMMARY_VARIABLES,
  agent: ["id", "roles", "owner", "record"],
  "agent.record": Object.keys(EMPTY_RECORD),
  "agent.record.failures_by_phase": Object.keys(EMPTY_RECORD.failures_by_phase),
  risk: ["category", "score", "level", "parts"],
  now: null,
  memory: null,
};

/** A map whose members are worked out when they are read. */
class ReadMap extends Map<string, CelInput> {
  readonly #read: (name: string) => Json | undefined;

  constructor(read: (name: string) => Json | undefined) {
    super();
    this.#read = read;
  }

  override get(name: string): CelInput | undefined {
    const value = super.has(name) ? undefined : this.#read(name);
    if (value !== undefined) super.set(name, toCel(value));
    return super.get(name);
  }
}

/** Each variable is converted when an expression first reads it; a throw there is that expression's error. */
export class RequestBindings implements Bindings {
  [name: string]: CelInput;
  readonly #facts: RequestFacts;
  #body: CelInput | undefined;
  #lookedUp: ReadMap | undefined;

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

  get facts(): CelInput {
    const { knowledge } = this.#facts;
    this.#lookedUp ??= new ReadMap((name) => {
      if (!knowledge || knowledge.unread.includes(name))
        throw new RangeError(`the fact "${name}" is not known`);
      return getMember(knowledge.facts, name);
    });
    return this.#lookedUp;
  }

  get session(): CelInput {
    return toCel(this.#facts.knowledge?.session ?? {});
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

  get currency(): CelInput {
    return this.#subject.currency ?? null;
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
  readonly #memory: ReadMap;

  constructor(facts: RequestFacts, subject: Subject, circumstances: Circumstances) {
    super(facts, subject);
    this.#circumstances = circumstances;
    this.#memory = new ReadMap((name) => {
      const list = getMember(facts.knowledge?.memory ?? {}, name);
      if (list === null)
        throw new RangeError(
          `memory.${name} is incomplete, since a call's outcome was unknown, its reply could not be read or the list is full`,
        );
      return list ?? [];
    });
  }

  get memory(): CelInput {
    return this.#memory;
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

/** For `remember`. A reply that is not JSON is undefined, and reading it is an error. */
export class ReplyBindings extends SubjectBindings {
  readonly #reply: Json | undefined;

  constructor(facts: RequestFacts, subject: Subject, reply: Json | undefined) {
    super(facts, subject);
    this.#reply = reply;
  }

  get reply(): CelInput {
    if (this.#reply === undefined) throw new TypeError("the reply cannot be read");
    return toCel(this.#reply);
  }
}
