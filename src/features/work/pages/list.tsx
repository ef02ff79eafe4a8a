import * as z from "zod";
import { href } from "../../../app/console/paths.ts";
import { page } from "../../../app/console/route.ts";
import { Card, Code, NextPage, Table, Tabs, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { WORK_STATUSES } from "../model/attestation.ts";
import { findAgent, listWork } from "../reads.ts";
import { workPanel } from "./record.tsx";
import { WorkStatusBadge } from "./status.tsx";

const PAGE_SIZE = 50;
const TABS = { All: undefined, Rejected: "rejected", Pending: "pending", Verified: "verified", Open: "open" };

const querySchema = z.object({
  agent: z.string().optional(),
  status: z.enum(WORK_STATUSES).optional(),
  cursor: z.string().optional(),
});

const nav = { section: "work", label: "Work", order: 40, icon: "M5 3h10v14H5zM7.5 10l2 2 3-4" };

export const listPage = page(
  { path: "/work", access: PEOPLE, query: querySchema, nav },
  async ({ context, query }) => {
    const agent = query.agent === undefined ? null : findAgent(context, query.agent);
    if (isRefusal(agent)) return agent;
    const found = await listWork(context, { ...query, limit: PAGE_SIZE });
    if (isRefusal(found)) return found;
    const tabs = Object.entries(TABS).map(([label, status]) => ({
      label,
      href: href("/work", { agent: agent?.id, status }),
      current: status === query.status,
    }));
    return {
      title: agent ? `Work of ${agent.id}` : "Work",
      section: "work",
      lead: "What agents say they did, checked against their receipts by two independent verifiers.",
      body: (
        <>
          {agent && (await workPanel(context, agent, { linked: false }))}
          <Tabs tabs={tabs} />
          <Card>
            <Table
              rows={found.items}
              empty={query.status ? `No work is ${query.status}.` : "No work has been started."}
              columns={{
                Work: ({ id }) => (
                  <a class="whole" href={href(`/work/${id}`)}>
                    <Code>{id}</Code>
                  </a>
                ),
                Agent: (work) => (
                  <a class="whole" href={href("/work", { agent: work.agent })}>
                    {work.agent}
                  </a>
                ),
                Status: ({ status, phase, isEmpty }) => (
                  <WorkStatusBadge status={status} decided={phase} isEmpty={isEmpty === 1} />
                ),
                Started: ({ startedAt }) => <Time at={startedAt} now={context.requestedAt} />,
                Reason: ({ reason }) => reason && <Text>{reason}</Text>,
              }}
            />
          </Card>
          <NextPage href={found.next && href("/work", { ...query, cursor: found.next })} />
        </>
      ),
    };
  },
);
