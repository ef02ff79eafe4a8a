import * as z from "zod";
import { engageKill } from "../../../kernel/control/engage-kill.ts";
import { ACTIVE_KILLS } from "../../../kernel/control/snapshot.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { askChange } from "../../changes.ts";
import type { ConsolePart } from "../../feature.ts";
import { afterChange } from "../changes.tsx";
import { href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form } from "../route.ts";
import { describeCoverage } from "../ui/layout.tsx";
import { oneKillPage } from "./cards.tsx";
import { coverageSchema, DEFAULT_REASON, killPage } from "./page.tsx";

const reason = z.string().trim().max(2000);

const engage = form(
  {
    path: "/kill",
    name: "kill",
    access: RESPONDERS,
    body: coverageSchema.extend({ reason: reason.optional() }),
  },
  async ({ context, body }) => {
    const { scope, mode } = body;
    // The form comes back without its reason. Sending that again must be a repeat, and not a second kill.
    const own = context.snapshot
      .get(ACTIVE_KILLS)
      .find((kill) => kill.scope === scope && kill.mode === mode && kill.engaged_by === context.caller.id);
    const engaged = await engageKill(context, {
      scope,
      mode,
      reason: body.reason || own?.reason || DEFAULT_REASON,
    });
    if (isRefusal(engaged)) return engaged;
    const { calls, silentShards } = engaged.inFlight;
    const running = calls.length > 0 ? `${counted(calls.length, "call")} sent earlier may still finish.` : "";
    const uncounted =
      silentShards.length > 0
        ? `Calls in flight on ${counted(silentShards.length, "shard")} could not be counted.`
        : "";
    // The form keeps its scope, or a second tap would find it set to stop everything.
    return redirect(
      context,
      href("/kill", { scope, mode }),
      `Stopped ${describeCoverage(body)}. ${running} ${uncounted}`.trim(),
    );
  },
);

const release = form(
  {
    path: "/kill/:id/release",
    name: "kill.release",
    access: RESPONDERS,
    body: z.object({ reason: reason.min(1) }),
  },
  async ({ context, param, body }) => {
    const input = { id: param("id"), ...body };
    const changed = await askChange(context, "releaseKill", input);
    return afterChange(context, changed, ({ scope, mode }) =>
      redirect(context, href("/kill", { scope, mode }), "The kill is released. What it voided stays void."),
    );
  },
);

const styles = `
#active-kills { scroll-margin-top: 4.5rem; }
#active-kills:empty, .kill-links:empty { display: none; }
.active-kill { border-color: var(--bad); }
.release { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0.5rem; align-items: end; }
.kill-columns { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1rem; }
#preview { align-content: stretch; }
.kill-columns .stats { grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 0.5rem; }
.kill-columns .stats > div { display: grid; align-content: space-between; padding: 0.625rem 0.75rem; border: 0; background: var(--sunken); }
@media (min-width: 1100px) { .kill-columns { grid-template-columns: 21rem minmax(0, 1fr); } }
`;

export const killConsole: ConsolePart = { routes: [killPage, oneKillPage, engage, release], styles };
