import React from 'react';

import type { Image, LookView } from '../../protocol.gen';
import { Code } from '../parts/Code';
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

export function Output({ text, figures }: { text: string; figures: Image[] }) {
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
