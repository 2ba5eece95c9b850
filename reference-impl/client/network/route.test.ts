import { expect, test } from "vitest";
import { chooseRoute } from "./route.js";

const route = (url, env) => chooseRoute(new URL(url), undefined, env);

test.each([
  [{ HTTPS_PROXY: "http://gate:3128" }, "http://gate:3128"],
  [{ https_proxy: "gate:3128", HTTPS_PROXY: "other:1" }, "http://gate:3128"],
  [{ https_proxy: "", HTTPS_PROXY: ' "HTTP://gate:3128/" ' }, "http://gate:3128"],
  [{ HTTPS_PROXY: "https://gate:80" }, "https://gate:80"],
  [{ HTTPS_PROXY: "gate" }, "http://gate:80"],
  [{ HTTPS_PROXY: "[fd00::1]:8080" }, "http://[fd00::1]:8080"],
  [{ ALL_PROXY: "socks5h://gate" }, "socks5://gate:1080"],
  [{ HTTP_PROXY: "gate:3128" }, undefined],
])("with %j, https goes through %s", (env, label) => {
  expect(route("https://agent.example", env).proxy?.label).toBe(label);
});

test.each([
  ["ada:p%40ss@gate:1", "ada", "p@ss"],
  ["http://CORP\\ada:p@s:s#/?100%@gate:1", "CORP\\ada", "p@s:s#/?100%"],
  ["ada@corp.example:pw@gate:1", "ada@corp.example", "pw"],
])("the credentials in %s are read, and stay out of its label", (HTTPS_PROXY, user, password) => {
  const { proxy } = route("https://agent.example", { HTTPS_PROXY });
  expect([proxy.credentials, proxy.label]).toEqual([{ user, password }, "http://gate:1"]);
});

test.each(["ftp://ada:hunter2@gate", "http://ada:hunter2@", "ada:hunter2@gate:port"])(
  "%s is refused without being quoted",
  (HTTPS_PROXY) => {
    expect(() => route("https://agent.example", { HTTPS_PROXY })).toThrow(
      /^HTTPS_PROXY is not a proxy's address(?!.*hunter2)/,
    );
  },
);

test.each([
  ["*", "https://agent.corp.example", true],
  ["corp.example", "https://agent.corp.example", true],
  [".corp.example", "https://corp.example", true],
  ["*.CORP.example", "https://a.b.corp.example.", true],
  ["corp.example", "https://evilcorp.example", false],
  ["corp.example", "https://corpxexample", false],
  ["a.example, b.example;c.example corp.example", "https://corp.example", true],
  ["corp.example:443", "https://corp.example", true],
  ["corp.example:8443", "https://corp.example", false],
  ["https://corp.example/", "https://corp.example", true],
  ["10.0.0.0/8", "https://10.1.2.3", true],
  ["10.0.0.0/8", "https://11.1.2.3", false],
  ["10.*", "https://10.1.2.3", true],
  ["2.3", "https://10.1.2.3", false],
  ["fd00::/8", "https://[fd00::5]", true],
  ["fd00:0::5", "https://[fd00::5]", true],
  ["[fd00::5]:443", "https://[fd00::5]", true],
  ["<local>", "https://buildbox", true],
  ["<local>", "https://corp.example", false],
  [",, ,(", "https://corp.example", false],
])("NO_PROXY=%j and %s: bypassed is %s", (NO_PROXY, url, bypassed) => {
  const { proxy, reason } = route(url, { HTTPS_PROXY: "gate:1", NO_PROXY });
  expect([proxy === undefined, reason.startsWith("NO_PROXY has the entry")]).toEqual([bypassed, bypassed]);
});

test("a server on this machine is not sought through a proxy on another", () => {
  expect(route("http://localhost:7433", { http_proxy: "gate:1" }).proxy).toBeUndefined();
  expect(route("http://localhost:7433", { http_proxy: "127.0.0.1:1" }).proxy.port).toBe(1);
});
