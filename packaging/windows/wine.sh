#!/usr/bin/env bash
# Build the Windows installer on Linux, and check it in a fresh Wine prefix. Arguments go to build.py.
# Needs micromamba and Debian's wine, wine64 and nsis. FOLDER is where build/ and dist/ go; STEPS picks steps.
set -euo pipefail
packaging=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "${FOLDER:-$packaging/..}")
wine_folder=$folder/build/wine
python=$wine_folder/python

export LC_ALL=C.UTF-8 PYTHONUTF8=1 WINEARCH=win64 WINEDEBUG=-all WINEPATH="Z:$python;Z:$python/Library/bin"
export WINEDLLOVERRIDES="mscoree=;mshtml=;winemenubuilder.exe=;ucrtbase=n,b"
# Wine 8 has neither what Qt's Windows plugin needs, nor the processor groups that torch's OpenMP asks for.
export WINEQT_QPA_PLATFORM=${WINEQT_QPA_PLATFORM:-offscreen} KMP_AFFINITY=disabled

# Python under Wine can write to a pipe, but not to a file.
windows() { wine "$@" 2>&1 </dev/null | cat; }

fresh_prefix() {
    export WINEPREFIX=$wine_folder/$1
    rm -rf "$WINEPREFIX"
    windows wineboot --init
    windows winecfg -v win10
    wineserver --wait
    # Windows has this library; Wine's own lacks functions that numpy calls.
    cp --remove-destination "$python/ucrtbase.dll" "$WINEPREFIX/drive_c/windows/system32/"
}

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
        windows "$python/python.exe" "${arguments[@]}"
    fi
done
