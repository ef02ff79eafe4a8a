// A Worker that uses both entry points: a guarded service, and an agent that calls it through the gateway.
import { Hono } from "hono";
import { Countersign } from "../../src/client/client.ts";
import { countersigned } from "../../src/client/middleware.ts";

export default new Hono()
  .post("/agent", async ({ req, env }) => {
    const options = {
      url: "https://gateway.invalid",
      key: await req.text(),
      fetch: (sent) => env.GATEWAY.fetch(sent),
    };
    return new Countersign(options).fetch("/proxy/billing/credits?dry=1", {
      method: "POST",
      body: "cents=5",
    });
  })
  .use(async (context, next) => {
    const jwks = await (
      await context.env.GATEWAY.fetch("https://gateway.invalid/.well-known/jwks.json")
    ).json();
    return countersigned({ gateway: "acme", upstream: "billing", jwks })(context, next);
  })
  .post("/credits", async (context) =>
    context.json({ ...context.get("countersign"), text: await context.req.text() }),
  );
