/** Our environment without the bearer token, for the programs that run on an agent's behalf. */
export function commandEnvironment(): Record<string, string> {
  const entries = Object.entries(process.env as Record<string, string>);
  return Object.fromEntries(entries.filter(([name]) => name.toUpperCase() !== "TOWLINE_TOKEN"));
}
