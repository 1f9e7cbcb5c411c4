# npm packages, from the registry that the operator has configured.
configured_in: npm
