# shellcheck shell=sh
# For runners that use Podman. Its store is the range's own. The range is a user namespace, so to
# Podman this is rootless mode.
# shellcheck source=ci/runners/common.sh
. "$(dirname "$0")/common.sh"
need podman
own=/run/own-podman
export HOME=$own XDG_RUNTIME_DIR=$own XDG_DATA_HOME=$own XDG_CONFIG_HOME=$own CONTAINERS_CONF=$own/containers.conf

podman() {
    command podman --root $own/store --runroot $own/run --tmpdir $own/tmp --storage-driver vfs "$@"
}

# Leaves the image's id in $own/image.
prepare_podman() {
    mount -t tmpfs locks /dev/shm
    mount -t tmpfs caches /var/lib/containers 2>/dev/null || true
    cat >$own/containers.conf <<END
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime_supports_nocgroup = ["crun", "runtime"]
[network]
network_config_dir = "$own"
END
    podman pull --quiet "oci:$CANARY_IMAGE:image" >$own/image
}
