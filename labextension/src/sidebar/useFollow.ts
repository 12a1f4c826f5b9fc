import { type UIEvent, useEffect, useLayoutEffect, useRef } from 'react';

import type { RunView } from '../protocol.gen';

const NEAR_THE_END_PX = 24;

/**
 * Props for the scrolling list of runs. It keeps what is happening in view until the person scrolls
 * or clicks there, and resumes when they reach the end or the run moves to another state.
 */
export function useFollow(run: RunView | undefined) {
  const ref = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const latest = useRef(run);
  const follow = () => {
    if (following.current && ref.current && latest.current) {
      reveal(ref.current, latest.current);
    }
  };

  useLayoutEffect(() => {
    following.current = true;
  }, [run?.run_id, run?.state]);
  useLayoutEffect(() => {
    latest.current = run;
    follow();
    if (!run) {
      ref.current!.scrollTop = 0;
    }
  }, [run]);
  useEffect(() => {
    // Rows out of view have only an estimated height, and a closed sidebar has none.
    const observer = new ResizeObserver(follow);
    [ref.current!, ...ref.current!.children].forEach(element => observer.observe(element));
    return () => observer.disconnect();
  }, []);

  const letGo = () => {
    following.current = false;
  };
  const onScroll = ({ currentTarget: list }: UIEvent<HTMLElement>) => {
    const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < NEAR_THE_END_PX;
    following.current ||= atEnd && Boolean(latest.current?.busy);
  };
  return { ref, onScroll, onWheel: letGo, onPointerDown: letGo, onKeyDown: letGo };
}

function reveal(list: HTMLElement, run: RunView): void {
  const last = (selector: string) =>
    [...list.querySelectorAll(`.hdsp-run:last-child ${selector}`)].at(-1);
  const offset = (element: Element, edge: 'top' | 'bottom') =>
    element.getBoundingClientRect()[edge] - list.getBoundingClientRect()[edge];

  const answered = run.entries.at(-1)?.kind === 'agent';
  const toRead = run.state === 'awaiting_approval' && last(answered ? '.hdsp-said' : '.hdsp-plan');
  const toWatch = run.busy && (last('[data-status="running"]') ?? last('.hdsp-entries'));
  if (toRead && !run.busy) {
    list.scrollTop += offset(toRead, 'top') - NEAR_THE_END_PX / 2;
  } else if (toWatch && (run.phase !== 'execute' || toWatch.matches('.hdsp-step'))) {
    list.scrollTop += offset(toWatch, 'bottom') + NEAR_THE_END_PX * 2;
  } else if (!run.busy || run.steps.every(step => step.status !== 'pending')) {
    list.scrollTop = list.scrollHeight;
  }
}
