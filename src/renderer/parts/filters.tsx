import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { FilterRule, FolderForm } from '../../contract/requests.ts';
import { plain } from '../../words/names.ts';
import { useAnswer } from '../asking.ts';
import { call } from '../host.ts';
import { words } from '../state.ts';
import { FaultNote, Field, Select, Switch } from './form.tsx';
import { Icon } from './icon.tsx';

const EXAMPLES: Record<FilterRule['kind'], string> = { name: '*.nc', sender: 'alice', regex: '.*/radar/.*' };

export function Filters({
  form,
  onChange,
}: {
  form: FolderForm;
  onChange: (part: Partial<FolderForm>) => void;
}): JSX.Element {
  const say = words.value.folders;
  const { rules } = form;
  const kinds = (['name', 'sender', 'regex'] as const)
    .filter(
      (kind) => kind !== 'sender' || form.direction === 'receive' || rules.some((rule) => rule.kind === kind),
    )
    .map((kind) => [kind, say.kinds[kind]] as const);
  // "Take *.nc" is meant as "only those", so the first such rule turns the rest off, and the last one on.
  const setRules = (next: FilterRule[]): void => {
    const [took, takes] = [rules, next].map((list) => list.some(({ accept }) => accept));
    onChange({ rules: next, ...(took !== takes && { acceptUnmatched: !takes }) });
  };
  return (
    <fieldset>
      <legend>{say.filter}</legend>
      {rules.map((rule, index) => {
        const title = say.rule(index + 1);
        const change = (part: Partial<FilterRule>): void => setRules(rules.with(index, { ...rule, ...part }));
        return (
          <div class="beside rule" key={index}>
            <Select
              label={`${title}, ${say.action}`}
              value={rule.accept ? 'take' : 'skip'}
              options={[
                ['take', say.take],
                ['skip', say.skip],
              ]}
              onChange={(action) => change({ accept: action === 'take' })}
            />
            <Select
              label={`${title}, ${say.kind}`}
              value={rule.kind}
              options={kinds}
              onChange={(kind) => change({ kind })}
            />
            <input
              aria-label={`${title}, ${say.pattern}`}
              required
              spellcheck={false}
              placeholder={EXAMPLES[rule.kind]}
              value={rule.pattern}
              onInput={(event) => change({ pattern: event.currentTarget.value })}
            />
            <button
              type="button"
              class="bare"
              aria-label={`${words.value.remove}: ${title}`}
              onClick={() => setRules(rules.toSpliced(index, 1))}
            >
              <Icon name="cross" size={16} />
            </button>
          </div>
        );
      })}
      {rules.length > 0 && <p class="hint">{say.filterHint}</p>}
      <button
        type="button"
        class="link"
        onClick={() => setRules([...rules, { accept: true, kind: 'name', pattern: '' }])}
      >
        <Icon name="plus" size={15} />
        {say.addRule}
      </button>
      {(rules.length > 0 || !form.acceptUnmatched) && (
        <Switch
          label={say.unmatched}
          checked={form.acceptUnmatched}
          onChange={(acceptUnmatched) => onChange({ acceptUnmatched })}
        />
      )}
    </fieldset>
  );
}

function Verdict({ taken }: { taken: boolean }): JSX.Element {
  const say = words.value.folders;
  return (
    <span
      class={`verdict ${taken ? 'good' : 'quiet'}`}
      role="img"
      aria-label={taken ? say.taken : say.skipped}
    >
      <Icon name={taken ? 'check' : 'minus'} size={15} />
    </span>
  );
}

export function FilterPreview({ name, form }: { name: string | undefined; form: FolderForm }): JSX.Element {
  const say = words.value.folders;
  const [sample, setSample] = useState('');
  const { value: preview, fault } = useAnswer(
    () => call('previewFolder', { name, form, sample }),
    [form, sample],
    {
      afterMs: 150,
    },
  );
  return (
    <section class="preview" aria-label={say.preview}>
      <h3 aria-live="polite">{preview?.total ? say.matches(preview.matched, preview.total) : say.preview}</h3>
      <FaultNote fault={fault} />
      <div class="preview-files">
        {preview?.total === 0 && <p class="hint">{say.noSamples}</p>}
        <ul tabIndex={0} aria-label={say.preview}>
          {preview?.files.map(({ relPath, taken }) => (
            <li key={relPath} class={taken ? undefined : 'skipped'}>
              <Verdict taken={taken} />
              <span>{plain(relPath)}</span>
            </li>
          ))}
        </ul>
      </div>
      <Field label={say.sample} value={sample} onChange={setSample}>
        {preview?.sampleTaken !== undefined && <Verdict taken={preview.sampleTaken} />}
      </Field>
    </section>
  );
}
