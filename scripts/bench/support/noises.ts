// What a noisy agent does. Each noise runs at a `size`, where 1 is the usual, until `signal` fires.
import { request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { refund } from "../../../test/support/payments-policy.ts";

const MIB = 1024 * 1024;
const FILE = { "content-type": "application/octet-stream" };
const JSON_TYPE = { "content-type": "application/json" };
const WAIT = { prefer: "wait=45" };

export const NOISE_RULES = `
  - { id: held, operations: [pay.files], when: 'path.rest.startsWith("held")', decision: REQUIRE_APPROVAL }
  - id: words
    operations: [pay.files]
    when: 'path.rest == "words" && body.words.exists(w, body.text.contains(w))'
    decision: BLOCK`;

/** Each of the connections repeats its request as soon as it is answered, whatever the answer. */
function loop(connections, { signal, count }, send) {
  let serial = 0;
  const repeat = async () => {
    while (!signal.aborted) {
      const reply = await send(serial++).catch(() => null);
      if (!signal.aborted) count(reply ? (reply.refusal ?? reply.status) : "cut off");
    }
  };
  return Promise.all(Array.from({ length: connections }, repeat));
}

function stalledUpload({ url, agent, signal }) {
  const headers = { ...FILE, authorization: `Bearer ${agent.key}`, "content-length": 10 * MIB };
  return new Promise((resolve, reject) => {
    const sent = request(
      `${url}/proxy/pay/files/a`,
      { method: "PUT", headers, signal, agent: false },
      (reply) => {
        resolve({ status: reply.statusCode, refusal: reply.headers["countersign-refusal"] });
        sent.destroy();
      },
    );
    sent.on("error", reject).write(Buffer.alloc(MIB));
  });
}

/** About `bytes` of records, as JSON. */
export const records = (bytes) =>
  JSON.stringify({ items: Array(Math.floor(bytes / 100)).fill({ sku: "sku_1", note: "x".repeat(74) }) });

export const proposal = (name, bytes) => ({
  request: {
    upstream: "pay",
    method: "PUT",
    path: `/files/${name}`,
    headers: { "content-type": "text/plain" },
    body: "x".repeat(bytes),
  },
});

export const wordSearch = (words, characters) =>
  JSON.stringify({ words: Array.from({ length: words }, (_, n) => `w${n}`), text: "a".repeat(characters) });

function posting(connections, path, body, headers) {
  return (noise) =>
    loop(connections * noise.size, noise, () =>
      noise.agent.send(`/proxy/pay/files/${path}`, { body, headers, signal: noise.signal }),
    );
}

async function addPrincipals({ admin, agent, size, signal, count }) {
  const perSecond = 100 * size;
  const start = performance.now();
  await loop(8, { signal, count }, async (serial) => {
    await setTimeout(Math.max(0, start + (serial * 2000) / perSecond - performance.now()), undefined, {
      signal,
    });
    const id = `${agent.id}-${serial}`;
    count((await admin.api("POST", "/principals", { id, kind: "agent", roles: ["support"] })).status);
    return admin.api("POST", `/principals/${id}/keys`, {});
  });
}

export const NOISES = {
  "stalled uploads": (noise) => loop(3 * noise.size, noise, () => stalledUpload(noise)),
  "large files": posting(2, "a", Buffer.alloc(10 * MIB), FILE),
  "large JSON": posting(2, "a", Buffer.from(records(10 * MIB - 100)), JSON_TYPE),
  "held calls": (noise) => {
    const body = Buffer.alloc(3 * MIB);
    return loop(2 * noise.size, noise, (serial) =>
      noise.agent.send(`/proxy/pay/files/held-${serial}`, {
        body,
        headers: { ...FILE, ...WAIT },
        signal: noise.signal,
      }),
    );
  },
  proposals: (noise) =>
    loop(2 * noise.size, noise, (serial) =>
      noise.agent.send("/gate/v1/actions", { json: proposal(serial, 186_000), signal: noise.signal }),
    ),
  "costly conditions": posting(2, "words", wordSearch(5000, 200_000), JSON_TYPE),
  "waiting connections": (noise) =>
    loop(20 * noise.size, noise, () => refund(noise.agent, 9000, { headers: WAIT, signal: noise.signal })),
  "an admin's additions": addPrincipals,
};
