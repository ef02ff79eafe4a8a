import * as z from "zod";
import type { KeyOptions, Registration } from "../../../kernel/control/principals.ts";
import { ADMINS } from "../../../kernel/model/principal.ts";
import { DAY, timestamp } from "../../../kernel/model/time.ts";
import { askChange } from "../../changes.ts";
import type { ConsolePart } from "../../feature.ts";
import { afterChange } from "../changes.tsx";
import { fieldRefusal } from "../input.ts";
import { principalHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form } from "../route.ts";
import { editRoutes } from "./edit.tsx";
import { listRoutes } from "./lists.tsx";
import { clearMemoryForm } from "./memory.tsx";
import { principalPage } from "./principal.tsx";
import { registerRoutes } from "./register.tsx";
import { keyView } from "./secret.tsx";

const deactivate = form(
  {
    path: "/principals/:id/deactivate",
    name: "principal.deactivate",
    access: ADMINS,
    body: z.object({ agents: z.literal("true").optional() }),
  },
  async ({ context, param, body }) => {
    const input = { id: param("id"), agents: body.agents === "true" };
    const changed = await askChange(context, "deactivatePrincipal", input);
    return afterChange(context, changed, ({ stopped, orphaned }) => {
      const notice = [
        `${input.id} is deactivated.`,
        stopped.length > 0 ? `Stopped with them: ${stopped.join(", ")}.` : [],
        orphaned.length > 0 ? `Still running, with no owner: ${orphaned.join(", ")}.` : [],
      ];
      return redirect(
        context,
        principalHref(input.id),
        notice.flat().join(" "),
        orphaned.length > 0 ? "warn" : "good",
      );
    });
  },
);

const keyOptions = z.object({
  label: z.string().trim().max(60).optional(),
  upstream: z.string().optional(),
  last_day: z.iso
    .date("must be a date such as 2027-01-31")
    .refine((day) => day < "9999", "is too far off")
    .optional(),
});

const addKey = form(
  { path: "/principals/:id/keys", name: "key.add", access: ADMINS, body: keyOptions },
  async ({ context, param, body: { label, upstream, last_day } }) => {
    const isPast = last_day !== undefined && Date.parse(last_day) + DAY <= context.clock.now();
    const problem = fieldRefusal({ last_day: isPast && "The last day is in the past." });
    if (problem) return problem;
    const input = {
      id: param("id"),
      label,
      upstream,
      expires_at: last_day && timestamp(Date.parse(last_day) + DAY),
    };
    return afterChange(context, await askChange(context, "addKey", input), keyView);
  },
);

const revokeKey = form(
  { path: "/principals/:id/keys/:key/revoke", name: "key.revoke", access: ADMINS },
  async ({ context, param }) => {
    const input = { id: param("id"), key_id: param("key") };
    const changed = await askChange(context, "revokeKey", input);
    return afterChange(context, changed, () =>
      redirect(context, principalHref(input.id), "The key is revoked."),
    );
  },
);

const styles = `
.finder { display: grid; grid-template-columns: minmax(0, 20rem) auto; justify-content: start; gap: 0.5rem; }
.narrow { max-width: 34rem; }
h2.batch-bar { padding: 1rem; font-size: 1rem; }
`;

export const principalsConsole: ConsolePart = {
  routes: [
    ...listRoutes,
    ...registerRoutes,
    ...editRoutes,
    principalPage,
    deactivate,
    addKey,
    revokeKey,
    clearMemoryForm,
  ],
  collectors: {
    "gate.principal.register": async (context, input) =>
      afterChange(
        context,
        await askChange(context, "registerPrincipal", z.custom<Registration>().parse(input)),
        keyView,
      ),
    "gate.key.add": async (context, input) =>
      afterChange(
        context,
        await askChange(context, "addKey", z.custom<KeyOptions & { id: string }>().parse(input)),
        keyView,
      ),
  },
  styles,
};
