// The stock Stripe SDK with the client's fetch: a large refund waits for a person, then runs.
import { Countersign } from "countersign";
import Stripe from "stripe";

const gateway = new Countersign({
  upstreams: { "https://api.stripe.com": "stripe" },
  onPending: (action) => console.log(`Waiting for approval: ${action.approval_url}`),
});
const stripe = new Stripe(process.env.COUNTERSIGN_KEY, {
  httpClient: Stripe.createFetchHttpClient(gateway.fetch),
  timeout: 60 * 60 * 1000,
});

for (const amount of [500, 9000]) {
  const refund = await stripe.refunds.create({ charge: "ch_1", amount });
  console.log(`Refunded ${refund.amount}, approved by ${refund.metadata.approvers || "the policy"}.`);
}

await stripe.customers.del("cus_1").catch((error) => console.log(error.message));
