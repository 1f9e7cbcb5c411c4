# npm packages, from the registry that the operator has configured.
variables: [npm_config_audit=false, YARN_ENABLE_TELEMETRY=0]
configured_in: npm
mirror_grammar:
  ["{base}/*", "{base}/@*/*", /**.tgz,
   # One version's document, which corepack reads.
   "{base}/*/latest", "{base}/*/*.*.*", "{base}/@*/*/*",
   # GitHub Packages' tarballs have no ending.
   "/download/@*/*/*/*",
   "{base}/-/package/*/dist-tags", "{base}/-/package/@*/*/dist-tags", "{base}/-/ping",
   "{base}/-/npm/v1/keys", /-/npm/v1/attestations/**]
bases:
  - ""                                # Verdaccio, GitHub Packages, a static folder
  - /repository/*                     # Nexus
  - /nexus/repository/*
  - /artifactory/api/npm/*
  - /api/npm/*
  - /api/v4/packages/npm              # GitLab
  - /api/v4/projects/**/packages/npm
  - /api/v4/groups/**/-/packages/npm
  - /**/_packaging/*/npm/registry     # Azure Artifacts
  - /npm
  - /npm/*                            # CodeArtifact
  - /pulp/content/**
  - /*-*/*                            # Google Artifact Registry, if the project's id has a hyphen
lock:
  urls: ["{index}/{name}/-/{basename}-{version}.tgz"]
  # npm and pnpm look for newer versions of themselves.
  once: ["{index}/npm", "{index}/pnpm"]
  indexes: ["{index}/{escaped}"]
