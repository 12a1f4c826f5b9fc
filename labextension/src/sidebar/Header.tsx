import { Dialog, showDialog } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { addIcon, settingsIcon } from '@jupyterlab/ui-components';
import React from 'react';

import { useValue } from '../value';
import { IconButton } from './parts/Buttons';
import { ProblemNote } from './parts/Notes';
import { useServices } from './services';
import { useAttempt } from './useAttempt';

export function Header({ onSetup }: { onSetup: () => void }) {
  const { agent } = useServices();
  const notebook = useValue(agent.notebook);
  const status = useValue(agent.status);
  const { attempt, problem } = useAttempt();

  const reset = async () => {
    const { button } = await showDialog({
      title: 'Start a new conversation?',
      body: 'The agent forgets this one. Your cells, variables and files stay as they are.',
      buttons: [Dialog.cancelButton(), Dialog.okButton({ label: 'Start anew' })]
    });
    if (button.accept && notebook) {
      await agent.api.reset(notebook);
    }
  };

  return (
    <>
      <header className="hdsp-header">
        <h2>Agent</h2>
        <span className="hdsp-quiet" title={notebook ?? ''}>
          {notebook && PathExt.basename(notebook)}
        </span>
        <IconButton
          icon={addIcon}
          label="New conversation"
          disabled={!notebook}
          onClick={() => attempt(reset)}
        />
        <IconButton
          icon={settingsIcon}
          label={status?.model ? `Model: ${status.model}` : 'Model'}
          disabled={!status}
          onClick={onSetup}
        />
      </header>
      <ProblemNote problem={problem} />
    </>
  );
}
