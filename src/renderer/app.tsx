import type { JSX } from 'preact';
import type { Page, Snapshot } from '../contract/views.ts';
import { EditFolder, NewFolder } from './dialogs/folder.tsx';
import { JourneyDialog } from './dialogs/journey.tsx';
import { LoginDialog } from './dialogs/login.tsx';
import { SendDialog } from './dialogs/send.tsx';
import { isDragging } from './dropping.ts';
import { ActivityPage } from './pages/activity.tsx';
import { FoldersPage } from './pages/folders.tsx';
import { HistoryPage } from './pages/history.tsx';
import { ProblemsPage } from './pages/problems.tsx';
import { SettingsPage } from './pages/settings.tsx';
import { Setup } from './pages/setup.tsx';
import { FaultNote } from './parts/form.tsx';
import { Icon, Logo } from './parts/icon.tsx';
import { Sidebar } from './parts/sidebar.tsx';
import { type Dialog, dialog, engineTrouble, page, setup, snapshot, words } from './state.ts';

const PAGES: Record<Page, (props: { now: Snapshot }) => JSX.Element> = {
  activity: ActivityPage,
  // It asks for its own rows, and need not be drawn again for each snapshot.
  history: () => <HistoryPage />,
  folders: FoldersPage,
  problems: ProblemsPage,
  settings: SettingsPage,
};

function OpenDialog({ shown, now }: { shown: Dialog; now: Snapshot }): JSX.Element {
  switch (shown.kind) {
    case 'send':
      return <SendDialog parcel={shown.parcel} now={now} />;
    case 'journey':
      return <JourneyDialog number={shown.number} />;
    case 'new folder':
      return <NewFolder direction={shown.direction} now={now} />;
    case 'folder':
      return <EditFolder name={shown.name} now={now} />;
    case 'login':
      return <LoginDialog connection={shown.connection} />;
  }
}

export function App(): JSX.Element {
  const [now, say] = [snapshot.value, words.value];
  if (!now) {
    return (
      <main class="setup">
        <div class="setup-card centred">
          <Logo size={72} />
          <h1>{say.starting}</h1>
          <FaultNote fault={engineTrouble.value} />
        </div>
      </main>
    );
  }
  if (setup.value) return <Setup key={setup.value} now={now} offered={setup.value.link} />;
  const Shown = PAGES[page.value];
  return (
    <div class="shell">
      <Sidebar now={now} />
      <main class={`page page-${page.value}`} key={page.value}>
        {engineTrouble.value !== undefined && (
          <p class="banner" role="alert">
            {say.engineAway}
          </p>
        )}
        <Shown now={now} />
      </main>
      {dialog.value && <OpenDialog key={dialog.value} shown={dialog.value} now={now} />}
      {isDragging.value && (
        <div class="drop-overlay" aria-hidden="true">
          <Icon name="upload" size={44} />
          {say.send.overlay}
        </div>
      )}
    </div>
  );
}
