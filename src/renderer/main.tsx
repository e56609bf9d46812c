import { render } from 'preact';
import { App } from './app.tsx';
import { acceptDrops } from './dropping.ts';
import { followEngine, followPrompts } from './state.ts';
import './styles/theme.css';
import './styles/controls.css';
import './styles/pages.css';
import './styles/dialogs.css';
import './styles/journey.css';

render(<App />, document.body);
acceptDrops();
void followEngine();
void followPrompts();
