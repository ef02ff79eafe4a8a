import { askControl } from "../../links.ts";
import type { RecordedCheckpoint } from "../../restores.ts";
import type { ShardScope } from "../scope.ts";

/**
 * Control records only what the shard had made durable, and the comparison is made here, on arrival.
 * So however old the record is, the ledger has grown from it, unless the shard has been restored.
 */
export async function reportIfBehind(
  { links, ledger, number }: Pick<ShardScope, "links" | "ledger" | "number">,
  recorded: RecordedCheckpoint,
): Promise<boolean> {
  if (ledger.grewFrom(recorded)) return false;
  const size = ledger.isOpen ? ledger.head().size : 0;
  await askControl(links, "reportRestore", { shard: number, generation: recorded.generation, size });
  return true;
}
