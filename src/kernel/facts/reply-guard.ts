import { ask, type CallerContext } from "../context.ts";
import type { DescribedSubject } from "../model/action/action.ts";
import { numberText } from "../model/json/number.ts";
import { parseOwnJson } from "../model/json/parse.ts";
import { HIDDEN } from "../model/json/paths.ts";
import type { Json } from "../model/json/value.ts";
import { ReplyBindings } from "../model/policy/cel/bindings.ts";
import type { Bindings, Expression } from "../model/policy/cel/expression.ts";
import { fromCel } from "../model/policy/cel/values.ts";
import { sharedHolder } from "../model/principal.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { logFault } from "../runtime/log.ts";
import { withBackOff } from "../runtime/stubs.ts";
import type { Lessons, MemoryOwner } from "../shard/memory.ts";
import type { KeptReply } from "../upstream/kept-reply.ts";
import { metered } from "../work-share.ts";

const MAX_VALUE_LENGTH = 2048;

/** Null when the expression fails, or gives anything but a list of texts and numbers. */
function lessonOf(expression: Expression | undefined, bindings: Bindings): string[] | null {
  const evaluation = expression?.evaluate(bindings);
  const list = evaluation && "value" in evaluation ? fromCel(evaluation.value) : undefined;
  if (!Array.isArray(list)) return null;
  const texts = list
    .filter((item) => item !== null)
    .map((item) => (typeof item === "number" || JSON.isRawJSON(item) ? numberText(item) : item));
  return texts.every((text) => typeof text === "string" && text.length <= MAX_VALUE_LENGTH)
    ? texts.map(String).filter((text) => text !== HIDDEN)
    : null;
}

/** What an operation's `hide` and `remember` do to its reply, however that is delivered. */
export class ReplyGuard {
  readonly hide: string[][];
  readonly remembers: boolean;
  /** Whose memory the reply adds to. */
  readonly owner: MemoryOwner;
  readonly #context: CallerContext;
  readonly #subjects: DescribedSubject[];
  #hasTaught = false;

  constructor(context: CallerContext, subjects: DescribedSubject[], session: string | undefined) {
    const operations = subjects.flatMap(({ operation }) => context.snapshot.policy.declared(operation) ?? []);
    this.hide = operations.flatMap(({ hide }) => hide);
    this.remembers = operations.some(({ remember }) => remember.size > 0);
    this.owner = { agent: context.caller.id, holder: sharedHolder(context.caller), session };
    this.#context = context;
    this.#subjects = subjects;
  }

  get hides(): boolean {
    return this.hide.length > 0;
  }

  /** `reply` is undefined when it cannot be read as JSON. */
  lessons(reply: Json | undefined): Lessons {
    const lessons: Lessons = {};
    for (const subject of this.#subjects) {
      for (const [name, expression] of this.#context.snapshot.policy.declared(subject.operation)?.remember ??
        []) {
        const lesson = metered(this.#context, () =>
          lessonOf(expression, new ReplyBindings(subject.facts, subject, reply)),
        );
        const earlier = Object.hasOwn(lessons, name) ? lessons[name] : [];
        lessons[name] = lesson && earlier ? [...earlier, ...lesson] : null;
      }
    }
    return lessons;
  }

  /** What is left for the settlement to add, of a reply that was never read. */
  untaught(): Lessons | undefined {
    return this.remembers && !this.#hasTaught ? this.lessons(undefined) : undefined;
  }

  /** Resolves once the values are stored in memory. If the shard cannot be reached, rules that read them wait, and then fail. */
  async teach(receiptId: string, read: { reply: Json | undefined } | "nothing"): Promise<void> {
    if (!this.remembers) return;
    const context = this.#context;
    const lessons = read === "nothing" ? read : this.lessons(read.reply);
    this.#hasTaught = true;
    await withBackOff(context.clock, [20, 200], () =>
      ask(context, context.caller.shard, "remember", { id: receiptId, lessons, of: this.owner }),
    ).catch((error) => logFault("remember", error));
  }

  async teachAgain({ first }: KeptReply, reply: Json | undefined): Promise<void> {
    if (this.remembers && first)
      await ask(this.#context, this.#context.caller.shard, "rememberAgain", {
        of: this.owner,
        lessons: this.lessons(reply),
        first,
      });
  }
}

/** Null for a call whose operations neither hide nor remember. */
export function guardOf(
  context: CallerContext,
  subjects: DescribedSubject[],
  session = context.session?.id,
): ReplyGuard | null {
  const { policy } = context.snapshot;
  const isGuarded = subjects.some(({ operation }) => {
    const declared = policy.declared(operation);
    return declared && declared.hide.length + declared.remember.size > 0;
  });
  return isGuarded ? new ReplyGuard(context, subjects, session) : null;
}

export function withheldReply(what: string): Refusal {
  return refuse(
    "already_executed",
    `The call ran, but its reply is withheld: the policy hides some of its members, and ${what}. Do not repeat it.`,
  );
}

/** Undefined if the text is not JSON. */
export function jsonOf(text: string): Json | undefined {
  try {
    return parseOwnJson<Json>(text);
  } catch {
    return undefined;
  }
}
