# shellcheck shell=sh
# Debian's own bash, coreutils and curl, with all that they depend on, run as the user "app".
# The files are those of this machine's installed packages, so it needs no mirror and no root.
seen=" "
wanted="base-files bash coreutils dash libc-bin curl"
for _ in 1 2 3 4 5 6 7 8; do
    next=
    for package in $wanted; do
        case $seen in *" $package "*) continue ;; esac
        seen="$seen$package "
        next="$next $package"
    done
    [ -n "$next" ] || break
    # shellcheck disable=SC2086 # a list of words
    wanted=$(dpkg-query --show --showformat '${Pre-Depends},${Depends},' $next 2>/dev/null |
        tr ',' '\n' | sed 's/^ *//; s/[ :].*//')
done

for folder in bin sbin lib lib64; do
    if [ -L "/$folder" ]; then
        mkdir -p "$1/usr/$folder"
        ln -s "usr/$folder" "$1/$folder"
    fi
done
architecture=$(dpkg --print-architecture)
for package in $seen; do
    dpkg-query --listfiles "$package:$architecture" 2>/dev/null ||
        dpkg-query --listfiles "$package" 2>/dev/null || true
done | grep '^/' | grep -Ev '^/usr/share/(doc|info|locale|man)/' | while read -r path; do
    if [ ! -d "$path" ] && [ -r "$path" ]; then echo "$path"; fi
done | xargs -d '\n' cp --parents --no-dereference --force --target-directory "$1"

mkdir -p "$1/home/app" "$1/tmp"
chmod 1777 "$1/tmp"
printf '%s\n' 'root:x:0:0:root:/root:/bin/bash' 'app:x:1000:1000::/home/app:/bin/bash' >"$1/etc/passwd"
printf '%s\n' 'root:x:0:' 'app:x:1000:' >"$1/etc/group"
echo app
