import type { Plan, PlanView, Step } from '../../protocol.gen';

/** The command that replaces the plan which the person is looking at. */
function edited({ version, plan }: PlanView, steps: Step[]) {
  return { action: 'edit' as const, plan_version: version, plan: { ...plan, steps } as Plan };
}

export function withStep(view: PlanView, step: Step) {
  return edited(
    view,
    view.plan.steps.map(each => (each.id === step.id ? step : each))
  );
}

export function withoutStep(view: PlanView, id: string) {
  return edited(
    view,
    view.plan.steps.filter(each => each.id !== id)
  );
}

export function withStepMoved(view: PlanView, id: string, by: 1 | -1) {
  const steps = [...view.plan.steps];
  const index = steps.findIndex(each => each.id === id);
  steps.splice(index + by, 0, ...steps.splice(index, 1));
  return edited(view, steps);
}
