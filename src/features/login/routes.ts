import * as z from "zod";
import { changeReply, type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { pageSchema } from "../../app/api/schemas.ts";
import { askChange } from "../../app/changes.ts";
import { passkeysOf } from "../../kernel/control/passkeys.ts";
import { ADMINS, PEOPLE } from "../../kernel/model/principal.ts";
import { refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { issueEnrolmentLink } from "./enrolment-link.ts";

const text = z.string();
const passkeySchema = z.object({ id: text, label: text, origin: text, created_at: text });

export type PasskeyRecord = z.infer<typeof passkeySchema>;

const issue = endpoint(
  {
    method: "post",
    path: "/principals/{id}/enrolments",
    name: "enrolment.issue",
    summary: "Get a single-use link with which a person enrols a passkey. It ends their earlier link",
    access: ADMINS,
    reply: z.object({
      url: text.describe("Whoever opens it first can act as that person."),
      expires_at: text,
    }),
  },
  async ({ context, param }) => changeReply(await issueEnrolmentLink(context, param("id")), (link) => link),
);

const list = endpoint(
  {
    method: "get",
    path: "/principals/{id}/passkeys",
    name: "passkey.list",
    summary: "List a person's passkeys",
    access: PEOPLE,
    reply: pageSchema(passkeySchema),
  },
  async ({ context: { snapshot }, param }) => {
    if (!snapshot.principals.has(param("id")))
      return refuse("not_found", `There is no principal ${quoted(param("id"))}.`);
    const passkeys = snapshot.get(passkeysOf(param("id")));
    return { items: passkeys.map(({ credential_id, public_key, ...shown }) => shown), next: null };
  },
);

const remove = endpoint(
  {
    method: "delete",
    path: "/principals/{id}/passkeys/{passkey_id}",
    name: "passkey.remove",
    summary: "Remove a passkey and end its logins. Only an admin may remove someone else's",
    access: PEOPLE,
    reply: z.object({ id: text, passkey_id: text, removed: z.boolean() }),
  },
  async ({ context, param }) => {
    const input = { id: param("id"), passkey_id: param("passkey_id") };
    const changed = await askChange(context, "removePasskey", input);
    return changeReply(changed, () => ({ ...input, removed: true }));
  },
);

export const enrolmentEndpoints: Endpoint[] = [issue, list, remove];
