import { deleteIcon } from '@jupyterlab/ui-components';
import React from 'react';

import type { Check } from '../../protocol.gen';
import { Button, IconButton } from '../parts/Buttons';
import { Note } from '../parts/Notes';
import { argumentOf, CHECK_FIELDS, makeCheck } from './checkEdits';

interface Props {
  checks: Check[];
  /** Those that were written for other code than the step has now. */
  doubted: Check[];
  onChange: (checks: Check[]) => void;
}

export function CheckEditor({ checks, doubted, onChange }: Props) {
  const replace = (index: number, ...by: Check[]) =>
    onChange([...checks.slice(0, index), ...by, ...checks.slice(index + 1)]);

  return (
    <div className="hdsp-stack" role="group" aria-label="Checks">
      <span className="hdsp-quiet">Checks</span>
      {checks.map((check, index) => (
        <div key={index}>
          <div className="hdsp-checkRow">
            <select
              aria-label={`Kind of check ${index + 1}`}
              value={check.kind}
              onChange={event =>
                replace(index, makeCheck(event.target.value as Check['kind'], argumentOf(check)))
              }
            >
              {[...new Set([...Object.keys(CHECK_FIELDS), check.kind])].map(kind => (
                <option key={kind}>{kind}</option>
              ))}
            </select>
            <IconButton
              icon={deleteIcon}
              label={`Remove check ${index + 1}`}
              onClick={() => replace(index)}
            />
          </div>
          {CHECK_FIELDS[check.kind] && (
            <input
              required
              className="hdsp-checkArgument"
              spellCheck={false}
              aria-label={`Check ${index + 1}`}
              value={argumentOf(check)}
              onChange={event => replace(index, makeCheck(check.kind, event.target.value))}
            />
          )}
          {doubted.includes(check) && (
            <Note tone="warning">The code has changed. Does this check still hold?</Note>
          )}
        </div>
      ))}
      <div className="hdsp-row">
        <Button onClick={() => onChange([...checks, makeCheck('assert', '')])}>Add a check</Button>
      </div>
    </div>
  );
}
