# CPack runs this on the staged files, to put them as Debian has them.
set(stage ${CPACK_TEMPORARY_DIRECTORY})
set(share ${stage}/usr/share)

# Under /usr, Debian's zsh does not look in site-functions.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)

file(GLOB pages ${share}/man/man*/*)
execute_process(COMMAND gzip --best --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)

# The builder's umask has no say in the package.
execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
