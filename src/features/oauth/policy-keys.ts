// The CLI finds a feature's policy keys by this file's name.
export { signInKeys } from "../../app/sign-in.ts";
