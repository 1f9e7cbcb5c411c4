# Anthropic's Messages API, as its SDKs and Claude Code use it.
readers: Anthropic, and anyone who can see the key's account
variables: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1]
allow:
  - host: api.anthropic.com
    access: write
    ports: [443]
    methods: [GET, HEAD, POST]
    paths: [/v1/messages, /v1/messages/count_tokens, /v1/models, /v1/models/*, /api/hello,
            /api/claude_code/settings, /api/claude_code/policy_limits]
    credential: {env: ANTHROPIC_API_KEY, header: x-api-key, placeholder: sk-ant-api03-egress-placeholder}
    body:
      # The tools that run in the client, and the one that only searches the others.
      - {at: /tools/*/type, allow: [custom, bash_*, text_editor_*, computer_*, memory_*, tool_search_tool_*]}
      - at: /messages/*/content/*/tool/definition/type
        allow: [custom, bash_*, text_editor_*, computer_*, memory_*]
      - {at: /mcp_servers/*/url, deny: ["*"]}
      # An image or a document may be a URL, which the service fetches. Either may be in a tool's
      # result, and a document may hold images.
      - {at: /messages/*/content/*/source/type, deny: [url]}
      - {at: /messages/*/content/*/source/content/*/source/type, deny: [url]}
      - {at: /messages/*/content/*/content/*/source/type, deny: [url]}
      - {at: /messages/*/content/*/content/*/source/content/*/source/type, deny: [url]}
      - {at: /system/*/source/type, deny: [url]}
