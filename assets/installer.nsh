!include FileFunc.nsh

; Registers pitcher:// links, and keeps the one given as /LINK="..." for the first run.
!macro customInstall
  WriteRegStr SHCTX "Software\Classes\pitcher" "" "URL:Pitcher link"
  WriteRegStr SHCTX "Software\Classes\pitcher" "URL Protocol" ""
  WriteRegStr SHCTX "Software\Classes\pitcher\shell\open\command" "" '"$INSTDIR\${APP_EXECUTABLE_FILENAME}" "%1"'
  ${GetParameters} $R0
  ClearErrors
  ${GetOptions} $R0 "/LINK=" $R1
  ${IfNot} ${Errors}
    WriteINIStr "$INSTDIR\preset.ini" "pitcher" "link" $R1
  ${EndIf}
!macroend

; An upgrade runs the old uninstaller too, and must leave the app starting at login.
!macro customUnInstall
  ${IfNot} ${isUpdated}
    DeleteRegKey SHCTX "Software\Classes\pitcher"
    DeleteRegKey HKCU "Software\Classes\pitcher"
    DeleteRegValue HKCU "Software\Microsoft\Windows\CurrentVersion\Run" "${APP_ID}"
  ${EndIf}
!macroend
