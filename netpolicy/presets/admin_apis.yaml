# Admin APIs that a mirror's grammar could otherwise match. Each entry starts at the root, because
# honest names hold the same words: go asks for /k8s.io/api/storage/v1/@v/list.
# Nexus
- "!/service/rest/**"
- "!/nexus/service/**"
# Artifactory
- "!/artifactory/api/*"
- "!/artifactory/api/security/**"
- "!/artifactory/api/system/**"
- "!/artifactory/api/storage/**"
- "!/artifactory/api/search/**"
- "!/artifactory/api/repositories/**"
- "!/artifactory/api/build/**"
- "!/api/security/**"
- "!/api/system/**"
- "!/api/storage/**"
- "!/api/search/**"
- "!/api/repositories/**"
- "!/api/build/**"
- "!/access/api/**"
# Harbor, Pulp, Azure DevOps and devpi
- "!/api/v2.0/**"
- "!/pulp/api/**"
- "!/**/_apis/**"
- "!/+**"
- "!/**/+api"
# GitLab, whose packages are under /api/v4 too
- "!/api/v4/*"
- "!/api/v4/projects/*/repository/**"
- "!/api/v4/projects/*/jobs/**"
# npm's accounts, and Verdaccio. There is a package named "-", so /-/ cannot be refused whole.
- "!/-/user/**"
- "!/-/org/**"
- "!/-/team/**"
- "!/-/stage/**"
- "!/-/v1/**"
- "!/-/_view/**"
- "!/-/npm/v1/tokens**"
- "!/-/verdaccio/**"
# Others. npm has a package of this name too, under /admin/-/.
- "!/admin/"
- "!/admin/??**"
