import type { Command } from "commander";
import type { Lessons } from "../../../kernel/shard/memory.ts";
import { connect, route, withQuery } from "../client.ts";
import { confirm, details, show } from "../output.ts";

interface MemoryFlags {
  session?: string;
  yes?: boolean;
}

const INCOMPLETE = "(incomplete: a rule that reads it blocks)";

export function addMemoryCommands(program: Command): void {
  const memory = program.command("memory").description("show and clear what rules remember of an agent");
  const command = (usage: string, description: string): Command =>
    memory
      .command(usage)
      .description(description)
      .option("--session <id>", "that of one of its sessions instead");

  command("show <agent>", "show each list").action(async (agent: string, { session }: MemoryFlags) => {
    const reply = await connect().get<{ memory: Lessons }>(route`/principals/${agent}/memory`, { session });
    const lists = Object.entries(reply.memory).map(([name, list]) => [
      name,
      list?.map((value) => JSON.stringify(value)) ?? INCOMPLETE,
    ]);
    show(reply, () => details(Object.fromEntries(lists)) || "Nothing is remembered.");
  });

  command("clear <agent>", "empty every list")
    .option("-y, --yes", "do not ask")
    .action(async (agent: string, { session, yes }: MemoryFlags) => {
      const owner = session ?? agent;
      await confirm(`Rules will treat ${owner} as having been told nothing. Clear its memory?`, { yes });
      const path = withQuery(route`/principals/${agent}/memory`, { session });
      show(await connect().send("DELETE", path), () => `The memory of ${owner} is cleared.`);
    });
}
