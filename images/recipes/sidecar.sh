# shellcheck shell=sh
# egress and the witness, for Compose and Kubernetes: the programs that are on PATH, and a busybox.
# They carry their own libraries and loader in /opt/egress, so a copy of that folder runs on any node.
recipes=$(dirname "$0")
command -v egress >/dev/null || { echo "egress is not on PATH. Install it, or add build/release/bin." >&2 && exit 2; }
sh -eu "$recipes/busybox.sh" "$1" >/dev/null
tree=$1/opt/egress
mkdir -p "$tree/bin" "$tree/lib" "$tree/libexec" "$1/usr/bin" "$1/etc/ssl/certs" "$1/run" "$1/tmp"
for program in canary egress egress-canary-cni egress-guard egress-hook egress-proxy egress-runtime; do
    cp "$(dirname "$(command -v egress)")/$program" "$tree/libexec"
    ldd "$tree/libexec/$program" | while read -r name _ path _; do
        case $name in
        /*) cp --dereference "$name" "$tree/bin/loader" ;;
        lib*) cp --dereference "$path" "$tree/lib/$name" ;;
        esac
    done

    cat >"$tree/bin/$program" <<END
#!/bin/sh
# This OpenSSL looks for roots only where the system that built it keeps them.
for roots in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
    [ ! -f \$roots ] || export SSL_CERT_FILE="\${SSL_CERT_FILE:-\$roots}"
done
exec "\${0%/*}/loader" --library-path "\${0%/*}/../lib" "\${0%/*}/../libexec/$program" "\$@"
END
    chmod +x "$tree/bin/$program"
done
for program in canary egress egress-guard; do
    printf '#!/bin/sh\nexec /opt/egress/bin/%s "$@"\n' "$program" >"$1/usr/bin/$program"
    chmod +x "$1/usr/bin/$program"
done
cp "$recipes"/../sidecar/* "$1/usr/bin"
cp /etc/ssl/certs/ca-certificates.crt "$1/etc/ssl/certs"
echo root
