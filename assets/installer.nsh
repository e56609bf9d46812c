; Registers pitcher:// links, and keeps the one given as /LINK="..." for the first run.
!macro customInstall
  WriteRegStr SHCTX "Software\Classes\pitcher" "" "URL:Pitcher link"
  WriteRegStr SHCTX "Software\Classes\pitcher" "URL Protocol" ""
  WriteRegStr SHCTX "Software\Classes\pitcher\shell\open\command" "" '"$INSTDIR\${APP_EXECUTABLE_FILENAME}" "%1"'
  ; GetOptions would cut the link at its first slash when a shell has taken the quotes off.
  ${StdUtils.GetParameter} $R1 "LINK" ""
  ${If} $R1 != ""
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
