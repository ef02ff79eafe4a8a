import type { Subject } from "../action/action.ts";
import type { Principal } from "../principal.ts";
import { type Expression, namesRead } from "./cel/expression.ts";
import type { Read } from "./cel/syntax.ts";
import { allExpressions, type LookUp, type Operation } from "./operation.ts";
import { matchesAny } from "./pattern.ts";
import type { PolicyDocument } from "./schema/policy.ts";
import type { Budget, RuleDocument, Selector } from "./schema/rules.ts";
import type { Upstream } from "./upstream.ts";

/** What a decision knows of the caller. */
export type Agent = Pick<Principal, "id" | "roles" | "owner" | "record">;

export interface Rule extends RuleDocument {
  condition: Expression | undefined;
}

/** What judging an operation takes beyond the request. */
export interface Needs {
  /** The names in memory that its rules and budgets read. */
  memory: string[];
  /** Everything that may read a fact or the session. */
  expressions: (Expression | undefined)[];
}

type Selected = Pick<Subject, "operation" | "type" | "formerly">;

interface Relevant {
  rules: Rule[];
  budgets: Budget[];
  reads?: Read[];
  needs?: Needs | null;
}

/** Agents choose MCP tool names, so the memo of what concerns each operation needs a bound. */
const MAX_REMEMBERED_OPERATIONS = 5000;

export function selectsAgent({ roles, agents }: Selector, agent: Agent): boolean {
  return (
    (!roles || roles.some((role) => agent.roles.includes(role))) && (!agents || agents.includes(agent.id))
  );
}

function selectsOperation({ operations, types }: Selector, operation: string, type: string): boolean {
  return matchesAny(operations, operation) && (!types || types.includes(type));
}

/** A policy file that has been checked and compiled. */
export class Policy {
  readonly hash: string;
  readonly settings: PolicyDocument;
  readonly upstreams: ReadonlyMap<string, Upstream>;
  readonly rules: Rule[];
  /** By the id of the budget. */
  readonly budgetConditions: ReadonlyMap<string, Expression | undefined>;
  /** Whether any operation adds to memory. */
  readonly remembers: boolean;
  readonly #relevant = new Map<string, Relevant>();

  constructor(
    hash: string,
    settings: PolicyDocument,
    upstreams: Map<string, Upstream>,
    rules: Rule[],
    budgetConditions = new Map<string, Expression | undefined>(),
  ) {
    this.hash = hash;
    this.settings = settings;
    this.upstreams = upstreams;
    this.rules = rules;
    this.budgetConditions = budgetConditions;
    this.remembers = this.operations.some(({ remember }) => remember.size > 0);
  }

  get gateway(): string {
    return this.settings.gateway;
  }

  get operations(): Operation[] {
    return [...this.upstreams.values()].flatMap((upstream) => [...upstream.operations.values()]);
  }

  /** The outside issuer of that name, if its tokens are trusted for all these operations. */
  issuerFor(
    iss: string,
    subjects: Pick<Subject, "operation">[],
  ): PolicyDocument["issuers"][number] | undefined {
    const issuer = this.settings.issuers.find((one) => one.iss === iss);
    return issuer && subjects.every(({ operation }) => matchesAny(issuer.operations, operation))
      ? issuer
      : undefined;
  }

  /** Undefined for an operation that exists without being declared. */
  declared(name: string): Operation | undefined {
    const dot = name.indexOf(".");
    return this.upstreams.get(name.slice(0, dot))?.operations.get(name.slice(dot + 1));
  }

  /** The operation that a fact is read from. */
  sourceOf({ call }: LookUp, { name }: Operation): Operation | undefined {
    return this.declared(call) ?? this.declared(`${name.slice(0, name.indexOf("."))}.${call}`);
  }

  /** Null when the request is all that its operation's rules and budgets go by. */
  needsOf(subject: Selected): Needs | null {
    const { operation } = subject;
    const relevant = this.#relevantTo(subject);
    if (relevant.needs === undefined) {
      const declared = this.declared(operation);
      const conditions = [
        ...relevant.rules.map(({ condition }) => condition),
        ...relevant.budgets.map(({ id }) => this.budgetConditions.get(id)),
      ];
      const expressions = [...conditions, ...(declared ? allExpressions(declared) : [])];
      const readsAny = ["facts", "session", "memory"].some(
        (variable) => namesRead(variable, expressions).length > 0,
      );
      relevant.needs = readsAny ? { memory: namesRead("memory", conditions), expressions } : null;
    }
    return relevant.needs;
  }

  hasOperation(name: string): boolean {
    const dot = name.indexOf(".");
    const upstream = this.upstreams.get(name.slice(0, dot));
    if (dot === -1 || !upstream) return false;
    return (
      upstream.operations.has(name.slice(dot + 1)) ||
      upstream.openPrefixes.some((prefix) => name.startsWith(prefix))
    );
  }

  rulesFor(subject: Selected): Rule[] {
    return this.#relevantTo(subject).rules;
  }

  budgetsFor(subject: Selected, agent: Agent): Budget[] {
    return this.#relevantTo(subject).budgets.filter((budget) => selectsAgent(budget, agent));
  }

  /** Whether a budget or a rule tells this operation's calls apart by their target. */
  goesByTarget({ name, type, formerly }: Operation): boolean {
    const { rules, budgets } = this.#relevantTo({ operation: name, type, formerly });
    return (
      budgets.some(({ by }) => by === "target") ||
      rules.some(({ condition }) => condition?.reads.some(([variable]) => variable === "target"))
    );
  }

  /** Every name in the query or body that can sway a decision on this operation. */
  readsOf(operation: Operation): Read[] {
    const relevant = this.#relevantTo({ ...operation, operation: operation.name });
    if (!relevant.reads) {
      const enforced = relevant.rules.filter((rule) => !rule.shadow).map((rule) => rule.condition);
      const reads = [
        ...allExpressions(operation),
        ...enforced,
        ...relevant.budgets.map(({ id }) => this.budgetConditions.get(id)),
      ]
        .flatMap((expression) => expression?.reads ?? [])
        .filter(([variable]) => variable === "body" || variable === "query");
      relevant.reads = [...new Map(reads.map((read) => [JSON.stringify(read), read])).values()];
    }
    return relevant.reads;
  }

  #relevantTo({ operation, type, formerly = this.declared(operation)?.formerly }: Selected): Relevant {
    const key = `${type} ${operation} ${formerly?.type}`;
    let relevant = this.#relevant.get(key);
    if (!relevant) {
      const selects = (selector: Selector): boolean => selectsOperation(selector, operation, type);
      // What restricted it under its old name and type still does, so that an upgrade loosens nothing.
      const selected = (selector: Selector): boolean =>
        selects(selector) || (!!formerly && selectsOperation(selector, formerly.operation, formerly.type));
      const rules = this.rules.filter((rule) => (rule.decision === "ALLOW" ? selects(rule) : selected(rule)));
      relevant = { rules, budgets: this.settings.budgets.filter(selected) };
      if (this.#relevant.size >= MAX_REMEMBERED_OPERATIONS) this.#relevant.clear();
      this.#relevant.set(key, relevant);
    }
    return relevant;
  }
}
