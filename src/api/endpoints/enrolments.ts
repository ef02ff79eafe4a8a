import * as z from "zod";
import { ADMINS, PEOPLE } from "../../core/principal.ts";
import { refuse } from "../../core/refusal.ts";
import { quoted } from "../../core/text.ts";
import { issueEnrolmentLink } from "../../gate/enrolments.ts";
import { actorOf } from "../../gate/visit.ts";
import { passkeysOf } from "../../state/control/login/passkeys.ts";
import { askControl } from "../../state/links.ts";
import { changeReply } from "../changed.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { page } from "../schemas.ts";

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
  async ({ visit, param }) => changeReply(await issueEnrolmentLink(visit, param("id")), (link) => link),
);

const list = endpoint(
  {
    method: "get",
    path: "/principals/{id}/passkeys",
    name: "passkey.list",
    summary: "List a person's passkeys",
    access: PEOPLE,
    reply: page(passkeySchema),
  },
  async ({ visit: { directory }, param }) => {
    if (!directory.principals.has(param("id")))
      return refuse("not_found", `There is no principal ${quoted(param("id"))}.`);
    const passkeys = directory.get(passkeysOf(param("id")));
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
  async ({ visit, param }) => {
    const input = { id: param("id"), passkey_id: param("passkey_id") };
    const changed = await askControl(visit.links, "removePasskey", { actor: actorOf(visit), input });
    return changeReply(changed, () => ({ ...input, removed: true }));
  },
);

export const enrolmentEndpoints: Endpoint[] = [issue, list, remove];
