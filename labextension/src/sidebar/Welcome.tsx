import React, { type ReactNode } from 'react';

import { agentIcon } from '../icons';
import { pickMarkdown } from './files';
import { Button, Icon } from './parts/Buttons';
import { useServices } from './services';

const EXAMPLES = [
  'What data is in this folder?',
  'Check my data for missing values and duplicates',
  'Plot how each numeric column is distributed',
  'Explain what this notebook does'
];

export function Welcome({ children }: { children: ReactNode }) {
  return (
    <div className="hdsp-stack hdsp-welcome">
      <Icon icon={agentIcon} />
      <h3>What shall we find out?</h3>
      <p>You approve the plan, your kernel proves each step, and anything can be undone.</p>
      {children}
    </div>
  );
}

export function Examples({ notebook }: { notebook: string }) {
  const { agent } = useServices();
  const use = (text: string) => {
    agent.changePrompt(notebook, { text });
    agent.summon();
  };
  const run = (plan_markdown: string) =>
    void agent.start(notebook, { mode: 'plan', plan_markdown });
  return (
    <>
      {EXAMPLES.map(example => (
        <Button key={example} onClick={() => use(example)}>
          {example}
        </Button>
      ))}
      <Button look="link" onClick={() => pickMarkdown(run)}>
        Start from a PLAN.md
      </Button>
    </>
  );
}
