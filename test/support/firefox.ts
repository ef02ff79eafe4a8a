import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { vi } from "vitest";
import { findProgram } from "./debian.ts";
import { temporaryDir } from "./gateway.ts";

const NAMES = ["firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox"];
const PATIENCE = 60_000;

const PREFERENCES = {
  "marionette.port": 0,
  "security.webauth.webauthn_enable_softtoken": true,
  "security.webauth.webauthn_enable_usbtoken": false,
  // Loopback is exempt from a proxy, so nothing else is reached.
  "network.proxy.type": 1,
  "network.proxy.socks": "127.0.0.1",
  "network.proxy.socks_port": 1,
};

const AUTHENTICATOR = {
  protocol: "ctap2_1",
  transport: "internal",
  hasResidentKey: true,
  hasUserVerification: true,
  isUserConsenting: true,
  isUserVerified: true,
};

/** Each is a length in bytes, a colon and JSON. */
async function* packets(socket) {
  let held = Buffer.alloc(0);
  for await (const chunk of socket) {
    held = Buffer.concat([held, chunk]);
    const start = held.indexOf(":") + 1;
    const end = start + Number(held.subarray(0, start - 1));
    if (start === 0 || held.length < end) continue;
    yield JSON.parse(held.subarray(start, end));
    held = held.subarray(end);
  }
}

/** Gives a function that sends one command at a time. */
async function openMarionette(port) {
  const socket = connect(port, "127.0.0.1");
  const replies = packets(socket);
  await replies.next();
  return async (command, parameters = {}) => {
    const packet = JSON.stringify([0, 1, command, parameters]);
    socket.write(`${Buffer.byteLength(packet)}:${packet}`);
    const [, , error, result] = (await replies.next()).value;
    if (error) throw new Error(`${command}: ${error.error}: ${error.message}`);
    return result?.value;
  };
}

function pageOf(send) {
  const find = async (value) =>
    Object.values(
      await send("WebDriver:FindElement", {
        using: value.startsWith("//") ? "xpath" : "css selector",
        value,
      }),
    )[0];
  const run = (script, ...args) => send("WebDriver:ExecuteScript", { script, args });
  const page = {
    goto: (url) => send("WebDriver:Navigate", { url }),
    /** Selectors are CSS or XPath. An element is waited for. */
    click: async (selector) => send("WebDriver:ElementClick", { id: await find(selector) }),
    type: async (selector, text) => send("WebDriver:ElementSendKeys", { id: await find(selector), text }),
    run,
    text: async (selector = "main") =>
      (await run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)).replace(
        /\s+/g,
        " ",
      ),
    /** Presses a button or follows a link, and waits for the page that it leads to. */
    async go(name) {
      const control = `//*[self::button or self::a][normalize-space()="${name}"][not(ancestor::*[@hidden])]`;
      await find(control);
      await run("document.body.dataset.left = 'yes'");
      await page.click(control);
      await vi.waitUntil(
        () =>
          run("return document.readyState === 'complete' && !document.body.dataset.left").catch(() => false),
        PATIENCE,
      );
    },
  };
  return page;
}

/**
 * A stock Firefox with a virtual authenticator, driven by its own protocol, Marionette. Playwright needs a
 * newer Firefox than Debian's, and can give it no authenticator.
 */
export async function launchFirefox() {
  const path = findProgram({ variable: "FIREFOX", names: NAMES, debianPackage: "firefox-esr" });
  const profile = temporaryDir();
  const lines = Object.entries(PREFERENCES).map((pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});`);
  writeFileSync(join(profile, "user.js"), lines.join("\n"));
  const flags = ["--headless", "--marionette", "--no-remote", "--profile", profile];
  const firefox = spawn(path, flags, { stdio: "ignore", env: { ...process.env, HOME: profile } });
  const exited = once(firefox, "exit");
  async function close() {
    firefox.kill();
    await exited;
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  }
  try {
    const port = () => Number(readFileSync(join(profile, "MarionetteActivePort"), "utf8"));
    const send = await vi.waitFor(() => openMarionette(port()), PATIENCE);
    await send("WebDriver:NewSession", { timeouts: { implicit: PATIENCE } });
    await send("WebAuthn:AddVirtualAuthenticator", AUTHENTICATOR);
    return { ...pageOf(send), close };
  } catch (error) {
    await close();
    throw error;
  }
}
