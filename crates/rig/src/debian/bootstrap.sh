# Installs Debian with cloud-init, using the debootstrap under $BOOTSTRAP and the mirror $MIRROR.
# Takes the directory, and then more packages.
bootstrap() {
    local target=$1
    shift
    # debootstrap needs wget, which here is curl.
    mkdir bin
    cat >bin/wget <<'END'
#!/bin/bash
[ "$1" = --version ] || exec curl -fsSL -o "${@: -2:1}" "${@: -1}"
END
    chmod +x bin/wget
    # It cannot follow cloud-init's dependency on a virtual package, which python3-cffi-backend provides.
    PATH=$PWD/bin:$PATH DEBOOTSTRAP_DIR=$BOOTSTRAP/usr/share/debootstrap "$BOOTSTRAP/usr/sbin/debootstrap" \
        --keyring "$BOOTSTRAP/usr/share/keyrings/debian-archive-keyring.gpg" --variant minbase \
        --include "$(printf '%s,' "$@")cloud-init,python3-cffi-backend" bookworm "$target" "$MIRROR"
    # An emulated machine takes its time over every megabyte.
    rm -r "$target"/var/cache/apt/archives/*.deb "$target"/var/lib/apt/lists/* \
        "$target"/usr/share/{doc,i18n,info,locale,man}/*
}
