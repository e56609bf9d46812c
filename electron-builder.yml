# `npm run installers` builds for the system that it runs on. docs/desktop.md names the variables that sign.
appId: org.pitcher.desktop
productName: Pitcher
copyright: The Pitcher authors
artifactName: pitcher-${version}-${os}-${arch}.${ext}
extraMetadata:
  main: dist/main/index.js
  productName: Pitcher
  desktopName: pitcher-desktop.desktop
  # Windows shows it as the publisher. The builder ignores a plain string here.
  author: { name: The Pitcher authors }
directories:
  buildResources: assets
  output: release
publish: null
npmRebuild: false

files:
  - dist/main/**
  - dist/window/**
  - dist/bin/**
  - assets/icon.png
  - assets/tray/**
  # ssh2's optional native modules are built for Node, not for Electron, and it works without them.
  - '!**/node_modules/{cpu-features,nan,buildcheck}/**'
  - '!**/*.{node,map}'
# The engine runs from plain files; src/main/root.ts says why.
asarUnpack:
  - package.json
  - dist/bin/**
  - node_modules/**

protocols:
  - name: Pitcher link
    schemes: [pitcher]

electronFuses:
  runAsNode: false
  enableCookieEncryption: true
  enableNodeOptionsEnvironmentVariable: false
  enableNodeCliInspectArguments: false
  enableEmbeddedAsarIntegrityValidation: true
  onlyLoadAppFromAsar: true
  grantFileProtocolExtraPrivileges: false
  # Changing a fuse spoils the signature without which an Apple processor runs nothing.
  resetAdHocDarwinSignature: true

win:
  target: [nsis, msi]
nsis:
  oneClick: false
  perMachine: false
  deleteAppDataOnUninstall: false
  include: assets/installer.nsh
  installerLanguages: [en_US, fr_FR]
msi:
  # As roll-out tools expect. It also names the folder Pitcher, and not after the npm package.
  perMachine: true
  runAfterFinish: false
msiProjectCreated: scripts/extend-msi.js

mac:
  target:
    - target: dmg
      arch: [arm64, x64]
  category: public.app-category.utilities
  hardenedRuntime: true
  extendInfo:
    NSLocalNetworkUsageDescription: Pitcher exchanges files with pumps on your network.

linux:
  target: [AppImage, deb]
  # `pitcher` is the command line's name.
  executableName: pitcher-desktop
  syncDesktopName: true
  category: Network;FileTransfer;Science
  maintainer: The Pitcher authors
  synopsis: Real-time file distribution
# Its homepage is that of package.json, or else the clone's origin on GitHub.
deb:
  packageName: pitcher-desktop
