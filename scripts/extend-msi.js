import { readFileSync, writeFileSync } from 'node:fs';

// Hidden keeps the link's secret out of the installer's log.
const PROPERTY = '<Property Id="LINK" Secure="yes" Hidden="yes"/>';

const COMPONENTS = String.raw`
  <Component Id="PresetLink" Guid="6F0B6E0C-52B1-4B53-9C0D-6B1C8E7A41D2">
    <Condition>LINK</Condition>
    <CreateFolder/>
    <IniFile Id="PresetLinkEntry" Action="addLine" Directory="APPLICATIONFOLDER" Name="preset.ini" Section="pitcher" Key="link" Value="[LINK]"/>
  </Component>
  <Component Id="LinkHandler" Guid="B3D0A5C7-1E64-4F0A-8D27-93F5C41E7B68">
    <RegistryKey Root="HKMU" Key="Software\Classes\pitcher">
      <RegistryValue Type="string" Value="URL:Pitcher link" KeyPath="yes"/>
      <RegistryValue Type="string" Name="URL Protocol" Value=""/>
      <RegistryValue Type="string" Key="shell\open\command" Value="&quot;[APPLICATIONFOLDER]Pitcher.exe&quot; &quot;%1&quot;"/>
    </RegistryKey>
  </Component>`;

/** electron-builder's hook. It gives the MSI a LINK property and the pitcher:// handler. */
export default function extendMsi(file) {
  const project = readFileSync(file, 'utf8');
  const group = /<ComponentGroup Id="ProductComponents".*>/;
  if (!group.test(project)) throw new Error(`${file} has no ProductComponents group to add to`);
  writeFileSync(
    file,
    project.replace(group, (opening) => `${PROPERTY}\n${opening}${COMPONENTS}`),
  );
}
