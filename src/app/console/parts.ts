import { activityConsole } from "../../features/activity/pages/index.ts";
import { ceremonyRoutes } from "../../features/login/pages/ceremonies.ts";
import { loginRoutes } from "../../features/login/pages/pages.tsx";
import { reviewConsole } from "../../features/review/pages/index.ts";
import { workConsole } from "../../features/work/pages/index.ts";
import { approvalsConsole } from "./approvals/index.ts";
import { changesConsole } from "./changes.tsx";
import { killConsole } from "./kill/index.ts";
import { policyConsole } from "./policy/index.ts";
import { principalsConsole } from "./principals/index.ts";
import type { ConsolePart } from "./route.ts";
import { componentStyles } from "./styles/components.ts";
import { formStyles } from "./styles/forms.ts";
import { layoutStyles } from "./styles/layout.ts";
import { themeStyles } from "./styles/theme.ts";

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
