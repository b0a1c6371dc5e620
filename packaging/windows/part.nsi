; The files that do not fit into setup.exe, which runs this with the folder to unpack them into.
RequestExecutionLevel user
SilentInstall silent
AllowSkipFiles off

Section
    StrCmp $INSTDIR "" 0 +2
        Abort
    !insertmacro Files
SectionEnd
