import type { ConsolePart } from "../../../app/feature.ts";
import { maySeeAgent } from "../../../kernel/visibility.ts";
import { listPage } from "./list.tsx";
import { workPanel } from "./record.tsx";
import { workPage } from "./work.tsx";

export const workConsole: ConsolePart = {
  routes: [listPage, workPage],
  panels: {
    principal: (context, principal) =>
      principal.kind === "agent" &&
      maySeeAgent(context.snapshot, context.caller, principal.id) &&
      workPanel(context, principal),
  },
};
