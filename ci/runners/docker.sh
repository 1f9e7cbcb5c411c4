# shellcheck shell=sh
# For runners that use Docker. The range hides the real host's daemon, so the first call starts one
# of its own there, which ends with the range. The image is then canary:image.
# shellcheck source=ci/runners/common.sh
. "$(dirname "$0")/common.sh"
own=/run/own-docker
export DOCKER_HOST="unix://$own/docker.sock" DOCKER_CONFIG="$own/client"

# start_docker DOCKERD-OPTION...
start_docker() {
    need containerd dockerd docker skopeo
    printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n' \
        >"$own/containerd.toml"
    case $(dockerd --version) in
    *"version 20."*) echo "{\"deprecated-key-path\": \"$own/key.json\"}" ;; # or it writes to /etc
    *) echo '{}' ;;
    esac >"$own/daemon.json"
    setsid containerd --config "$own/containerd.toml" --root "$own/containerd" --state "$own/state" \
        --address "$own/containerd.sock" </dev/null >"$own/containerd.log" 2>&1 &
    await "$own/containerd.log" test -S "$own/containerd.sock"
    # The range is a user namespace, so to Docker this is rootless mode.
    setsid dockerd --rootless --config-file "$own/daemon.json" --containerd "$own/containerd.sock" \
        --data-root "$own/data" --exec-root "$own/exec" --pidfile "$own/pid" --host "$DOCKER_HOST" "$@" \
        </dev/null >"$own/dockerd.log" 2>&1 &
    await "$own/dockerd.log" docker version
    skopeo copy --quiet --dest-daemon-host "$DOCKER_HOST" "oci:$CANARY_IMAGE:image" docker-daemon:canary:image
}
