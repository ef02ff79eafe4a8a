import * as z from "zod";
import { ADMINS, RESPONDERS } from "../../../kernel/model/principal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { askChange } from "../../changes.ts";
import { changeReply, type Endpoint, endpoint } from "../endpoint.ts";
import { pageSchema } from "../schemas.ts";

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
    reply: pageSchema(changeSchema),
  },
  async ({ context }) => {
    const waiting = await askControl(context.stubs, "waitingChanges", null);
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
    async ({ context, param }) => {
      const input = { id: param("id") };
      const changed = await askChange(context, `${word}Change`, input);
      return changeReply<unknown, { id: string; status: string }>(changed, () => ({ ...input, status }));
    },
  );
}

export const changeEndpoints: Endpoint[] = [
  list,
  decision("approve", "Consent to a waiting change. Sending the same request does that too", "made"),
  decision("withdraw", "Drop a waiting change", "withdrawn"),
];
