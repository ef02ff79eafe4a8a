import type { Child } from "hono/jsx";
import type { Principal } from "../../core/principal.ts";
import type { Visit } from "../../gate/visit.ts";
import type { ConsolePart } from "../route.ts";

export const workConsole: ConsolePart = { routes: [], styles: "" };

/** A card on an agent's page, or nothing. */
export async function workPanel(_visit: Visit, _agent: Principal): Promise<Child> {
  return null;
}
