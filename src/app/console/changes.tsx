import * as z from "zod";
import type { CallerContext } from "../../kernel/context.ts";
import type { Changed } from "../../kernel/control/change.ts";
import { missingConsents, type WaitingChange } from "../../kernel/control/quorum.ts";
import { counted } from "../../kernel/model/plural.ts";
import { ADMINS, hasAccess, RESPONDERS } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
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
  "gate.sign_in.link": "Let a company account sign in as a person",
  "gate.sign_in.promote": "Give a role that a group stands for",
  "gate.kill.release": "Release a kill",
};

const COLLECT = "Its requester can now collect the key or link, here or by repeating the request.";

/** What a second admin must see, and a receipt does not hold. */
const inputSchema = z.object({ email: z.string().nullish(), label: z.string().optional() });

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

/** Says who is missing, since not everyone's consent counts as an admin's. */
export function QuorumBadge({ context, change }: { context: CallerContext; change: WaitingChange }): Markup {
  const missing = missingConsents(context.snapshot, change);
  return missing > 0 ? (
    <Badge tone="warn">Needs {counted(missing, "more admin")}</Badge>
  ) : (
    <Badge tone="good">Agreed</Badge>
  );
}

function ChangeCard({
  context,
  change,
  isCollected,
}: {
  context: CallerContext;
  change: WaitingChange;
  isCollected: boolean;
}): Markup {
  const { id, operation, consents, expiresAt } = change;
  const details = Object.entries({ ...change.details, ...inputSchema.safeParse(change.input).data })
    .filter(([, value]) => (value ?? null) !== null && JSON.stringify(value) !== "[]")
    .map(([name, value]) => [
      name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " "),
      <Detail value={value} />,
    ]);
  const isPolicy = operation === "gate.policy.activate";
  const isAgreed = missingConsents(context.snapshot, change) === 0;
  const mayCollect = isAgreed && isCollected && consents[0]?.id === context.caller.id;
  const hasAgreed = consents.some((consent) => consent.id === context.caller.id);
  return (
    <Card
      id={id}
      title={TITLES[operation] ?? operation}
      tools={<QuorumBadge context={context} change={change} />}
    >
      <Facts
        facts={{
          ...Object.fromEntries(details),
          "Agreed by": consents.map((consent) => consent.id).join(", "),
          Lapses: <Time at={expiresAt} now={context.clock.now()} />,
        }}
      />
      {isAgreed && !mayCollect && <Notice>{COLLECT}</Notice>}
      {hasAccess(context.caller, ADMINS) && (
        <div class="row">
          {isPolicy && (
            <a class="button small primary" href={href(`/policy/changes/${id}`)}>
              See its diff and replay
            </a>
          )}
          {mayCollect && (
            <PostButton action={href(`/changes/${id}/collect`)} look="primary">
              Collect the result
            </PostButton>
          )}
          <ChangeButtons id={id} mayAgree={!isPolicy && !hasAgreed && !isAgreed} />
        </div>
      )}
    </Card>
  );
}

function collectorOf(
  parts: ConsolePart[],
  { operation }: WaitingChange,
): NonNullable<ConsolePart["collectors"]>[string] | undefined {
  return parts.map(({ collectors }) => collectors?.[operation]).find(Boolean);
}

const collect = form(
  { path: "/changes/:id/collect", name: "change.collect", access: ADMINS },
  async ({ context, param, parts }) => {
    const change = (await askControl(context.stubs, "waitingChanges", null)).find(
      ({ id }) => id === param("id"),
    );
    const collector = change && collectorOf(parts, change);
    if (!collector)
      return refuse("not_found", "No such change is waiting. Its result may have been collected already.");
    if (change.consents[0]?.id !== context.caller.id)
      return refuse("forbidden", "Only whoever asked for it can collect it here.");
    return collector(context, change.input);
  },
);

const nav = {
  section: "changes",
  label: "Waiting changes",
  order: 90,
  icon: "M10 17a7 7 0 100-14 7 7 0 000 14zM10 6v4l2.5 2",
};

const list = page({ path: "/changes", access: RESPONDERS, nav }, async ({ context, parts }) => {
  const changes = await askControl(context.stubs, "waitingChanges", null);
  return {
    title: "Waiting changes",
    section: "changes",
    lead: "Policies, people, their keys and releases of kills wait here when the policy asks for more than one admin.",
    body: (
      <div id="changes" class="stack" data-live data-ends-notice>
        {changes.map((change) => (
          <ChangeCard context={context} change={change} isCollected={!!collectorOf(parts, change)} />
        ))}
        {changes.length === 0 && (
          <Card>
            <Empty>No change is waiting.</Empty>
          </Card>
        )}
      </div>
    ),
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
    collect,
    decision("approve", "The change is made."),
    decision("withdraw", "The change is withdrawn."),
  ],
};
