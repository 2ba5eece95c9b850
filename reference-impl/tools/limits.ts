/** The most text in one answer to the agent, in UTF-16 code units, not counting the note that says it was cut. */
export const MAX_ANSWER = 65_536;
/** How much of a command's output is reported while it runs. */
export const MAX_STREAMED = 1_048_576;
export const MAX_READ_BYTES = 32 * 2 ** 20;
/** Small enough that the diff of any rewrite fits in a message of the default size. */
export const MAX_CHANGE_BYTES = 4 * 2 ** 20;
