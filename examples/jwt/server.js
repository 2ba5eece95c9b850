// A server for the users of an identity provider. After npm run build:
//   JWKS_URL=https://sso.example/keys JWT_ISSUER=https://sso.example JWT_AUDIENCE=towline node examples/jwt/server.js
import { createServer } from "towline/server";
import { jwtAuthenticate } from "./authenticate.js";

const { JWKS_URL, JWT_ISSUER, JWT_AUDIENCE, PORT = "7433" } = process.env;

const server = createServer({
  authenticate: jwtAuthenticate({ jwksUrl: JWKS_URL, issuer: JWT_ISSUER, audience: JWT_AUDIENCE }),
  quotas: { sessionsPerPrincipal: 100, tasksPerPrincipal: 50 },
  task: ({ session, say }) => say(`You are ${session.principal}.`),
});
const { url } = await server.listen({ port: Number(PORT) });
process.once("SIGTERM", () => server.drain());
console.log(`listening on ${url}`);
