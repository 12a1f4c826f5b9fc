import { Dialog, showDialog } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { addIcon, settingsIcon } from '@jupyterlab/ui-components';
import React from 'react';

import { isOpen } from '../agent';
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
    const open = notebook ? agent.histories.at(notebook).get()?.runs.find(isOpen) : undefined;
    const stopping = open?.busy
      ? 'A run is still at work. It will be stopped, and a step that is running will be interrupted. '
      : 'A run is waiting for you. It will be stopped. ';
    const { button } = await showDialog({
      title: 'Start a new conversation?',
      body:
        (open ? stopping : '') +
        'The agent forgets this conversation. Your cells, variables and files stay as they are, and you can still show and undo the earlier runs.',
      buttons: [
        Dialog.cancelButton(),
        open
          ? Dialog.warnButton({ label: 'Stop it and start anew' })
          : Dialog.okButton({ label: 'Start anew' })
      ],
      defaultButton: open ? 0 : 1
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
