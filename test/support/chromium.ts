import { findProgram } from "./debian.ts";

/** The browser that people use comes first. The headless shell is a cut-down one, and a last resort. */
const NAMES = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "chromium-headless-shell",
];

export const findChromium = () =>
  findProgram({ variable: "CHROMIUM", names: NAMES, debianPackage: "chromium" });
