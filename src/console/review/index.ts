import type { Child } from "hono/jsx";
import type { FoundAction } from "../../gate/actions.ts";
import type { Visit } from "../../gate/visit.ts";
import type { ConsolePart } from "../route.ts";

export const reviewConsole: ConsolePart = { routes: [], styles: "" };

/** A card on an action's page, or nothing. */
export async function reviewPanel(_visit: Visit, _found: FoundAction): Promise<Child> {
  return null;
}
