import * as z from "zod";
import { PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { WORK_STATUSES } from "../../core/work/attestation.ts";
import { findAgent, listWork } from "../../gate/work/reads.ts";
import { href } from "../paths.ts";
import { page } from "../route.ts";
import { Card, Code, NextPage, Table, Tabs, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import { workPanel } from "./record.tsx";
import { StatusBadge } from "./status.tsx";

const PAGE_SIZE = 50;
const TABS = { All: undefined, Rejected: "rejected", Pending: "pending", Verified: "verified", Open: "open" };

const querySchema = z.object({
  agent: z.string().optional(),
  status: z.enum(WORK_STATUSES).optional(),
  cursor: z.string().optional(),
});

export const listPage = page(
  { path: "/work", access: PEOPLE, query: querySchema },
  async ({ visit, query }) => {
    const agent = query.agent === undefined ? null : findAgent(visit, query.agent);
    if (isRefusal(agent)) return agent;
    const found = await listWork(visit, { ...query, limit: PAGE_SIZE });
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
          {agent && (await workPanel(visit, agent, { linked: false }))}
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
                Status: ({ status, phase }) => <StatusBadge status={status} decided={phase} />,
                Started: ({ startedAt }) => <Time at={startedAt} now={visit.requestedAt} />,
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
