#!/bin/bash
# Installs custody in every way that it offers, deletes the source, and puts each to work.
# The source is compiled three times: in a clone, there again for an old glibc, and by pip.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
python=${PYTHON:-python3}
tools=$(realpath "${TOOLS:-$here/../../build/tools}")
work=$(mktemp -d -t custody-install.XXXXXX)
prefix="$work/a prefix"
package_is_installed=''
glibc=2.28
command -v micromamba >/dev/null || glibc=''

clean_up() {
    [ -z "$package_is_installed" ] || dpkg --purge custody >/dev/null
    rm -rf "$work"
}
trap clean_up EXIT
trap '((BASH_SUBSHELL)) || echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -o errtrace

unset MAKEFLAGS MFLAGS MAKELEVEL BUILD DESTDIR PREFIX CUSTODY_PROGRAM PYTHONPATH LD_LIBRARY_PATH
export CUSTODY_STATE_DIR=$work/state PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

step() {
    echo "install: $*"
}

# A repository of the working tree as it is, committed or not, and a clone of that.
make_clone() {
    mkdir "$work/origin"
    tar -C "$here/../.." -c --exclude __pycache__ .gitignore Makefile README.md bridge docs helper \
        supervisor teardown tests | tar -C "$work/origin" -x --no-same-owner
    git -C "$work/origin" init --quiet
    git -C "$work/origin" add .
    git -C "$work/origin" -c user.name=test -c user.email=test@example.invalid \
        -c commit.gpgsign=false commit --quiet --no-verify --message snapshot
    git clone --quiet "file://$work/origin" "$work/clone"
    cp "$work/clone/docs/examples/embed.c" "$work"
}

in_clone() {
    make --silent -C "$work/clone" -j"$(nproc)" "$@"
}

check_uninstall() {
    local stage="$work/a stage" root="$work/a stage/opt/it is"
    mkdir -p "$root"/{bin,lib/pkgconfig,share/man/man1,share/empty}
    touch "$root"/{bin/custody-other,lib/libcustody-other.so,share/man/man1/other.1}
    find "$stage" | sort >"$work/before"
    (umask 077 && in_clone install DESTDIR="$stage" PREFIX='/opt/it is')
    test -x "$root/bin/custody"
    test -z "$(find "$root" -newer "$work/before" ! -type l ! -perm -o=r)"
    test -z "$(grep -rlF 'a stage' "$root")"

    in_clone uninstall DESTDIR="$stage" PREFIX='/opt/it is'
    in_clone uninstall DESTDIR="$stage" PREFIX='/opt/it is'
    find "$stage" | sort >"$work/after"
    diff /dev/null <(comm -23 "$work/before" "$work/after")
    diff /dev/null <(find "$stage" \( ! -type d -o -name '*custody*' \) ! -name '*other*')
}

make_deb_without_root() {
    local as_user=()
    if [ "$(id -u)" = 0 ]; then
        chmod o+x "$work"
        chown -R nobody "$work/clone"
        as_user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups
            env HOME="$work/clone" TMPDIR="$work/clone/build")
    fi
    "${as_user[@]}" make --silent -C "$work/clone" deb >/dev/null
    cp "$work"/clone/build/dist/custody_*_"$(dpkg --print-architecture)".deb "$work/custody.deb"
}

check_deb_fields() {
    local depends
    depends=$(dpkg-deb --field "$work/custody.deb" Depends)
    [[ $depends == *'libc6 (>= '*libcap2*'libcurl4t64 | libcurl4'*libyaml-0-2* ]]
    diff /dev/null <(dpkg-deb --contents "$work/custody.deb" | grep -v ' root/root ')
}

use_installed_deb() {
    package_is_installed=yes
    dpkg --install "$work/custody.deb" >/dev/null
    bash "$here/use_program.sh" /usr/bin/custody
    bash "$here/use_library.sh" "$work/embed.c"
    dpkg --purge custody >/dev/null
    package_is_installed=''
    diff /dev/null <(find /usr/{bin,lib,include,share,share/doc} -maxdepth 1 -name '*custody*')
}

use_unpacked_deb() {
    local root=$work/unpacked
    dpkg-deb --extract "$work/custody.deb" "$root"
    bash "$here/use_program.sh" "$root/usr/bin/custody"
    # The static library can only know where the package was meant to go.
    PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_PATH=$root/usr/lib/pkgconfig \
        LD_LIBRARY_PATH=$root/usr/lib bash "$here/use_library.sh" "$work/embed.c" \
        "$root/usr/bin/custody"
}

