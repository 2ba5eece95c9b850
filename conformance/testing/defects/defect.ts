/** One way to break one rule. `Wrapping` is how a subject of its role is changed from outside. */
export interface Defect<Wrapping> {
  /** Unique among its role's defects. `odd-client.js NAME` or `odd-server.js NAME` runs the subject. */
  readonly name: string;
  /** The rule that the suite has to fail it under. */
  readonly rule: string;
  /** The check that catches it, on `direct` at the default effort. */
  readonly check: string;
  /** What the subject does wrong, in one line. */
  readonly description: string;
  /** Called once, in the subject's process, before it starts. */
  apply(): Wrapping | Promise<Wrapping>;
}
