/** The one client whose token is a key of the person's own. It is sent only to their own machine. */
export const CLI_CLIENT = { id: "countersign-cli", redirect: "http://127.0.0.1/countersign-login" };
