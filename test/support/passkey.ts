import { generateKeyPairSync, hash, randomBytes, sign } from "node:crypto";
import { isoCBOR } from "@simplewebauthn/server/helpers";
import { rawRequest } from "./caller.ts";

const bytes = (text) => new Uint8Array(Buffer.from(text, "base64url"));
const sha256 = (data) => hash("sha256", data, "buffer");

const KEYS = {
  ES256: [
    ["ec", { namedCurve: "P-256" }],
    ({ x, y }) => [
      [1, 2],
      [3, -7],
      [-1, 1],
      [-2, bytes(x)],
      [-3, bytes(y)],
    ],
  ],
  Ed25519: [
    ["ed25519"],
    ({ x }) => [
      [1, 1],
      [3, -8],
      [-1, 6],
      [-2, bytes(x)],
    ],
  ],
  RS256: [
    ["rsa", { modulusLength: 2048 }],
    ({ n, e }) => [
      [1, 3],
      [3, -257],
      [-1, bytes(n)],
      [-2, bytes(e)],
    ],
  ],
};

/** An authenticator in software, for tests and benchmarks that need no browser. */
export function softwarePasskey(origin, algorithm = "ES256") {
  const [keyType, coseOf] = KEYS[algorithm];
  const { publicKey, privateKey } = generateKeyPairSync(...keyType);
  const id = randomBytes(16);
  const credential_id = id.toString("base64url");
  const header = (flags) => Buffer.concat([sha256(new URL(origin).hostname), Buffer.of(flags, 0, 0, 0, 0)]);
  return {
    create({ challenge }) {
      const cose = isoCBOR.encode(new Map(coseOf(publicKey.export({ format: "jwk" }))));
      const authData = new Uint8Array(
        Buffer.concat([header(0x45), Buffer.alloc(16), Buffer.of(0, 16), id, cose]),
      );
      const attestation = isoCBOR.encode(
        new Map([
          ["fmt", "none"],
          ["attStmt", new Map()],
          ["authData", authData],
        ]),
      );
      const client = JSON.stringify({ type: "webauthn.create", challenge, origin });
      return {
        credential_id,
        client_data: Buffer.from(client).toString("base64url"),
        attestation: Buffer.from(attestation).toString("base64url"),
      };
    },
    /** `flags` and any member of the client data can be overridden. */
    get({ challenge }, { flags = 0x05, ...client } = {}) {
      const clientData = Buffer.from(JSON.stringify({ type: "webauthn.get", challenge, origin, ...client }));
      const signed = Buffer.concat([header(flags), sha256(clientData)]);
      return {
        credential_id,
        authenticator_data: header(flags).toString("base64url"),
        client_data: clientData.toString("base64url"),
        signature: sign(algorithm === "Ed25519" ? null : "sha256", signed, privateKey).toString("base64url"),
      };
    },
  };
}

export const consoleOrigin = (gateway) => gateway.url.replace("127.0.0.1", "localhost");

/** The console over plain HTTP, as a browser at `localhost` would ask. Paths are below `/gate/console`. */
export function consoleClient(gateway, { cookie = "", headers: always = {} } = {}) {
  const send = (path, { headers, ...options }) =>
    rawRequest(gateway.url, `/gate/console${path}`, {
      ...options,
      headers: { host: new URL(consoleOrigin(gateway)).host, cookie, ...always, ...headers },
    });
  const post = (path, fields = {}, headers = {}) =>
    send(path, {
      method: "POST",
      body: new URLSearchParams(fields).toString(),
      headers: {
        origin: consoleOrigin(gateway),
        "content-type": "application/x-www-form-urlencoded",
        ...headers,
      },
    });
  return {
    cookie,
    get: (path, headers) => send(path, { headers }),
    post,
    /** A post as the page's script makes it, answered in JSON. */
    step: (path, fields) => post(path, fields, { accept: "application/json" }),
  };
}

export const cookieOf = (reply) => reply.headers["set-cookie"]?.[0].split(";")[0];

export async function enrolmentLink(gateway, person) {
  return (await gateway.admin.must("POST", `/principals/${person.id}/enrolments`)).url;
}

/** Enrols a software passkey for the person. Gives their `consoleClient`, with `cookie` and `passkey`. */
export async function signIn(gateway, person, algorithm) {
  const link = new URL(await enrolmentLink(gateway, person)).hash.slice(1);
  const passkey = softwarePasskey(consoleOrigin(gateway), algorithm);
  const stranger = consoleClient(gateway);
  const { ticket, options } = (await stranger.step("/enrol/start", { link })).json;
  const reply = await stranger.step("/enrol/finish", { link, ticket, ...passkey.create(options) });
  if (reply.status !== 200) throw new Error(`Enrolment answered ${reply.status}: ${reply.text}`);
  return { ...consoleClient(gateway, { cookie: cookieOf(reply) }), passkey };
}
