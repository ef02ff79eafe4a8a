import type { JsonObject } from "../../json/value.ts";
import { described, ofType, type Preset, READ_SECRET, read, splitOff, WAS_A_WRITE } from "./preset.ts";

// GitHub reads these names in any case, so a target has them in lower case.
const REPO = '(path.owner + "/" + path.repo).lowerAscii()';
const ORG = "path.org.lowerAscii()";

type Scoped = (method: string, below: string, title: string, more?: JsonObject) => JsonObject;

function within(prefix: string, target: string, type: string): Scoped {
  return (method, below, title, more) => ofType(type)(`${method} ${prefix}${below}`, title, target, more);
}

const inRepo = (type: string): Scoped => within("/repos/{owner}/{repo}", REPO, type);
const inOrg = (type: string): Scoped => within("/orgs/{org}", ORG, type);
const readRepo = (below: string, more?: JsonObject): JsonObject =>
  read(`GET /repos/{owner}/{repo}${below}`, REPO, more);

const write = inRepo("write");
const remove = inRepo("delete");
const message = inRepo("send_message");
const permit = inRepo("change_permissions");
const merge = inRepo("merge");
const permitInOrg = inOrg("change_permissions");
const SECRET_SCANNING = 'path.rest.matches("(?i)^[^a-z]*secret[^/]*scanning")';
const REVIEW = write("POST", "/pulls/{pull_number}/reviews", "Review a pull request");
const MOVE_REF = write("PATCH", "/git/refs/{ref*}", "Move a branch or tag", { fields: { force: "boolean" } });
/** Clients call a release's and its assets' own URLs with their key. */
const RELEASE_URLS = { reply_urls: ["upload_url", "url"] };

const mutation = (type: string, title: string, id: string): JsonObject =>
  described(type, title, `body.input.${id}`);

/**
 * Names follow Octokit's. `/repositories/{id}` is left out on purpose: it would reach a repository
 * under a name that no rule knows.
 */
