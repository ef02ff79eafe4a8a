import type { LocalGateway } from "./local-gateway.ts";

/** What `countersign dev` prints about the console. `people` are the ids to offer a sign-in for. */
export async function consoleLines(_gateway: LocalGateway, _people: string[]): Promise<string[]> {
  return [];
}
