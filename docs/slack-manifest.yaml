# The Slack app for deciding in Slack. Put your gateway's origin in request_url, and paste this at
# api.slack.com/apps under "Create New App", "From a manifest". docs/slack.md has the rest.
display_information:
  name: Countersign
  description: Approve or deny what AI agents ask to do.
features:
  bot_user:
    display_name: Countersign
  # For rules with `slack: direct`.
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
oauth_config:
  scopes:
    bot:
      - chat:write
      # To learn who pressed a button, and where to send a direct message.
      - users:read
      - users:read.email
settings:
  interactivity:
    is_enabled: true
    request_url: https://gate.example.com/gate/slack/interactions
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
