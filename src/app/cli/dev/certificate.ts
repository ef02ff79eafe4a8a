import { createPrivateKey, webcrypto, X509Certificate } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { createSecureContext, type SecureContext } from "node:tls";
import type { JsonGeneralName } from "@peculiar/x509";
import { errorMessage } from "../../../kernel/model/text.ts";
import { DAY } from "../../../kernel/model/time.ts";
import { Failure } from "../failure.ts";
import { readText } from "../files.ts";

export interface CertificateFiles {
  cert: string;
  key: string;
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

function serves({ cert, key }: CertificateFiles, names: string[]): boolean {
  if (!existsSync(cert) || !existsSync(key)) return false;
  const certificate = new X509Certificate(readText(cert));
  return (
    certificate.validToDate.getTime() > Date.now() + 7 * DAY &&
    certificate.checkPrivateKey(createPrivateKey(readText(key))) &&
    names.every((name) => (isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name)))
  );
}

async function issue(files: CertificateFiles, names: string[]): Promise<void> {
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: "CN=countersign dev",
    notBefore: new Date(Date.now() - DAY),
    notAfter: new Date(Date.now() + 365 * DAY),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      // It is no authority, so trusting it trusts these names and no others.
      new x509.BasicConstraintsExtension(false),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(
        names.map((value): JsonGeneralName => ({ type: isIP(value) ? "ip" : "dns", value })),
      ),
    ],
  });
  const key = x509.PemConverter.encode(
    await webcrypto.subtle.exportKey("pkcs8", keys.privateKey),
    "PRIVATE KEY",
  );
  writeFileSync(files.key, `${key}\n`, { mode: 0o600 });
  writeFileSync(files.cert, `${certificate.toString("pem")}\n`);
}

/** The folder's self-signed certificate. It is kept while it serves, since clients have been told to trust it. */
export async function ownCertificate(dir: string, host: string): Promise<CertificateFiles> {
  const files = { cert: join(resolve(dir), "cert.pem"), key: join(resolve(dir), "key.pem") };
  if (!serves(files, [host]))
    await issue(files, [
      ...new Set(["localhost", "127.0.0.1", "::1", "host.docker.internal", hostname(), host]),
    ]);
  return files;
}

export function secureContextOf({ cert, key }: CertificateFiles): SecureContext {
  const texts = { cert: readText(cert), key: readText(key) };
  try {
    return createSecureContext(texts);
  } catch (error) {
    throw new Failure(`${cert} and ${key} are not a certificate and its key in PEM: ${errorMessage(error)}`);
  }
}
