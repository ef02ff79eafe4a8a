import * as z from "zod";
import type { CallerContext } from "../../kernel/context.ts";
import type { Changed } from "../../kernel/control/change.ts";
import type { WaitingChange } from "../../kernel/control/quorum.ts";
import { counted } from "../../kernel/model/plural.ts";
import { ADMINS, hasAccess, RESPONDERS } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { askChange } from "../changes.ts";
import type { ConsolePart } from "../feature.ts";
import { href } from "./paths.ts";
import { redirect } from "./reply.ts";
import { type Answer, type ConsoleRoute, form, page } from "./route.ts";
import { Badge, Card, Code, Empty, Facts, Notice, PostButton } from "./ui/components.tsx";
import { Time } from "./ui/time.tsx";
import type { Markup } from "./ui/view.ts";

const TITLES: Record<string, string> = {
  "gate.policy.activate": "Activate a policy",
  "gate.principal.register": "Register a principal",
  "gate.principal.edit": "Change a principal",
  "gate.key.add": "Issue a key",
  "gate.enrolment.issue": "Issue an enrolment link",
  "gate.kill.release": "Release a kill",
};

const COLLECT = "Its requester now repeats the request to receive the key or link.";

/** What a second admin must see, and a receipt does not hold. */
const inputSchema = z.object({ email: z.string().nullish() });

/** Ends a form that asked Control for a change, which may have to wait for another admin. */
export function afterChange<Result>(
  context: CallerContext,
  changed: Changed<Result> | Refusal,
  made: (result: Result) => Answer,
): Answer {
  if (!isRefusal(changed)) return made(changed.result);
  if (changed.refused !== "approval_pending") return changed;
  const missing = Number(changed.facts?.missing);
  const notice =
    missing > 0 ? `Not made yet: it needs ${counted(missing, "more admin")}.` : `Agreed. ${COLLECT}`;
  return redirect(context, href("/changes"), notice, "warn");
}

function Detail({ value }: { value: unknown }): Markup {
  const items = [value].flat().map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
  return <Code>{items.join(", ")}</Code>;
}

export function ChangeButtons({ id, mayAgree }: { id: string; mayAgree: boolean }): Markup {
  return (
    <>
      {mayAgree && (
        <PostButton action={href(`/changes/${id}/approve`)} look="primary">
          Agree
        </PostButton>
      )}
      <PostButton action={href(`/changes/${id}/withdraw`)}>Withdraw</PostButton>
    </>
  );
}

function ChangeCard({ context, change }: { context: CallerContext; change: WaitingChange }): Markup {
  const { id, operation, consents, needs, expiresAt } = change;
  const { email } = inputSchema.safeParse(change.input).data ?? {};
  const details = Object.entries({ ...change.details, email })
    .filter(([, value]) => (value ?? null) !== null && JSON.stringify(value) !== "[]")
    .map(([name, value]) => [
      name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " "),
      <Detail value={value} />,
    ]);
  const isPolicy = operation === "gate.policy.activate";
  const isAgreed = consents.length >= needs;
  const hasAgreed = consents.some((consent) => consent.id === context.caller.id);
  return (
    <Card
      title={TITLES[operation] ?? operation}
      tools={<Badge tone={isAgreed ? "good" : "warn"}>{`${consents.length} of ${needs} agreed`}</Badge>}
    >
      <Facts
        facts={{
          ...Object.fromEntries(details),
          "Agreed by": consents.map((consent) => consent.id).join(", "),
          Lapses: <Time at={expiresAt} now={context.clock.now()} />,
        }}
      />
      {isAgreed && <Notice>{COLLECT}</Notice>}
      {hasAccess(context.caller, ADMINS) && (
        <div class="row">
          {isPolicy && (
            <a class="button small primary" href={href(`/policy/changes/${id}`)}>
              See its diff and replay
            </a>
          )}
          <ChangeButtons id={id} mayAgree={!isPolicy && !hasAgreed} />
        </div>
      )}
    </Card>
  );
}

const nav = {
  section: "changes",
  label: "Waiting changes",
  order: 90,
  icon: "M10 17a7 7 0 100-14 7 7 0 000 14zM10 6v4l2.5 2",
};

const list = page({ path: "/changes", access: RESPONDERS, nav }, async ({ context }) => {
  const changes = await askControl(context.stubs, "waitingChanges", null);
  return {
    title: "Waiting changes",
    section: "changes",
    lead: "Policies, people, their keys and releases of kills wait here when the policy asks for more than one admin.",
    body: [
      ...changes.map((change) => <ChangeCard context={context} change={change} />),
      changes.length === 0 && (
        <Card>
          <Empty>No change is waiting.</Empty>
        </Card>
      ),
    ],
  };
});

function decision(word: "approve" | "withdraw", notice: string): ConsoleRoute {
  return form(
    { path: `/changes/:id/${word}`, name: `change.${word}`, access: ADMINS },
    async ({ context, param }) => {
      const changed = await askChange(context, `${word}Change`, { id: param("id") });
      return afterChange<unknown>(context, changed, () => redirect(context, href("/changes"), notice));
    },
  );
}

export const changesConsole: ConsolePart = {
  routes: [
    list,
    decision("approve", "The change is made."),
    decision("withdraw", "The change is withdrawn."),
  ],
};
