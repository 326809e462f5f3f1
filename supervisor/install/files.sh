#!/bin/sh
# files.sh install|uninstall: both work from one list, so neither can miss a file of the other's.
# install.mk sets the variables.
set -eu

action=$1

# The pages link to them. A folder comes after what is in it.
examples() {
    find docs/examples -depth -type "$1" ! -path '*/__pycache__*'
}

each_file() {
    file 755 "$BUILD/custody" "$BINDIR/custody"
    if [ "$STATIC" = yes ] || [ "$action" = uninstall ]; then
        file 755 "$BUILD/custody-static" "$BINDIR/custody-static"
    fi
    file 644 "$BUILD/$SONAME" "$LIBDIR/$SONAME"
    link "$SONAME" "$LIBDIR/libcustody.so"
    file 644 "$BUILD/libcustody.a" "$LIBDIR/libcustody.a"
    file 644 supervisor/lib/custody.h "$INCLUDEDIR/custody.h"
    made "$LIBDIR/pkgconfig/custody.pc" describe_library
    file 644 bridge/agentenv/hold.py "$DATADIR/custody/hold.py"
    file 755 docs/examples/conformance.sh "$DATADIR/custody/conformance.sh"
    file 755 docs/examples/folder_backend.py "$DATADIR/custody/folder_backend.py"
    made "$MANDIR/man1/custody.1" sh docs/man/make_page.sh 1 "$VERSION" "$BUILD/custody"
    made "$MANDIR/man3/custody.3" sh docs/man/make_page.sh 3 "$VERSION" supervisor/lib/custody.h
    made "$DATADIR/bash-completion/completions/custody" "$BUILD/custody" completion bash
    made "$ZSHDIR/_custody" "$BUILD/custody" completion zsh
    made "$DATADIR/fish/vendor_completions.d/custody.fish" "$BUILD/custody" completion fish
    for page in README.md docs/*.md docs/*.json $(examples f); do
        file 644 "$page" "$DATADIR/doc/custody/$page"
    done
}

# As pkg-config reads a path.
escaped() {
    printf '%s\n' "$1" | sed 's/[\\ "'\''#]/\\&/g'
}

# Outside the loader's own folders a program needs a run path, or pkg-config alone would not do.
describe_library() {
    case $LIBDIR in
    /lib* | /usr/lib*) run_path= ;;
    *) run_path=" -Wl,-rpath,\${libdir}" ;;
    esac
    cat <<END
prefix=$(escaped "$PREFIX")
libdir=$(escaped "$LIBDIR")
includedir=$(escaped "$INCLUDEDIR")

Name: custody
Description: Run a command, or hold a helper up, so that nothing outlives it
Version: $VERSION
Cflags: -I\${includedir}
Libs: -L\${libdir}$run_path -lcustody
Libs.private: -ldl -pthread
END
}

if [ "$action" = install ]; then
    umask 022
    file() { install -D -m "$1" "$2" "$DESTDIR$3"; }
    link() { ln -sfn "$1" "$DESTDIR$2"; }
    # Made here, so that `sudo make install` leaves nothing of root's in the build folder.
    made() {
        target=$1
        shift
        text=$("$@")
        printf '%s\n' "$text" | file 644 /dev/stdin "$target"
    }
    each_file
else
    file() { rm -f "$DESTDIR$3"; }
    link() { rm -f "$DESTDIR$2"; }
    made() { rm -f "$DESTDIR$1"; }
    each_file
    # Only the folders named after custody: the others may have been there before.
    for folder in custody $(examples d | sed 's|^|doc/custody/|') doc/custody/docs doc/custody; do
        [ ! -d "$DESTDIR$DATADIR/$folder" ] ||
            rmdir --ignore-fail-on-non-empty "$DESTDIR$DATADIR/$folder"
    done
fi
