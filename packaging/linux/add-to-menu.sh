#!/bin/sh
# Put FiberStudio into this user's application menu, and let it open projects and volumes.
# Run it again after moving this folder, and with --remove to undo it.
set -eu
here=$(dirname "$(readlink -f "$0")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/fiberstudio.desktop
types=$data/mime/packages/fiberstudio.xml
icon=$data/icons/hicolor/scalable/apps/fiberstudio.svg

if [ "${1:-}" = --remove ]; then
    rm -f "$entry" "$types" "$icon"
else
    install -D -m 644 "$here/desktop/fiberstudio.xml" "$types"
    install -D -m 644 "$here/desktop/fiberstudio.svg" "$icon"
    install -D -m 644 "$here/desktop/fiberstudio.desktop" "$entry"
    # The desktop entry format escapes twice: once for the quotes, once for the line.
    quoted=$(printf %s "$here" | sed -e 's/["`$\\]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
    printf 'Exec="%s/fiberstudio-window" %%F\n' "$quoted" >>"$entry"
fi
update-mime-database "$data/mime"
update-desktop-database "$data/applications"
