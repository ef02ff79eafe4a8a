import { resolve } from "node:path";
import { DEFAULT_DIR } from "../client.ts";
import type { Sample } from "./sample.ts";

const quote = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Commands for a newcomer to paste. They have no comments, which an interactive zsh would run. */
export function tourText({ url, agentKey, approverKey }: Sample, dir: string): string {
  const elsewhere = dir === DEFAULT_DIR ? "" : `\n    export COUNTERSIGN_DIR=${quote(resolve(dir))}`;
  return `Take the tour in a second terminal, in this folder (or watch it: npx countersign demo).

Set up, as the agent and as its approver:${elsewhere}
    AGENT=${agentKey}
    APPROVER=${approverKey}
    refund() { curl -s ${url}/proxy/pay/v1/refunds -H "Authorization: Bearer $AGENT" -d charge=ch_1 -d amount=$1; echo; }

1. A small refund goes through, and a large one waits:
    refund 1200
    refund 9000

2. Finance approves exactly that refund:
    COUNTERSIGN_KEY=$APPROVER npx countersign approve -y $(npx countersign actions --status pending --limit 1 --ids)

3. A changed amount is refused, the approved one runs, and its replay is refused:
    refund 9500
    refund 9000
    refund 9000

4. The kill switch stops everything:
    npx countersign kill all --reason "Trying the switch"
    refund 1200

5. The ledger verifies offline:
    npx countersign ledger export --out ledger.jsonl && npx countersign ledger keys > keys.json
    npx countersign verify ledger.jsonl --keys keys.json

To try company sign-in, open the console below: a sample provider stands in for yours.
To connect an editor as support-engineer, give it the MCP server ${url}/gate/mcp
`;
}
