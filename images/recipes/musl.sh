# shellcheck shell=sh
# musl as the C library, with a getent that uses its resolver, run as the user "nobody".
mkdir -p "$1/bin" "$1/etc" "$1/lib"
cp --dereference /lib/ld-musl-*.so.1 "$1/lib"
musl-gcc -x c -o "$1/bin/getent" - <<'END'
#include <netdb.h>
int main(int argc, char **argv)
{
    struct addrinfo *found;
    return argc != 3 || getaddrinfo(argv[2], 0, 0, &found) ? 2 : 0;
}
END
echo 'nobody:x:65534:65534::/:/bin/false' >"$1/etc/passwd"
echo nobody