export const github: Preset = {
  url: "https://api.github.com",
  credential: { type: "bearer", secret: "UPSTREAM_GITHUB" },
  dialect: "github",
  assertion: false,
  headers: {
    bind: ["x-github-api-version", "time-zone"],
    pass: ["graphql-features", "x-github-next-global-id"],
  },
  hosts: { uploads: { url: "https://uploads.github.com", credential: true } },
  operations: {
    "repos.read": readRepo("/{rest*}"),
    "secretScanning.readForRepo": splitOff("repos.read", readRepo("/{rest*}"), SECRET_SCANNING, READ_SECRET),
    "repos.get": readRepo(""),
    "repos.getContent": readRepo("/contents/{path*}"),
    "repos.readReleases": readRepo("/releases/{rest*}", RELEASE_URLS),
    // gh asks this before it creates a release. It shows no more than the GET does.
    "repos.checkRelease": read("HEAD /repos/{owner}/{repo}/releases/{rest*}", REPO, {
      formerly: { name: "repos.readReleases", type: "read" },
    }),
    "issues.listForRepo": readRepo("/issues"),
    "issues.get": readRepo("/issues/{issue_number}"),
    "pulls.list": readRepo("/pulls"),
    "pulls.get": readRepo("/pulls/{pull_number}"),
    "orgs.read": read("GET /orgs/{org}/{rest*}", ORG),
    "secretScanning.readForOrg": splitOff(
      "orgs.read",
      read("GET /orgs/{org}/{rest*}", ORG),
      SECRET_SCANNING,
      READ_SECRET,
    ),
    "users.read": read("GET /users/{username}/{rest*}", "path.username.lowerAscii()"),
    "user.read": read("GET /user/{rest*}"),
    "search.read": read("GET /search/{kind}"),
    "rateLimit.get": read("GET /rate_limit"),
    // gh asks this before it searches or runs a workflow. GitHub gives it to anyone.
    "meta.get": read("GET /meta"),

    "issues.create": write("POST", "/issues", "Open an issue"),
    "issues.update": write("PATCH", "/issues/{issue_number}", "Change an issue"),
    "issues.addLabels": write("POST", "/issues/{issue_number}/labels", "Add labels"),
    "issues.removeLabel": write("DELETE", "/issues/{issue_number}/labels/{name}", "Remove a label"),
    "issues.addAssignees": write("POST", "/issues/{issue_number}/assignees", "Assign an issue"),
    "issues.createComment": message("POST", "/issues/{issue_number}/comments", "Comment"),
    "issues.updateComment": message("PATCH", "/issues/comments/{comment_id}", "Change a comment"),
    "issues.deleteComment": remove("DELETE", "/issues/comments/{comment_id}", "Delete a comment"),

    "pulls.create": write("POST", "/pulls", "Open a pull request"),
    "pulls.update": write("PATCH", "/pulls/{pull_number}", "Change a pull request"),
    "pulls.updateBranch": write(
      "PUT",
      "/pulls/{pull_number}/update-branch",
      "Update a pull request's branch",
    ),
    "pulls.requestReviewers": write("POST", "/pulls/{pull_number}/requested_reviewers", "Ask for reviews"),
    "pulls.createReview": REVIEW,
    // An approval and a status can each be all that a merge is waiting for.
    "pulls.approve": splitOff(
      "pulls.createReview",
      REVIEW,
      'body.event != null && body.event.trim().upperAscii() == "APPROVE"',
      described("merge", "Approve a pull request", REPO),
    ),
    "pulls.createReviewComment": message("POST", "/pulls/{pull_number}/comments", "Comment on a change"),
    "pulls.merge": merge("PUT", "/pulls/{pull_number}/merge", "Merge", {
      summary: '"Merge " + target + "#" + path.pull_number',
    }),
    "repos.merge": merge("POST", "/merges", "Merge one branch into another"),

    "repos.createOrUpdateFileContents": write("PUT", "/contents/{path*}", "Commit a file"),
    "repos.deleteFile": remove("DELETE", "/contents/{path*}", "Delete a file"),
    "repos.createCommitStatus": merge("POST", "/statuses/{sha}", "Set a commit's status", WAS_A_WRITE),
    "git.createBlob": write("POST", "/git/blobs", "Store a blob"),
    "git.createTree": write("POST", "/git/trees", "Store a tree"),
    "git.createCommit": write("POST", "/git/commits", "Store a commit"),
    "git.createRef": write("POST", "/git/refs", "Create a branch or tag"),
    "git.updateRef": MOVE_REF,
    "git.forceUpdateRef": splitOff(
      "git.updateRef",
      MOVE_REF,
      'body.force != null && string(body.force).lowerAscii() != "false"',
      described("delete", "Force a branch or tag, dropping its commits", REPO),
    ),
    "git.deleteRef": remove("DELETE", "/git/refs/{ref*}", "Delete a branch or tag"),

    "repos.createRelease": write("POST", "/releases", "Create a release", RELEASE_URLS),
    "repos.updateRelease": write("PATCH", "/releases/{release_id}", "Change a release", RELEASE_URLS),
    "repos.deleteRelease": remove("DELETE", "/releases/{release_id}", "Delete a release"),
    "repos.uploadReleaseAsset": write("POST", "/releases/{release_id}/assets", "Upload a release asset", {
      host: "uploads",
      opaque_body: true,
    }),
    "actions.createWorkflowDispatch": write(
      "POST",
      "/actions/workflows/{workflow_id}/dispatches",
      "Run a workflow",
    ),
    "actions.reRunWorkflow": write("POST", "/actions/runs/{run_id}/rerun", "Run a workflow again"),
    "actions.cancelWorkflowRun": write("POST", "/actions/runs/{run_id}/cancel", "Cancel a workflow run"),

    "repos.createInOrg": inOrg("write")("POST", "/repos", "Create a repository"),
    "repos.createFork": write("POST", "/forks", "Fork a repository"),
    "repos.delete": remove("DELETE", "", "Delete the repository"),
    // Among its settings is who can see the repository.
    "repos.update": permit("PATCH", "", "Change a repository's settings"),
    "repos.transfer": permit("POST", "/transfer", "Give the repository away"),
    "repos.addCollaborator": permit("PUT", "/collaborators/{username}", "Add a collaborator"),
    "repos.removeCollaborator": permit("DELETE", "/collaborators/{username}", "Remove a collaborator"),
    "repos.updateBranchProtection": permit(
      "PUT",
      "/branches/{branch}/protection",
      "Change branch protection",
    ),
    "repos.deleteBranchProtection": permit("DELETE", "/branches/{branch}/protection", "Unprotect a branch"),
    "repos.createDeployKey": permit("POST", "/keys", "Add a deploy key"),
    "repos.createWebhook": permit("POST", "/hooks", "Add a webhook"),
    "actions.createOrUpdateRepoSecret": permit("PUT", "/actions/secrets/{secret_name}", "Set a secret"),
    "orgs.createInvitation": permitInOrg("POST", "/invitations", "Invite to the organisation"),
    "orgs.setMembershipForUser": permitInOrg("PUT", "/memberships/{username}", "Set a member's role"),
    "orgs.removeMember": permitInOrg("DELETE", "/members/{username}", "Remove a member"),
    "teams.addOrUpdateMembershipForUserInOrg": permitInOrg(
      "PUT",
      "/teams/{team_slug}/memberships/{username}",
      "Add to a team",
    ),
  },
  graphql: {
    path: "/graphql",
    // By name, so that a mutation which GitHub adds later is no plain write either.
    types: {
      change_permissions: [
        "*BranchProtectionRule",
        "*Ruleset",
        "*IpAllowList*",
        "updateTeamsRepository",
        "*Collaborator*",
        "*Enterprise*",
        "*MigratorRole",
        "*OrganizationMember*",
        "*VerifiableDomain*",
        "update*Setting",
        "update*Settings",
        "update*Policy",
        "*BypassUsers",
        // Among their settings is who can see the project.
        "updateProject",
        "updateProjectV2",
        "set*InteractionLimit",
        "updateEnvironment",
        "transfer*",
        "*DeployKey",
        "*Invitation",
        "grant*",
        "revoke*",
        "*archiveRepository",
        "*ProjectV2ToTeam",
        "*ProjectV2FromTeam",
        "accessUserNamespaceRepository",
        "*RepositoryCustomProperty",
        "setRepositoryCustomPropertyValues",
      ],
      // A ref can be forced or set to zeros, and a commit can delete files.
      delete: ["delete*", "updateRef", "updateRefs", "createCommitOnBranch", "retireSponsorsTier"],
      merge: [
        "addPullRequestReview",
        "submitPullRequestReview",
        "dismissPullRequestReview",
        "*CheckRun",
        "approveDeployments",
        "createDeployment",
        "createDeploymentStatus",
      ],
      transfer_funds: ["*Sponsorship", "*Sponsorships"],
      send_message: ["add*Comment", "update*Comment", "addPullRequestReviewThread*"],
    },
    operations: {
      "query.repository": { target: '(body.owner + "/" + body.name).lowerAscii()' },
      "mutation.addComment": mutation("send_message", "Comment", "subjectId"),
      "mutation.mergePullRequest": mutation("merge", "Merge", "pullRequestId"),
      "mutation.enablePullRequestAutoMerge": mutation("merge", "Merge when ready", "pullRequestId"),
      "mutation.enqueuePullRequest": mutation("merge", "Queue for merging", "pullRequestId"),
      "mutation.mergeBranch": mutation("merge", "Merge one branch into another", "repositoryId"),
      "mutation.deleteIssue": mutation("delete", "Delete an issue", "issueId"),
      "mutation.deleteIssueComment": mutation("delete", "Delete a comment", "id"),
      "mutation.deleteRef": mutation("delete", "Delete a branch or tag", "refId"),
      "mutation.updateRepository": mutation("change_permissions", "Change settings", "repositoryId"),
      "mutation.updateBranchProtectionRule": mutation(
        "change_permissions",
        "Change branch protection",
        "branchProtectionRuleId",
      ),
      "mutation.deleteBranchProtectionRule": mutation(
        "change_permissions",
        "Unprotect a branch",
        "branchProtectionRuleId",
      ),
    },
  },
};
