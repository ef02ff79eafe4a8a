gateway: acme
upstreams:
  git: { preset: git, url: https://github.com } # credential: the secret UPSTREAM_GIT
rules:
  - { id: own-repository, operations: ["git.*"], roles: [coder], when: target == "acme/web", decision: ALLOW }
  - id: main-and-deletions
    operations: [git.push]
    roles: [coder]
    when: target == "acme/web" && body.refs.exists(ref, ref.name == "refs/heads/main" || ref.new.matches("^0+$"))
    decision: REQUIRE_APPROVAL
