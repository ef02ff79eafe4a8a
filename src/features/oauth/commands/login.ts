import { spawn } from "node:child_process";
import { hash } from "node:crypto";
import * as oauth from "oauth4webapi";
import { findGateway, type NamedGateway } from "../../../app/cli/client.ts";
import { Failure, wrongUse } from "../../../app/cli/failure.ts";
import { output, show } from "../../../app/cli/output.ts";
import { type SavedLogin, saveLogin } from "../../../app/cli/saved-logins.ts";
import { secureUrl } from "../../../kernel/model/policy/schema/common.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { SECOND, timestamp } from "../../../kernel/model/time.ts";
import { CLI_CLIENT } from "../cli-client.ts";
import { answerOnLoopback } from "./loopback.ts";

const CLIENT = { client_id: CLI_CLIENT.id };
/** `gatewayAt` has allowed plain HTTP for loopback only. */
const REQUESTS = { [oauth.allowInsecureRequests]: true };

const OPENERS: Record<string, string[]> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

function openBrowser(url: string): void {
  const [command = "xdg-open", ...args] = OPENERS[process.platform] ?? [];
  // The link is printed too, so a machine with no browser is no failure.
  spawn(command, [...args, url], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

/** Any of a gateway's addresses will do, such as the console's or the one that editors are given. */
function gatewayAt(given: string | undefined): NamedGateway {
  if (given && !/^https?:/.test(URL.parse(given)?.origin ?? ""))
    throw wrongUse("Give the gateway's URL, such as https://gate.example.com.");
  const gateway = findGateway(given && new URL(given).origin);
  if (!secureUrl.safeParse(gateway.url).success)
    throw wrongUse("The gateway's URL must use https, except on loopback.");
  return gateway;
}

/** The answer must name this issuer, so that no other site can pass for a gateway and collect its code. */
function serverAt(url: string): oauth.AuthorizationServer {
  return {
    issuer: url,
    token_endpoint: `${url}/gate/oauth/token`,
    revocation_endpoint: `${url}/gate/oauth/revoke`,
    authorization_response_iss_parameter_supported: true,
  };
}

function failureOf(url: string, error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError)
    return new Failure(`${error.error}: ${error.error_description ?? "The gateway gave no reason."}`);
  if (error instanceof oauth.OperationProcessingError)
    return new Failure(`The answer from ${url} cannot be used: ${error.message}.`);
  return new Failure(
    `Cannot reach the gateway at ${url}: ${errorMessage((error instanceof Error && error.cause) || error)}`,
  );
}

async function getKey(url: string, opensBrowser: boolean): Promise<SavedLogin> {
  if ((await oauth.discoveryRequest(new URL(url), { ...REQUESTS, algorithm: "oauth2" })).status !== 200)
    throw new Failure(`${url} offers no sign-in. A gateway does once its policy has a sign_in block.`);
  const [state, verifier] = [oauth.generateRandomState(), oauth.generateRandomCodeVerifier()];
  const { redirect, answer } = await answerOnLoopback(state, (redirect_uri) => {
    const link = `${url}/gate/oauth/authorize?${new URLSearchParams({
      ...CLIENT,
      response_type: "code",
      redirect_uri,
      state,
      code_challenge: hash("sha256", verifier, "base64url"),
      code_challenge_method: "S256",
    })}`;
    (output.json ? console.error : console.log)(`Sign in with a browser on this machine:\n\n${link}\n`);
    if (opensBrowser) openBrowser(link);
  });
  const server = serverAt(url);
  const code = oauth.validateAuthResponse(server, CLIENT, answer, state);
  const reply = await oauth.authorizationCodeGrantRequest(
    server,
    CLIENT,
    oauth.None(),
    code,
    redirect,
    verifier,
    REQUESTS,
  );
  const {
    access_token,
    principal,
    expires_in = 0,
  } = await oauth.processAuthorizationCodeResponse(server, CLIENT, reply);
  return {
    url,
    principal: String(principal),
    key: access_token,
    expires_at: timestamp(Date.now() + expires_in * SECOND),
  };
}

async function revoke({ url, key }: SavedLogin): Promise<void> {
  await oauth.processRevocationResponse(
    await oauth.revocationRequest(serverAt(url), CLIENT, oauth.None(), key, REQUESTS),
  );
}

export async function logInCli(given: string | undefined, flags: { browser: boolean }): Promise<void> {
  const { url, file, login: earlier } = gatewayAt(given);
  const login = await getKey(url, flags.browser && process.stdin.isTTY).catch((error) => {
    throw failureOf(url, error);
  });
  saveLogin(file, url, login);
  if (earlier)
    await revoke(earlier).catch(() =>
      console.error(`The earlier key could not be ended. It expires at ${earlier.expires_at}.`),
    );
  const { principal, expires_at } = login;
  const usual = findGateway().url;
  show({ url, principal, expires_at }, () =>
    [
      `You are signed in to ${url} as ${principal}, until ${expires_at}.`,
      ...(process.env.COUNTERSIGN_KEY ? ["COUNTERSIGN_KEY comes first. Unset it to use this login."] : []),
      ...(usual === url
        ? []
        : [`Commands here go to ${usual}. Set COUNTERSIGN_URL=${url} to use this login.`]),
    ].join("\n"),
  );
}

export async function logOutCli(given: string | undefined): Promise<void> {
  const { url, file, login } = gatewayAt(given);
  if (!login) throw new Failure(`You are not signed in to ${url}.`);
  if (Date.parse(login.expires_at) > Date.now())
    await revoke(login).catch((error) => {
      throw failureOf(url, error);
    });
  saveLogin(file, url, null);
  show({ url, principal: login.principal }, () => `${login.principal} is signed out of ${url}.`);
}
