name: Build

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    # .ci/run installs Debian's servers and browser.
    runs-on: ubuntu-latest
    container:
      image: node:26-bookworm
      options: --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: .ci/run

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          cache: npm
      - run: npm ci

      - name: Build the installers
        if: ${{ !startsWith(github.ref, 'refs/tags/') }}
        run: npm run installers
      - name: Build and sign the installers
        if: ${{ startsWith(github.ref, 'refs/tags/') }}
        run: |
          # electron-builder takes an empty certificate for a wrong one.
          for name in CSC_LINK WIN_CSC_LINK; do [[ -n ${!name} ]] || unset "$name"; done
          npm run installers
        env:
          CSC_LINK: ${{ runner.os == 'macOS' && secrets.CSC_LINK || '' }}
          CSC_KEY_PASSWORD: ${{ secrets.CSC_KEY_PASSWORD }}
          WIN_CSC_LINK: ${{ secrets.WIN_CSC_LINK }}
          WIN_CSC_KEY_PASSWORD: ${{ secrets.WIN_CSC_KEY_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_APP_SPECIFIC_PASSWORD: ${{ secrets.APPLE_APP_SPECIFIC_PASSWORD }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
      - uses: actions/upload-artifact@v7
        with:
          name: installers-${{ runner.os }}
          path: release/pitcher-*

      - name: Install and start the app on Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get install -y ./release/pitcher-*.deb
          PITCHER_APP=/opt/Pitcher/pitcher-desktop xvfb-run -a node --test test/installed/app.test.js
      - name: Install and start the app on macOS
        if: runner.os == 'macOS'
        run: |
          hdiutil attach release/pitcher-*-arm64.dmg -nobrowse -mountpoint mounted
          cp -R mounted/Pitcher.app /Applications/
          PITCHER_APP=/Applications/Pitcher.app/Contents/MacOS/Pitcher node --test test/installed/app.test.js
      - name: Install and start the app on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          $link = 'pitcher://someone:secret@127.0.0.1:8480/'
          $msi = (Get-Item release/pitcher-*.msi).FullName
          Start-Process msiexec -Wait -ArgumentList "/i `"$msi`" /qn LINK=`"$link`""
          if (-not (Select-String -Quiet -SimpleMatch $link "$env:ProgramFiles\Pitcher\preset.ini")) { throw 'The MSI left no link' }
          Start-Process msiexec -Wait -ArgumentList "/x `"$msi`" /qn"
          $folder = "$env:LOCALAPPDATA\Programs\Pitcher"
          Start-Process (Get-Item release/pitcher-*.exe).FullName -Wait -ArgumentList "/S /currentuser /LINK=$link"
          if (-not (Select-String -Quiet -SimpleMatch $link "$folder\preset.ini")) { throw 'The installer left no link' }
          Remove-Item "$folder\preset.ini"
          $env:PITCHER_APP = "$folder\Pitcher.exe"
          node --test test/installed/app.test.js

      - name: Test the rules for paths and names on this system
        run: node --test test/desktop/places.test.js test/unit/config-text.test.js
