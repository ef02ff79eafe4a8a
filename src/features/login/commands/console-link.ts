import { type Client, type Page, Refused, route } from "../../../app/cli/client.ts";
import type { LocalGateway } from "../../../app/cli/dev/local-gateway.ts";
import type { EnrolmentLink } from "../enrolment-link.ts";
import type { PasskeyRecord } from "../routes.ts";

export async function signInLink(admin: Client, person: string): Promise<string> {
  return (await admin.post<EnrolmentLink>(route`/principals/${person}/enrolments`)).url;
}

async function signInLine(admin: Client, person: string): Promise<string> {
  try {
    const passkeys = await admin.get<Page<PasskeyRecord>>(route`/principals/${person}/passkeys`);
    if (passkeys.items.length > 0)
      return `${person} has a passkey. For another: npx countersign enrol ${person}`;
    return `To sign in as ${person}, set up a passkey with this single-use link:\n    ${await signInLink(admin, person)}`;
  } catch (error) {
    // The gateway runs on, so that a second admin can agree to the link.
    if (error instanceof Refused) return `There is no sign-in link for ${person} yet. ${error.detail}`;
    throw error;
  }
}

/** What `countersign dev` prints about the console. `people` are the ids to offer a sign-in for. */
export async function consoleLines({ url, admin }: LocalGateway, people: string[]): Promise<string[]> {
  const lines = [`The console is at ${url.replace("//127.0.0.1", "//localhost")}/gate/console`];
  for (const person of people) lines.push(await signInLine(admin, person));
  return lines;
}
