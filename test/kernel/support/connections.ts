import { request } from "node:http";

/**
 * A request whose two sides stay open. Write its body to `sent`. `reply` comes with the headers, and its
 * `ended` when the connection is over, with the text so far.
 */
export function openRequest(gateway, { key }, path, { method = "GET", headers } = {}) {
  const options = { path, method, headers: { authorization: `Bearer ${key}`, ...headers }, agent: false };
  const sent = request(gateway.url, options);
  const reply = new Promise((resolve) => {
    sent.on("error", (error) => resolve({ error }));
    sent.on("response", (response) => {
      const opened = {
        status: response.statusCode,
        refusal: response.headers["countersign-refusal"],
        receiptId: response.headers["countersign-receipt"],
        text: "",
        ended: new Promise((end) => response.on("close", () => end(opened.text))),
      };
      response.on("error", () => {});
      response.on("data", (chunk) => {
        opened.text += chunk;
      });
      resolve(opened);
    });
  });
  return { sent, reply };
}

/** Runs `work` for each number below `count`, `atOnce` at a time, and gives the results in order. */
export async function inLanes(count, atOnce, work) {
  const results = [];
  let next = 0;
  const lane = async () => {
    for (let index = next++; index < count; index = next++) results[index] = await work(index);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return results;
}

export async function releaseKills({ admin }) {
  for (const { id, released_at } of (await admin.must("GET", "/kills?limit=100")).items)
    if (!released_at) await admin.must("POST", `/kills/${id}/release`, { reason: "Over" });
}

export const engageKill = ({ admin }, scope, mode) =>
  admin.must("POST", "/kills", { scope, mode, reason: "Incident" });
