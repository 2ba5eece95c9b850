import type { Agent, EditorSession } from "../server/agent.js";
import { TowlineError } from "../session/errors.js";
import { Completer } from "./completer.js";
import type { Model } from "./model.js";
import { TaskLoop } from "./task-loop.js";

export const DEFAULT_MAX_STEPS = 40;

export interface ManagerOptions {
  readonly model: Model;
  /** A command that has to pass before a task is done. The editor runs it, through its `run_command` tool. */
  readonly check?: string | undefined;
  /** The most replies that one task may ask of the model. A task that needs more fails. The default is 40. */
  readonly maxSteps?: number | undefined;
}

/** An agent that does tasks and completions with a language model. Spread it into `createServer`'s options. */
export function managerAgent({ model, check, maxSteps = DEFAULT_MAX_STEPS }: ManagerOptions): Agent {
  if (!Number.isInteger(maxSteps) || maxSteps < 1)
    throw new TowlineError("invalid_argument", "the step limit is a whole number from 1");
  if (check?.trim() === "") throw new TowlineError("invalid_argument", "the check command is empty");
  const completers = new WeakMap<EditorSession, Completer>();
  const completerOf = (session: EditorSession): Completer => {
    const completer = completers.get(session) ?? new Completer(model, session);
    completers.set(session, completer);
    return completer;
  };
  return {
    task: (request) => new TaskLoop(request, { model, check, maxSteps }).run(),
    complete: ({ session, document, range, signal }) =>
      completerOf(session).complete(document, range, signal),
    onChange: ({ session, document }) => completerOf(session).changed(document),
    onClose: ({ session, document }) => completerOf(session).closed(document),
    onAccept: (acceptance) => completerOf(acceptance.session).accepted(acceptance),
  };
}
