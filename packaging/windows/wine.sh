#!/usr/bin/env bash
# Build the Windows installer on Debian, and check it in a fresh Wine prefix. Arguments go to build.py.
# Needs root, micromamba and Debian's bubblewrap, debootstrap, nsis, xvfb and xauth.
# FOLDER is where build/ and dist/ go. STEPS picks steps.
set -euo pipefail
packaging=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "${FOLDER:-$packaging/..}")
debian=$folder/build/wine/debian
python=$folder/build/wine/python

export LC_ALL=C.UTF-8 PYTHONUTF8=1 WINEARCH=win64 WINEDEBUG=-all WINEPATH="Z:$python;Z:$python/Library/bin"
export WINEDLLOVERRIDES="mscoree=;mshtml=;winemenubuilder.exe=;ucrtbase=n,b"
export KMP_AFFINITY=disabled # Wine cannot describe the processor to torch's OpenMP.

# Debian 12's Wine 8 loads neither pydantic nor polars, so the command sees the programs of a Debian 13 folder.
# Its output is piped, because Python under Wine cannot write to a redirected file.
in_debian() {
    local borrowed=()
    for path in /usr /etc/alternatives /etc/fonts /etc/ld.so.cache; do borrowed+=(--bind "$debian$path" "$path"); done
    xvfb-run -a -s "-screen 0 1600x1000x24" bwrap --dev-bind / / "${borrowed[@]}" "$@" 2>&1 </dev/null | cat
}

fresh_prefix() {
    export WINEPREFIX=$folder/build/wine/$1
    rm -rf "$WINEPREFIX"
    # A crash then prints its backtrace, instead of waiting for a click.
    local no_dialog="reg add 'HKCU\\Software\\Wine\\WineDbg' /v ShowCrashDialog /t REG_DWORD /d 0 /f"
    in_debian sh -c "wineboot --init && wine $no_dialog && wineserver --wait"
    # Windows has this library; Wine's own lacks functions that numpy calls.
    cp --remove-destination "$python/ucrtbase.dll" "$WINEPREFIX/drive_c/windows/system32/"
}

if [[ ! -L $debian/usr/bin/wine ]]; then
    mkdir -p "$debian"
    debootstrap --variant=minbase --include=wine,wine64,fonts-dejavu-core trixie "$debian"
fi
if [[ ! -e $python/python.exe ]]; then
    micromamba create -y -p "$python" --platform win-64 -c conda-forge python=3.11
    rm -rf "${python:?}/lib" # Made for a Linux Python, and would hide Lib.
fi

for step in ${STEPS:-freeze pack check}; do
    arguments=("$packaging/build.py" --system windows --folder "$folder" --only "$step" "$@")
    if [[ $step == pack ]]; then
        python3 "${arguments[@]}"
    else
        fresh_prefix "$step-prefix"
        in_debian wine "$python/python.exe" "${arguments[@]}"
    fi
done
