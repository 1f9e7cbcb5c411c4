# shellcheck shell=sh
# No files at all, and a user that no passwd file lists.
echo 65532:65532
