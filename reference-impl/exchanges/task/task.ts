/** One earlier prompt and its answer. */
export interface Turn {
  readonly prompt: string;
  readonly answer: string;
}

/** The result of checking the work. */
export interface Validation {
  readonly passed: boolean;
  /** What was checked, such as a command. */
  readonly check: string;
  readonly output: string;
}
