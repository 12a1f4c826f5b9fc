import React, { memo } from 'react';

import type { PlanView } from '../../protocol.gen';
import { count, Disclosure, Note, Plain, Warnings } from '../parts/Notes';

/** What to know before approving. Afterwards only the goal stays. */
export const PlanHead = memo(function PlanHead(props: { view: PlanView; atGate: boolean }) {
  const { plan, version, risk, estimate, changes, findings, passed, rehearsal } = props.view;
  const notes = (texts: string[], tone: 'good' | 'warning' | 'plain') =>
    texts.map((text, index) => (
      <Note key={index} tone={tone}>
        <Plain text={text} />
      </Note>
    ));
  const facts = [count(plan.steps.length, 'step'), version > 1 && `version ${version}`];

  return (
    <header className="hdsp-stack hdsp-planHead">
      <h3>{plan.goal}</h3>
      <div className="hdsp-row hdsp-quiet">
        <span className="hdsp-risk" data-risk={risk}>
          {risk} risk
        </span>
        <span>{facts.filter(Boolean).join(' · ')}</span>
      </div>
      {props.atGate && (
        <>
          {changes.length > 0 && (
            <div className="hdsp-callout">
              <strong>What changed</strong>
              {notes(changes, 'plain')}
            </div>
          )}
          {rehearsal && notes([rehearsal], 'plain')}
          <Warnings findings={findings} />
          {notes(plan.risks, 'warning')}
          {plan.assumptions.length > 0 && (
            <Disclosure label={count(plan.assumptions.length, 'assumption')}>
              {notes(plan.assumptions, 'plain')}
            </Disclosure>
          )}
          {passed.length > 0 && (
            <Disclosure label={`${count(passed.length, 'gate check')} passed`}>
              {notes(passed, 'good')}
            </Disclosure>
          )}
          {estimate && <div className="hdsp-quiet">{estimate}</div>}
        </>
      )}
    </header>
  );
});
