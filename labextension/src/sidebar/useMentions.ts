import { type KeyboardEvent, useEffect, useState } from 'react';

import type { Mention } from '../protocol.gen';
import { useServices } from './services';

const MOST_SHOWN = 30;

/** Completes the `@word` that ends at `caret`. `replace` gets the new text and caret. */
export function useMentions(
  notebook: string,
  text: string,
  caret: number,
  replace: (text: string, caret: number) => void
) {
  const { api } = useServices().agent;
  const [known, setKnown] = useState<Mention[]>([]);
  const [position, setPosition] = useState(0);
  const [dismissed, setDismissed] = useState(false);
  const typed = /(?:^|[\s(])@([^\s@]*)$/.exec(text.slice(0, caret))?.[1];
  const active = typed !== undefined;

  useEffect(() => {
    if (active) {
      // Completion is a convenience: without it the name can still be typed.
      api.mentions(notebook).then(setKnown, () => setKnown([]));
    }
  }, [api, notebook, active]);
  useEffect(() => {
    setPosition(0);
    setDismissed(false);
  }, [typed]);

  const matches = active && !dismissed ? matching(known, typed) : [];
  const pick = (mention: Mention) => {
    const head = `${text.slice(0, caret - typed!.length)}${mention.insert} `;
    replace(head + text.slice(caret), head.length);
  };
  const keys: Record<string, () => void> = {
    ArrowDown: () => setPosition((position + 1) % matches.length),
    ArrowUp: () => setPosition((position + matches.length - 1) % matches.length),
    Enter: () => pick(matches[position] ?? matches[0]),
    Tab: () => pick(matches[position] ?? matches[0]),
    Escape: () => setDismissed(true)
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (matches.length && event.key in keys) {
      event.preventDefault();
      keys[event.key]();
    }
  };
  return { matches, position, pick, onKeyDown };
}

/** Names that start with what was typed come before those that only hold it. */
function matching(mentions: Mention[], typed: string): Mention[] {
  const at = (mention: Mention) => mention.insert.toLowerCase().indexOf(typed.toLowerCase());
  return [
    ...mentions.filter(mention => at(mention) === 0),
    ...mentions.filter(mention => at(mention) > 0)
  ].slice(0, MOST_SHOWN);
}
