# Models and datasets from Hugging Face, by plain downloads.
readers: Hugging Face, and anyone, through a repository's public count of downloads
variables: [HF_HUB_DISABLE_XET=1, HF_HUB_DISABLE_TELEMETRY=1, HF_UPDATE_DOWNLOAD_COUNTS=0]
allow:
  - host: huggingface.co
    access: read
    ports: [443]
    # An old repository's name has one segment, and a newer one's has two.
    grammar: [/*/resolve/**, /*/*/resolve/**, /*/*/*/resolve/**, /*/*/raw/**, /datasets/*/*/raw/**,
              /api/resolve-cache/**, /api/models/*, /api/models/*/*, /api/datasets/*,
              /api/datasets/*/*, /api/spaces/*/*, /api/kernels/*/*, /api/*/**/revision/**,
              /api/*/**/tree/**, /api/*/**/commits/**, /api/*/**/refs, /api/*/**/auth-check,
              /api/models/*/*/discussions, /api/agent-harnesses, "!/api/**/xet-*-token/**"]
    query:
      recursive: ["true", "false", "True", "False"]
      blobs: ["true", "True"]
      securityStatus: ["true", "True"]
      download: ["true", "1"]
      include_prs: ["1"]
      expand: any
      p: any
  - host: datasets-server.huggingface.co
    access: read
    ports: [443]
    grammar: [/info, /parquet]
    query: {dataset: any}
  # The service redirects to what follows.
  - {host: us.aws.cdn.hf.co, access: read, ports: [443], grammar: [/**]}
  - {host: us.gcp.cdn.hf.co, access: read, ports: [443], grammar: [/**]}
  - {host: cdn-lfs.hf.co, access: read, ports: [443], grammar: [/**]}
  - {host: cdn-lfs-us-1.hf.co, access: read, ports: [443], grammar: [/**]}
  - {host: cdn-lfs-eu-1.hf.co, access: read, ports: [443], grammar: [/**]}
  - {host: cas-bridge.xethub.hf.co, access: read, ports: [443], grammar: [/**]}
mirror:
  query:
    recursive: ["true", "false", "True", "False"]
    blobs: ["true", "True"]
    securityStatus: ["true", "True"]
    download: ["true", "1"]
    include_prs: ["1"]
    expand: any
    p: any
mirror_grammar:
  ["{base}/*/resolve/**", "{base}/*/*/resolve/**", "{base}/*/*/*/resolve/**",
   /**api/resolve-cache/**, /**api/models/*, /**api/models/*/*, /**api/datasets/*,
   /**api/datasets/*/*, /**api/spaces/*/*, /**api/kernels/*/*,
   "{base}/api/*/**/revision/**", "{base}/api/*/**/tree/**", "{base}/api/*/**/refs",
   "{base}/api/*/**/commits/**", "{base}/api/*/**/auth-check",
   /**api/models/*/*/discussions, /**api/agent-harnesses, "!/**/xet-*-token/**"]
bases: ["", /artifactory/api/huggingfaceml/*, /repository/*]
