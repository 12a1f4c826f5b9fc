import React from 'react';

import type { CheckView, Image, LookView, RehearsedStep } from '../../protocol.gen';
import { Code } from '../parts/Code';
import { Note } from '../parts/Notes';
import { Check, DataDiff } from './Evidence';
import { Offers } from './Offers';

/** Code that the agent ran on a copy of the kernel, folded. */
export function Look({ runId, title, look }: { runId: string; title: string; look: LookView }) {
  return (
    <details className="hdsp-disclosure hdsp-look">
      <summary>
        {title}
        {look.remark && <em> · {look.remark}</em>}
      </summary>
      <div className="hdsp-stack">
        <Code code={look.code} />
        <Output text={look.output} figures={look.figures} />
        <Offers runId={runId} offers={look.offers} />
      </div>
    </details>
  );
}

/** What a step that waits for approval did on a copy of the kernel. */
export function Rehearsed({ step, planned }: { step: RehearsedStep; planned: CheckView[] }) {
  return (
    <div className="hdsp-stack" role="group" aria-label="Rehearsal">
      {step.error ? (
        <Note tone="bad">Failed in rehearsal</Note>
      ) : (
        <div className="hdsp-quiet">In rehearsal:</div>
      )}
      <Output text={step.output} figures={step.figures} />
      {step.data_changes.map(change => (
        <DataDiff key={change.name} {...change} />
      ))}
      {(step.checks.length ? step.checks : planned).map((check, index) => (
        <Check key={index} {...check} />
      ))}
    </div>
  );
}

function Output({ text, figures }: { text: string; figures: Image[] }) {
  return (
    <>
      {text && <pre className="hdsp-code hdsp-output">{text}</pre>}
      {figures.map(({ base64 }, index) => (
        <img
          key={index}
          className="hdsp-figure"
          alt="A figure that the code drew"
          src={`data:image/png;base64,${base64}`}
        />
      ))}
    </>
  );
}
