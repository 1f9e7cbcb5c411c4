# OpenAI's Responses and Chat Completions APIs, as its SDKs and the Codex CLI use them.
readers: OpenAI, and anyone who can see the key's account
allow:
  - host: api.openai.com
    access: write
    ports: [443]
    methods: [GET, HEAD, POST]
    paths: [/v1/responses, /v1/responses/compact, /v1/responses/input_tokens, /v1/chat/completions,
            /v1/embeddings, /v1/models, /v1/models/*]
    credential: {env: OPENAI_API_KEY, prefix: "Bearer ", placeholder: sk-egress-placeholder,
                 variable: CODEX_API_KEY}
    body:
      # The tools that run in the client, and the one that only searches the others.
      - at: /tools/*/type
        allow: [function, custom, namespace, local_shell, apply_patch, computer*, tool_search, web_search]
      # Without access to the web, a search reads only what OpenAI has already.
      - {at: /tools/*/type, deny: [web_search], unless_false: external_web_access}
      - {at: /tools/*/tools/*/type, allow: [function, custom]}
      - {at: /input/*/tools/*/type, allow: [function, custom, namespace, tool_search]}
      - {at: /input/*/tools/*/tools/*/type, allow: [function, custom]}
      # These search by themselves, and a stored prompt may have any tool.
      - {at: /model, deny: ["*search*"]}
      - {at: /web_search_options, deny: ["*"]}
      - {at: /prompt/id, deny: ["*"]}
      # An image or a file may be a URL, which the service fetches.
      - {at: /input/*/content/*/image_url, allow: ["data:*"]}
      - {at: /input/*/content/*/file_url, deny: ["*"]}
      - {at: /input/*/output/*/image_url, allow: ["data:*"]}
      - {at: /input/*/output/*/file_url, deny: ["*"]}
      - {at: /messages/*/content/*/image_url/url, allow: ["data:*"]}
