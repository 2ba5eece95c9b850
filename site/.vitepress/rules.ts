// Gives each rule an anchor and its checks, and links every mention of one.
import type Token from "markdown-it/lib/token.mjs";
import type { MarkdownEnv, MarkdownRenderer } from "vitepress";
import { CHECKS_PAGE, checkAnchor, type Manifest, type Rule } from "../build/manifest.js";
import { escapeHtml } from "../build/text.js";

type Rules = Manifest["rules"];

/** Makes tokens, so that VitePress adds the base path to links as it does for any other. */
class Tokens {
  readonly #Token: typeof Token;

  constructor(tokenClass: typeof Token) {
    this.#Token = tokenClass;
  }

  leaf(type: "text" | "html_inline", content: string): Token {
    return Object.assign(new this.#Token(type, "", 0), { content });
  }

  link(inner: Token, attributes: Record<string, string>): Token[] {
    const open = Object.assign(new this.#Token("link_open", "a", 1), { attrs: Object.entries(attributes) });
    return [open, inner, new this.#Token("link_close", "a", -1)];
  }
}

export function ruleLinks(md: MarkdownRenderer, { rules }: Manifest): void {
  // An id with a known prefix is linked even if no rule has it, so that the link check reports it.
  const chapters = new Map(Object.entries(rules).map(([id, { chapter }]) => [prefixOf(id), chapter]));
  const mention = new RegExp(`\\b((?:${[...chapters.keys()].join("|")})-\\d+)\\b`);
  const hrefOf = (id: string): string => `/${rules[id]?.chapter ?? chapters.get(prefixOf(id))}#${id}`;

  md.core.ruler.push("rule-links", (state) => {
    const make = new Tokens(state.Token);
    const linkMentions = (token: Token): Token[] => {
      const link = (id: string, inner: Token): Token[] =>
        make.link(inner, { href: hrefOf(id), class: "rule-ref" });
      if (token.type === "code_inline" && Object.hasOwn(rules, token.content))
        return link(token.content, token);
      if (token.type !== "text") return [token];
      return token.content
        .split(mention)
        .flatMap((part, index) =>
          index % 2 ? link(part, make.leaf("text", part)) : make.leaf("text", part),
        );
    };
    for (const [index, block] of state.tokens.entries()) {
      if (!block.children || state.tokens[index - 1]?.type === "heading_open") continue;
      const stated = statedRule(block.children, rules, (state.env as MarkdownEnv).relativePath);
      let inLink = false;
      block.children = (stated?.rest ?? block.children).flatMap((token) => {
        if (token.type === "link_open" || token.type === "link_close") inLink = token.type === "link_open";
        return inLink ? token : linkMentions(token);
      });
      if (!stated) continue;
      const { id, rule } = stated;
      block.children.unshift(...make.link(make.leaf("text", id), { href: `#${id}`, class: "rule-id", id }));
      block.children.push(...checkLinks(rule, make));
    }
  });
}

function prefixOf(id: string): string {
  return id.replace(/-\d+$/, "");
}

/** The rule that a paragraph states, if it begins with one's id in bold, and the tokens after that. */
function statedRule(tokens: readonly Token[], rules: Rules, page: string) {
  const [open, text, close, ...rest] = tokens.filter(
    ({ type, content }) => type !== "text" || content !== "",
  );
  const id = text?.content ?? "";
  const rule = rules[id];
  const stated = open?.type === "strong_open" && close?.type === "strong_close" && rule?.chapter === page;
  return stated ? { id, rule, rest } : undefined;
}

function checkLinks({ checks }: Rule, make: Tokens): Token[] {
  const links = checks.flatMap((check) => {
    const label = make.leaf("html_inline", `<small>${check.role}</small> ${escapeHtml(check.id)}`);
    const href = `/${CHECKS_PAGE}#${checkAnchor(check)}`;
    return [make.leaf("text", " "), ...make.link(label, { href, title: check.summary })];
  });
  const lead = checks.length > 0 ? "Checks:" : "No check is aimed at this rule.";
  return [
    make.leaf("html_inline", `<span class="rule-checks">${lead}`),
    ...links,
    make.leaf("html_inline", "</span>"),
  ];
}

/** The search indexes by heading, so in the HTML that it reads each rule begins with one. */
export function rulesAsHeadings(html: string): string {
  return html
    .replace(/<span class="rule-checks">.*?<\/span>/g, "")
    .replace(/<a [^>]*class="rule-id"[^>]*>([^<]+)<\/a>/g, '<h6>$1<a href="#$1"></a></h6>');
}
