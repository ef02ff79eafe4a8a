// The one list of features. To leave one out, delete its line and its folder.
export { accountsFeature } from "../features/accounts/index.ts";
export { activityFeature } from "../features/activity/index.ts";
export { archiveFeature } from "../features/archive/index.ts";
export { hubFeature } from "../features/hub/index.ts";
export { intakeFeature } from "../features/intake/index.ts";
export { loginFeature } from "../features/login/index.ts";
export { notificationsFeature } from "../features/notifications/index.ts";
export { oauthFeature } from "../features/oauth/index.ts";
export { pinsFeature } from "../features/pins/index.ts";
export { replayFeature } from "../features/replay/index.ts";
export { reviewFeature } from "../features/review/index.ts";
export { slackFeature } from "../features/slack/index.ts";
export { telemetryFeature } from "../features/telemetry/index.ts";
export { workFeature } from "../features/work/index.ts";
export { workloadsFeature } from "../features/workloads/index.ts";
