import { activityConsole } from "./activity/index.ts";
import { approvalsConsole } from "./approvals/index.ts";
import { changesConsole } from "./changes.tsx";
import { killConsole } from "./kill/index.ts";
import { ceremonyRoutes } from "./login/ceremonies.ts";
import { loginRoutes } from "./login/pages.tsx";
import { policyConsole } from "./policy/index.ts";
import { principalsConsole } from "./principals/index.ts";
import { reviewConsole } from "./review/index.ts";
import type { ConsolePart } from "./route.ts";
import { componentStyles } from "./styles/components.ts";
import { formStyles } from "./styles/forms.ts";
import { layoutStyles } from "./styles/layout.ts";
import { themeStyles } from "./styles/theme.ts";
import { workConsole } from "./work/index.ts";

const shell: ConsolePart = {
  routes: [...loginRoutes, ...ceremonyRoutes],
  styles: themeStyles + layoutStyles + componentStyles + formStyles,
};

export const parts: ConsolePart[] = [
  shell,
  approvalsConsole,
  killConsole,
  principalsConsole,
  changesConsole,
  activityConsole,
  policyConsole,
  reviewConsole,
  workConsole,
];
