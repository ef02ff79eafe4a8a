import type { Subject } from "../../../kernel/model/action/action.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { describeAmount } from "./amounts.ts";
import { Text } from "./components.tsx";
import type { Markup } from "./view.ts";
export type ListedSubject = Pick<Subject, "operation" | "target" | "amount" | "currency" | "decimals">;

/** Such as "shop.refund on ord_1 for $1.00". */
function describeListed(subject: ListedSubject): string {
  const amount = describeAmount(subject);
  const target = subject.target === null ? "" : ` on ${subject.target}`;
  return `${subject.operation}${target}${amount ? ` for ${amount}` : ""}`;
}

/** The operations of a request that has several. A list shows only the `first` few, and counts the rest. */
export function Subjects({ subjects, first }: { subjects: ListedSubject[]; first?: number }): Markup {
  const shown = subjects
    .slice(0, first)
    .map((one) => (first ? shorten(describeListed(one), 200) : describeListed(one)));
  return (
    <span class="subjects">
      {shown.map((line) => (
        <Text>{line}</Text>
      ))}
      {shown.length < subjects.length && <span>and {subjects.length - shown.length} more</span>}
    </span>
  );
}
