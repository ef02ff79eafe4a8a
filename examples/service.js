// A service behind the gateway. It takes only calls that the gateway forwarded, unchanged.
import { serve } from "@hono/node-server";
import { countersigned } from "countersign/middleware";
import { Hono } from "hono";

const jwks = `${process.env.COUNTERSIGN_URL}/.well-known/jwks.json`;

const app = new Hono()
  .use(countersigned({ gateway: "example", upstream: "stripe", jwks }))
  .post("/v1/refunds", async (context) => {
    const { agent, approvers } = context.get("countersign");
    const { amount } = await context.req.parseBody();
    return context.json({
      id: "re_1",
      amount: Number(amount),
      metadata: { agent, approvers: approvers.join() },
    });
  });

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 8790) }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}`),
);
