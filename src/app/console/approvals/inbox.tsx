import * as z from "zod";
import { type ActionPage, listActions } from "../../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../../kernel/context.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import type { ActionView } from "../../../kernel/shard/action-reads.ts";
import { needsPerson } from "../../../kernel/shard/inbox.ts";
import { actionHref, href } from "../paths.ts";
import { seeOther } from "../reply.ts";
import { navigationOf, page } from "../route.ts";
import { Badge, Empty, NextPage, RiskBadge, Tabs, Text } from "../ui/components.tsx";
import { Subjects } from "../ui/subjects.tsx";
import { describeSpan, Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { RepeatBadge } from "./repeats.tsx";
import { MAX_BATCH } from "./vote-form.ts";
import { amountOfActions, describeWait, StatusBadge, titleOf } from "./wording.tsx";

const VIEWS = {
  mine: { label: "For you", empty: "Nothing is waiting for you. New requests appear here by themselves." },
  all: { label: "All waiting", empty: "Nothing is waiting for anyone." },
  history: { label: "History", empty: "No agent has asked for anything yet." },
};

const querySchema = z.object({
  view: z.enum(["mine", "all", "history"]).default("mine"),
  cursor: z.string().max(200).optional(),
});

type Query = z.infer<typeof querySchema>;

interface Listing extends Pick<ActionPage, "next"> {
  items: ActionView[];
  counts: Partial<Record<Query["view"], number>>;
}

async function readListing(context: CallerContext, { view, cursor }: Query): Promise<Listing | Refusal> {
  const [, createdAt, id] = /^(\d{1,16})\.(\w+)$/.exec(cursor ?? "") ?? [];
  if (cursor && !id) return refuse("bad_request", "The cursor is not that of an earlier page.");
  const query = {
    person: context.caller.id,
    onlyTheirs: view === "mine",
    before: id ? { createdAt: Number(createdAt), id } : undefined,
    limit: view === "history" ? 0 : MAX_BATCH + 1,
  };
  const inboxes = await Promise.all(
    context.snapshot.shards.map((shard) => ask(context, shard, "readInbox", query)),
  );
  const counts = {
    mine: inboxes.reduce((sum, { waitingForPerson }) => sum + waitingForPerson, 0),
    all: inboxes.reduce((sum, { waiting }) => sum + waiting, 0),
  };
  if (view === "history") {
    const history = await listActions(context, { cursor, limit: MAX_BATCH });
    return isRefusal(history) ? history : { ...history, counts };
  }
  const all = inboxes
    .flatMap(({ items }) => items)
    .sort(({ action: a }, { action: b }) => b.createdAt - a.createdAt || (a.id < b.id ? 1 : -1));
  const last = all.length > MAX_BATCH ? all[MAX_BATCH - 1]?.action : undefined;
  return { items: all.slice(0, MAX_BATCH), next: last ? `${last.createdAt}.${last.id}` : null, counts };
}

interface RowProps extends ActionView {
  context: CallerContext;
  selectable: boolean;
  /** In a list of nothing but waiting actions, saying so of each is noise. */
  allWait?: boolean;
}

export function ActionRow({ context, action, waitingFor, outcome, selectable, allWait }: RowProps): Markup {
  const { id, agent, operation, status, count, subjects } = action;
  const [now, amount] = [context.clock.now(), amountOfActions([{ action, count: 1 }])];
  const isPending = status === "pending";
  return (
    <li class="action-row">
      {selectable && (
        <label class="pick">
          <input type="checkbox" name="id" value={id} id={`pick-${id}`} aria-labelledby={`title-${id}`} />
        </label>
      )}
      <a href={actionHref(id)} id={`open-${id}`}>
        <span class="stack tight">
          <strong id={`title-${id}`}>
            <Text>{shorten(titleOf(action), 160)}</Text>
          </strong>
          {subjects.length > 1 && !action.erased && <Subjects subjects={subjects} first={3} />}
          <span class="muted small dotted">
            <span>{agent}</span>
            {subjects.length === 1 && <Text>{shorten(operation, 100)}</Text>}
            {amount && (
              <span>
                {subjects.length > 1 ? "Total" : "Amount"} <b>{amount}</b>
              </span>
            )}
            {count > 1 && <span>Up to {count} times</span>}
            {isPending && <span>{describeWait(action, waitingFor)}</span>}
          </span>
        </span>
        <span class="row">
          {action.repeatOf && <RepeatBadge context={context} action={action} />}
          {isPending && action.run && <Badge tone="info">Runs on approval</Badge>}
          {isPending && context.snapshot.killCovering(action) && <Badge tone="bad">Stopped</Badge>}
          <RiskBadge {...action.decision.risk} />
          {!(isPending && allWait) && <StatusBadge action={action} outcome={outcome} />}
          <span class="muted small when">
            {isPending ? (
              `${describeSpan(action.endsAt - now)} left`
            ) : (
              <Time at={action.createdAt} now={now} />
            )}
          </span>
        </span>
      </a>
    </li>
  );
}

function Inbox({
  context,
  query,
  listing,
}: {
  context: CallerContext;
  query: Query;
  listing: Listing;
}): Markup {
  const isTheirs = ({ action }: ActionView): boolean =>
    query.view !== "history" && needsPerson(context.snapshot, context.caller.id, action);
  const tabs = querySchema.shape.view.unwrap().options.map((view) => ({
    label: [VIEWS[view].label, listing.counts[view]].filter(Boolean).join(" · "),
    href: href("/", { view }),
    current: view === query.view,
  }));
  return (
    <div id="inbox" class="stack" data-live>
      <Tabs tabs={tabs} />
      <form class="card action-list" action={href("/batch")}>
        {listing.items.some(isTheirs) && (
          <div class="batch-bar">
            <label class="choice">
              <input type="checkbox" id="pick-all" />
              Select all
            </label>
            <button type="submit" id="review-picked" class="button small">
              Review selected
            </button>
          </div>
        )}
        <ul>
          {listing.items.map((item) => (
            <ActionRow
              context={context}
              {...item}
              selectable={isTheirs(item)}
              allWait={query.view !== "history"}
            />
          ))}
        </ul>
        {listing.items.length === 0 && <Empty>{VIEWS[query.view].empty}</Empty>}
      </form>
      <NextPage href={listing.next && href("/", { view: query.view, cursor: listing.next })} />
    </div>
  );
}

const nav = {
  section: "inbox",
  label: "Inbox",
  order: 10,
  query: { view: "mine" },
  icon: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
};

export const inboxPage = page(
  { path: "/", access: PEOPLE, query: querySchema, nav },
  async ({ context, query, request, parts }) => {
    const home =
      !new URL(request.url).search && navigationOf(parts).find((entry) => entry.isHomeOf?.(context));
    if (home) return seeOther(href(home.path));
    const listing = await readListing(context, query);
    if (isRefusal(listing)) return listing;
    return {
      title: "Inbox",
      section: "inbox",
      body: <Inbox context={context} query={query} listing={listing} />,
    };
  },
);
