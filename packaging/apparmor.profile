# Lets egress and canary use user namespaces where AppArmor restricts them, as on Ubuntu 24.04.
# It needs AppArmor 4, and it confines nothing.
#
# What they start inherits it. So a workload can make user namespaces of its own, and any local user
# can get one by way of egress run. See docs/install.md.

abi <abi/4.0>,
include <tunables/global>

# One profile for both, so that canary starts egress with no change of profile.
profile egress-canary /usr/{,local/}bin/{egress,canary} flags=(unconfined) {
  userns,

  include if exists <local/egress-canary>
}
