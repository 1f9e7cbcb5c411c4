# Debian and Ubuntu packages, from the sources that the operator has configured.
configured_in: apt
