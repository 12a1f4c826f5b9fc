import React from 'react';

import { Button } from './parts/Buttons';
import { useServices } from './services';

const AT_A_TIME = 30;

/** Offers the runs that the server has not sent: older ones, and those of earlier conversations. */
export function EarlierRuns(props: { notebook: string; shown: number; hidden: number }) {
  const { agent } = useServices();
  const { notebook: path, shown, hidden } = props;
  const more = Math.min(hidden, AT_A_TIME);
  const amount = more < hidden ? `${more} of ${hidden}` : more;
  return hidden > 0 ? (
    <div className="hdsp-earlier">
      <Button
        look="link"
        onClick={() => agent.socket.send({ type: 'show_runs', path, count: shown + more })}
      >
        Show {amount} earlier {hidden === 1 ? 'run' : 'runs'}
      </Button>
    </div>
  ) : null;
}
