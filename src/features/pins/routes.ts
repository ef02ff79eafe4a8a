import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { stringify } from "yaml";
import * as z from "zod";
import { changeReply, type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { hash, pageSchema } from "../../app/api/schemas.ts";
import { askChange } from "../../app/changes.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import { ADMINS, PEOPLE } from "../../kernel/model/principal.ts";
import { visible } from "../../kernel/model/text.ts";
import { timestamp } from "../../kernel/model/time.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { noSuchPin } from "./control/changes.ts";
import { allPins, findPin, type Pin } from "./pin.ts";

const pinSchema = z.object({
  operation: z.string(),
  status: z.enum(["unseen", "matches", "changed"]).describe("A changed tool is withheld and blocked."),
  policy_hash: hash.describe("The pin in the policy."),
  accepted_hash: hash.describe("The hash that the tool must have."),
  changed_hash: hash.nullable(),
  changed_at: z.string().nullable(),
});

const pinDiffSchema = pinSchema.extend({
  diff: z.string().nullable().describe("From the accepted definition to the changed one, in unified form."),
});

export type PinRecord = z.infer<typeof pinSchema>;
export type PinDiff = z.infer<typeof pinDiffSchema>;

function pinRecord({ operation, declared, accepted, seen, changed }: Pin): PinRecord {
  return {
    operation,
    status: changed ? "changed" : seen ? "matches" : "unseen",
    policy_hash: declared,
    accepted_hash: accepted,
    changed_hash: changed?.hash ?? null,
    changed_at: changed ? timestamp(changed.at) : null,
  };
}

/** Indented, with a long description's lines on lines of their own, and with nothing invisible. */
function readable(definition: string | undefined): string {
  if (definition === undefined)
    return "(The gateway never saw this definition, or it is too large to keep.)\n";
  const exact = (_key: unknown, value: unknown): unknown => (JSON.isRawJSON(value) ? value.rawJSON : value);
  return stringify(parseOwnJson(definition), exact, { lineWidth: 0 }).split("\n").map(visible).join("\n");
}

const list = endpoint(
  {
    method: "get",
    path: "/pins",
    name: "pin.list",
    summary: "List the pinned MCP tools",
    access: PEOPLE,
    reply: pageSchema(pinSchema),
  },
  async ({ context }) => ({ items: allPins(context.snapshot).map(pinRecord), next: null }),
);

const read = endpoint(
  {
    method: "get",
    path: "/pins/{operation}",
    name: "pin.read",
    summary: "Read a pin, and how its tool has changed",
    access: PEOPLE,
    reply: pinDiffSchema,
  },
  async ({ context, param }) => {
    const operation = param("operation");
    const pin = findPin(context.snapshot, operation);
    if (!pin) return noSuchPin(operation);
    if (!pin.changed) return { ...pinRecord(pin), diff: null };
    const kept = await askControl(context.stubs, "mcpDefinitions", [pin.accepted, pin.changed.hash]);
    const [before, after] = [readable(kept[pin.accepted]), readable(kept[pin.changed.hash])];
    const diff = createTwoFilesPatch("accepted", "changed", before, after, undefined, undefined, {
      headerOptions: FILE_HEADERS_ONLY,
    });
    return { ...pinRecord(pin), diff };
  },
);

const accept = endpoint(
  {
    method: "post",
    path: "/pins/{operation}/accept",
    name: "pin.accept",
    summary: "Accept the changed definition that has this hash, or keep the accepted one by giving its hash",
    access: ADMINS,
    body: z.strictObject({ hash }),
    reply: pinSchema,
  },
  async ({ context, param, body }) => {
    const input = { operation: param("operation"), ...body };
    return changeReply(await askChange(context, "acceptPin", input), pinRecord);
  },
);

export const pinEndpoints: Endpoint[] = [list, read, accept];
