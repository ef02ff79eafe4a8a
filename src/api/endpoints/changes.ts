import * as z from "zod";
import { ADMINS, RESPONDERS } from "../../core/principal.ts";
import { timestamp } from "../../core/time.ts";
import { actorOf } from "../../gate/visit.ts";
import { askControl } from "../../state/links.ts";
import { changeReply } from "../changed.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { page } from "../schemas.ts";

const text = z.string();

const changeSchema = z.object({
  id: text,
  operation: text,
  details: z.record(text, z.unknown()),
  consents: z.array(z.object({ by: text, at: text })).describe("The first is the requester's."),
  needs: z.int(),
  expires_at: text,
});

export type ChangeRecord = z.infer<typeof changeSchema>;

const list = endpoint(
  {
    method: "get",
    path: "/changes",
    name: "change.list",
    summary: "List the changes that wait for another admin",
    access: RESPONDERS,
    reply: page(changeSchema),
  },
  async ({ visit }) => {
    const waiting = await askControl(visit.links, "waitingChanges", null);
    const items = waiting.map(({ id, operation, details, consents, needs, expiresAt }) => ({
      id,
      operation,
      details,
      consents: consents.map(({ id, at }) => ({ by: id, at: timestamp(at) })),
      needs,
      expires_at: timestamp(expiresAt),
    }));
    return { items, next: null };
  },
);

function decision(word: "approve" | "withdraw", summary: string, status: string): Endpoint {
  return endpoint(
    {
      method: "post",
      path: `/changes/{id}/${word}`,
      name: `change.${word}`,
      summary,
      access: ADMINS,
      reply: z.object({ id: text, status: text }),
    },
    async ({ visit, param }) => {
      const input = { id: param("id") };
      const changed = await askControl(visit.links, `${word}Change`, { actor: actorOf(visit), input });
      return changeReply<unknown, { id: string; status: string }>(changed, () => ({ ...input, status }));
    },
  );
}

export const changeEndpoints: Endpoint[] = [
  list,
  decision("approve", "Consent to a waiting change. Sending the same request does that too", "made"),
  decision("withdraw", "Drop a waiting change", "withdrawn"),
];
