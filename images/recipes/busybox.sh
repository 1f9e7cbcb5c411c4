# shellcheck shell=sh
# This machine's static busybox, run as root.
mkdir "$1/bin" "$1/etc"
cp "$(command -v busybox)" "$1/bin/busybox"
for applet in $(busybox --list); do
    [ -e "$1/bin/$applet" ] || ln -s busybox "$1/bin/$applet"
done
echo 'root:x:0:0:root:/root:/bin/sh' >"$1/etc/passwd"
echo 'root:x:0:' >"$1/etc/group"
echo root
