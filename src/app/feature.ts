import type { Child } from "hono/jsx";
import type * as z from "zod";
import type { FoundAction } from "../kernel/actions/find.ts";
import type { CallerContext, RequestContext } from "../kernel/context.ts";
import type { Kill } from "../kernel/model/kill.ts";
import type { SignedVote } from "../kernel/model/passkey/statement.ts";
import type { Policy } from "../kernel/model/policy/policy.ts";
import type { Principal } from "../kernel/model/principal.ts";
import type { Refusal } from "../kernel/model/refusal.ts";
import type { App } from "./api/app.ts";
import type { Endpoint } from "./api/endpoint.ts";
import type { VoteForm } from "./console/approvals/vote-form.ts";
import type { Answer, ConsoleRoute } from "./console/route.ts";

// The points at which a feature reaches the Worker's shells.
declare module "../kernel/feature.ts" {
  interface Feature {
    routes?: Endpoint[];
    /** Routes outside `/gate/v1` that anyone may call. They lie below `/gate` or `/.well-known`. */
    publicRoutes?(): App;
    actionMembers?: ActionMembers;
    /** Told of each identified request to `/gate/v1`. It must neither wait nor throw. */
    onApiRequest?(context: CallerContext): void;
    /** Imports its pages when called, so that Node, which reads no JSX, can load the rest of the feature. */
    console?(): Promise<ConsolePart>;
  }
}

/** Further members of an action's record in the API. */
export interface ActionMembers {
  shape: z.ZodRawShape;
  read(context: CallerContext, found: FoundAction): Promise<object>;
}

/** What a feature, or one subject of the console itself, adds to the console. */
export interface ConsolePart {
  routes?: ConsoleRoute[];
  /** Added to the one stylesheet. The CSP forbids `style` attributes. */
  styles?: string;
  /** Added to the one script, so it shares its top-level names with the others. */
  script?: string;
  panels?: Panels;
  /** By operation: repeats an agreed change whose result is a secret, and shows that to its requester. */
  collectors?: Record<string, (context: CallerContext, input: unknown) => Promise<Answer>>;
  /** When each of these API keys last made a call. Null when that is not known just now. */
  keyUses?(context: CallerContext, keyIds: string[]): Promise<Map<string, number> | null>;
  /** Only the first is used. With none, the console lets nobody in. */
  signIn?: SignIn;
}

/** The places on the console's own pages that a feature can add to, and what each is about. */
export interface PanelSubjects {
  /** Cards below an action's request. */
  action: FoundAction;
  /** Shown wherever a pending action can be approved, in a batch too. */
  approvalWarnings: FoundAction;
  /** A sentence on why a pending action cannot be approved now, or nothing. */
  approvalObstacle: FoundAction;
  /** Links on a kill's card. */
  kill: Kill;
  /** Cards on a principal's page. */
  principal: Principal;
  /** Buttons beside a principal's name. */
  principalTools: Principal;
  /** Cards below the diff of a policy that is not the active one. `command` replays it against every call. */
  candidatePolicy: { candidate: Policy; command: string };
}

export type Panels = {
  [Place in keyof PanelSubjects]?: (
    context: CallerContext,
    subject: PanelSubjects[Place],
  ) => Child | Promise<Child>;
};

/** How the console knows who a person is. */
export interface SignIn {
  /** Does the work as the active person who sent the request, under a confirmed epoch. */
  asPerson(
    context: RequestContext,
    request: Request,
    work: (context: CallerContext) => Promise<Response>,
  ): Promise<Response | Refusal>;
  /** The 401 page. `next` is where to go once signed in, and `note` is shown after the refusal. */
  page(context: RequestContext, refusal: Refusal, next: string, note?: string): Promise<Response>;
  /** Checks the passkey's answer that came with a vote. */
  verifyVote(context: CallerContext, vote: VoteForm, answer: string): Promise<SignedVote | Refusal>;
}
