# Models and datasets from Hugging Face, by plain downloads. Set HF_HUB_DISABLE_XET=1.
allow:
  - {host: huggingface.co, access: read, ports: [443]}
  - {host: cdn-lfs.hf.co, access: read, ports: [443]}
  - {host: cdn-lfs-us-1.hf.co, access: read, ports: [443]}
  - {host: cdn-lfs-eu-1.hf.co, access: read, ports: [443]}
  - {host: cas-bridge.xethub.hf.co, access: read, ports: [443]}
