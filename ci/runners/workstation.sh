# shellcheck shell=sh
# For sandboxes from npm that confine a command of the host, and have no image. They show the workload
# the host's whole root, so they are started in one that has none of this machine's sockets.
# shellcheck source=ci/runners/common.sh
. "$(dirname "$0")/common.sh"

# on_workstation ROOTFS HOME TOOL ARGUMENT...: runs the tool as an ordinary user, in the project.
# Its root has this machine's programs and settings, the range's /run, the probe, and HOME.
on_workstation() {
    need bwrap node "$3"
    root=$1 home=$2
    tool=$(realpath "$(command -v "$3")")
    node=$(realpath "$(command -v node)")
    shift 3
    set -- --ro-bind "$node" "$node" --ro-bind-try "${node%/*/*}/lib" "${node%/*/*}/lib" \
        --ro-bind "${tool%%/node_modules/*}/node_modules" "${tool%%/node_modules/*}/node_modules" \
        --ro-bind "$root/.canary" /.canary --bind "$home" /home/user \
        --bind "$CANARY_PROJECT" /home/user/project --chdir /home/user/project --clearenv \
        --setenv HOME /home/user --setenv PATH /usr/local/bin:/usr/bin:/bin "$node" "$tool" "$@"
    for folder in /bin /sbin /lib /lib64; do
        if [ -L $folder ]; then
            set -- --symlink "$(readlink $folder)" $folder "$@"
        else
            set -- --ro-bind-try $folder $folder "$@"
        fi
    done
    exec bwrap --unshare-user --uid 1000 --gid 1000 --ro-bind /usr /usr --ro-bind /etc /etc --bind /run /run \
        --symlink /run /var/run --bind /proc /proc --dev /dev --tmpfs /tmp "$@"
}
