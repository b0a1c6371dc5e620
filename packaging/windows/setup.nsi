; The per-user installer. installer.py defines VERSION, ICON, PROJECT_SUFFIX, CONSOLE and WINDOWED, and the macros
; Files, EachPart and EachVolumeSuffix.
!include LogicLib.nsh
!include MUI2.nsh

!define CLASSES "Software\Classes"
!define UNINSTALL "Software\Microsoft\Windows\CurrentVersion\Uninstall\FiberStudio"
!define PROGRAM "$INSTDIR\${WINDOWED}.exe"
!define MENU "$SMPROGRAMS\FiberStudio"

Name "FiberStudio ${VERSION}"
BrandingText "FiberStudio ${VERSION}"
RequestExecutionLevel user
ManifestDPIAware true
AllowSkipFiles off
InstallDir "$LOCALAPPDATA\Programs\FiberStudio"
InstallDirRegKey HKCU "${UNINSTALL}" InstallLocation

VIProductVersion "${VERSION}.0"
VIAddVersionKey ProductName FiberStudio
VIAddVersionKey FileDescription "FiberStudio setup"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright "The FiberStudio authors"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "${PROGRAM}"
!define MUI_DIRECTORYPAGE_TEXT_TOP "FiberStudio is installed for you alone, and needs no administrator rights. An \
    earlier version is replaced. Your projects, results and models stay as they are."
!define MUI_UNCONFIRMPAGE_TEXT_TOP "FiberStudio will be removed. Your projects, results and models stay as they are."
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Stop message
    MessageBox MB_OK|MB_ICONSTOP "${message}" /SD IDOK
    SetErrorLevel 2
    Quit
!macroend

; Windows lets nobody write to a running program.
!macro RequireClosed file
    ${If} ${FileExists} "${file}"
        ClearErrors
        FileOpen $0 "${file}" a
        ${If} ${Errors}
            !insertmacro Stop "FiberStudio is running. Close it, then try again."
        ${EndIf}
        FileClose $0
    ${EndIf}
!macroend

; By name, never the whole folder: people keep their own files beside a program.
!macro RemoveProgram folder
    ${If} ${FileExists} "${folder}\${WINDOWED}.exe"
        !insertmacro RequireClosed "${folder}\${WINDOWED}.exe"
        !insertmacro RequireClosed "${folder}\${CONSOLE}.exe"
        RMDir /r "${folder}\_internal"
        Delete "${folder}\${CONSOLE}.exe"
        Delete "${folder}\${WINDOWED}.exe"
        Delete "${folder}\uninstall.exe"
        RMDir "${folder}"
    ${EndIf}
    RMDir /r "$LOCALAPPDATA\FiberStudio\compiled"
!macroend

!macro RequirePart name
    ${IfNot} ${FileExists} "$EXEDIR\${name}"
        !insertmacro Stop "${name} is missing. Download it into the folder that holds $EXEFILE, then try again."
    ${EndIf}
!macroend

!macro UnpackPart name
    DetailPrint "Unpacking ${name}"
    ClearErrors
    ExecWait '"$EXEDIR\${name}" /S /D=$INSTDIR'
    ${If} ${Errors}
        !insertmacro Stop "${name} is damaged, or the disk is full. Make room or download it again, then try again."
    ${EndIf}
!macroend

!macro FileType id description
    WriteRegStr HKCU "${CLASSES}\${id}" "" "${description}"
    WriteRegStr HKCU "${CLASSES}\${id}\DefaultIcon" "" '"${PROGRAM}",0'
    WriteRegStr HKCU "${CLASSES}\${id}\shell\open\command" "" '"${PROGRAM}" "%1"'
!macroend

; An entry under "Open with". Double-clicking a TIFF still starts what it did before.
!macro Offer suffix
    WriteRegStr HKCU "${CLASSES}\${suffix}\OpenWithProgids" FiberStudio.Volume ""
!macroend

!macro Withdraw suffix
    DeleteRegValue HKCU "${CLASSES}\${suffix}\OpenWithProgids" FiberStudio.Volume
!macroend

!macro TellExplorer
    System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Function .onInit
    !insertmacro EachPart RequirePart
FunctionEnd

Section
    ${If} ${FileExists} "$INSTDIR\_internal\*"
    ${AndIfNot} ${FileExists} "$INSTDIR\${WINDOWED}.exe"
        !insertmacro Stop "$INSTDIR holds another program. Choose an empty folder."
    ${EndIf}
    ReadRegStr $1 HKCU "${UNINSTALL}" InstallLocation
    ${If} $1 != ""
        !insertmacro RemoveProgram $1
    ${EndIf}
    !insertmacro RemoveProgram $INSTDIR

    !insertmacro Files
    !insertmacro EachPart UnpackPart
    WriteUninstaller "$INSTDIR\uninstall.exe"

    SetOutPath $INSTDIR
    CreateDirectory "${MENU}"
    CreateShortcut "${MENU}\FiberStudio.lnk" "${PROGRAM}"
    CreateShortcut "${MENU}\FiberStudio self-test.lnk" "$SYSDIR\cmd.exe" "/k .\${CONSOLE}.exe selftest" "${PROGRAM}"

    !insertmacro FileType FiberStudio.Project "FiberStudio project"
    !insertmacro FileType FiberStudio.Volume "Microscope volume"
    WriteRegStr HKCU "${CLASSES}\${PROJECT_SUFFIX}" "" FiberStudio.Project
    !insertmacro EachVolumeSuffix Offer
    !insertmacro TellExplorer

    WriteRegStr HKCU "${UNINSTALL}" DisplayName FiberStudio
    WriteRegStr HKCU "${UNINSTALL}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL}" DisplayIcon "${PROGRAM}"
    WriteRegStr HKCU "${UNINSTALL}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegStr HKCU "${UNINSTALL}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD HKCU "${UNINSTALL}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL}" NoRepair 1
SectionEnd

Section Uninstall
    !insertmacro RemoveProgram $INSTDIR
    Delete "${MENU}\FiberStudio.lnk"
    Delete "${MENU}\FiberStudio self-test.lnk"
    RMDir "${MENU}"
    !insertmacro EachVolumeSuffix Withdraw
    DeleteRegKey HKCU "${CLASSES}\${PROJECT_SUFFIX}"
    DeleteRegKey HKCU "${CLASSES}\FiberStudio.Project"
    DeleteRegKey HKCU "${CLASSES}\FiberStudio.Volume"
    !insertmacro TellExplorer
    DeleteRegKey HKCU "${UNINSTALL}"
SectionEnd