# Only a machine that is CI's own is changed, and never one that has a custody already.
may_install_deb() {
    [ "${CI:-}" = true ] && [ "$(id -u)" = 0 ] && [ ! -e /usr/bin/custody ] &&
        ! dpkg --status custody >/dev/null 2>&1
}

pip_install() {
    "$python" -m venv --without-pip "$work/$1"
    "$tools/twine/bin/pip" --python "$work/$1/bin/python" install --quiet "${@:2}"
}

check_tag() {
    local tag=${1##*-} said
    said=$("$tools/auditwheel/bin/auditwheel" show "$1" | tr -s ' \n' ' ')
    [[ $tag == manylinux_* && $said == *"following platform tag: \"${tag%.whl}\""* ]] ||
        { echo "$said" >&2 && false; }
}

use_on_old_glibc() {
    local libraries=$tools/glibc-$glibc/root/lib64
    [[ $(echo pypi/*.whl) == *-manylinux_${glibc/./_}_* ]]
    "$libraries/ld-$glibc.so" --library-path "$libraries" "$1" run --quiet --receipt old.json -- \
        sh "$here/leaky_helper.sh" lock </dev/null >/dev/null
    jq -e '.release | .verified and .resources[0].state == "removed"' old.json >/dev/null
}

use_python() {
    bash "$here/use_program.sh" "$work/$1/bin/custody"
    "$work/$1/bin/python" -I -B "$here/use_package.py"
}

# The environment borrows the Inspect that the other tests use, so that pip need not fetch it again.
install_with_inspect() {
    local donor=$tools/inspect/bin/python own=with-inspect/bin/python
    local print_site='import site; print(site.getsitepackages()[0])'
    "$donor" -m venv --without-pip with-inspect
    "$donor" -c "$print_site" >"$("$own" -c "$print_site")/inspect.pth"
    "$own" -m pip install --quiet --no-compile "$(echo pypi/*.whl)[inspect]" "pytest==$PYTEST_VERSION"
}

cd "$work"
make_clone
step 'make install, in a clone'
in_clone install PREFIX="$prefix"
step 'make uninstall, with DESTDIR'
check_uninstall
step 'make wheel'
in_clone wheel PYTHON="$python"
check_tag clone/build/dist/custody-*.whl
step 'make dist'
in_clone dist PYTHON="$python" TOOLS="$tools" GLIBC="$glibc" >dist.log 2>&1 || { cat dist.log && false; }
cp -r clone/build/pypi .
check_tag pypi/*.whl
"$tools/twine/bin/twine" --no-color check --strict pypi/*.whl pypi/*.tar.gz
pip_install from-wheel --no-index pypi/*.whl
step 'make deb'
make_deb_without_root
check_deb_fields
step 'pip, from a git URL'
CUSTODY_WHEEL_BUILD=$work/clone/build pip_install from-git \
    "git+file://$work/origin#subdirectory=bridge/python"
rm -rf clone origin
step 'pip, from the sdist'
CFLAGS=-O0 pip_install from-sdist pypi/*.tar.gz

step 'using what make install put there'
bash "$here/use_program.sh" "$prefix/bin/custody"
PKG_CONFIG_PATH=$prefix/lib/pkgconfig bash "$here/use_library.sh" "$work/embed.c"
bash "$here/check_manual.sh" "$prefix"
"$python" -c 'import ast, sys; ast.parse(sys.stdin.read())' <"$prefix/share/custody/hold.py"
# No later way can pass by finding this copy.
rm -rf "$prefix"

step 'using the .deb, unpacked'
use_unpacked_deb
if may_install_deb; then
    step 'using the .deb, installed'
    use_installed_deb
fi
step 'using the wheel'
use_python from-wheel
if [ -n "$glibc" ]; then
    step "using the wheel's program with glibc $glibc"
    use_on_old_glibc from-wheel/bin/custody
fi
step "using the wheel's pytest plugin and Inspect provider"
install_with_inspect
bash "$here/use_pytest.sh" with-inspect/bin/python
XDG_DATA_HOME=$work/data XDG_CACHE_HOME=$work/cache with-inspect/bin/python -I -B "$here/use_inspect.py"
step 'using what pip built'
use_python from-git
use_python from-sdist
step 'all work'
