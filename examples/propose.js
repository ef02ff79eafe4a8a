// Propose, wait and execute: the gateway keeps the request, so any process of the agent can run it later.
import { Countersign } from "countersign";

const gateway = new Countersign();
const path = "/support-agent/refunds.csv";

const proposed = await gateway.propose(
  { upstream: "reports", method: "PUT", path, headers: { "content-type": "text/csv" }, body: "ch_1,9000\n" },
  { reason: "The weekly refund report." },
);
console.log(`Waiting for approval: ${proposed.approval_url}`);

await gateway.wait(proposed.id);
const reply = await gateway.execute(proposed.id);
const receipt = await gateway.receipt(reply.headers.get("countersign-receipt"));
console.log(`${receipt.operation} ${receipt.execution_status}.`);

const file = await gateway.fetch(gateway.baseUrl("reports") + path);
console.log(`The file holds: ${(await file.text()).trim()}`);
