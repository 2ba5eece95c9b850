export * from "./agent-api.js";
export { type Authenticate, type AuthRequest, type Principal, sharedToken } from "./authenticate.js";
export { type CommandPipeOptions, commandPipe } from "./command-pipe.js";
export { openSqliteDiffLog, type SqliteDiffLogOptions } from "./diff-logs/sqlite.js";
export type { RequestHandler } from "./handler.js";
export type { ListenOptions, TlsOptions } from "./listener.js";
export { createServer, type Server, type ServerOptions } from "./server.js";
