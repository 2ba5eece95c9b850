import { markup } from "./markup.js";

/** The HTML report's style sheet. A diagram has three lifelines, and a message spans two of them. */
export const STYLE = markup`
:root { color-scheme: light dark; --line: #8885; --ink: light-dark(#1c2128, #e6e9ed); }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; } h2 { margin-top: 2.2rem; } a { color: inherit; }
code, .message { font: 13px/1.4 ui-monospace, monospace; white-space: pre-wrap; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th, td { border: 1px solid var(--line); padding: .25rem .6rem; text-align: left; vertical-align: top; }
th, td.status { white-space: nowrap; }
td.about { font-size: 13px; min-width: 18rem; }
.verdict { padding: .6rem 1rem; border-radius: 6px; font-weight: 600; }
.pass { background: #2da44e30; } .fail { background: #e5342f48; } .warning { background: #e3a00848; }
.harness-error { background: #a04fe048; } .not-applicable, .not-exercised { background: #8882; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .3rem 1rem; }
dt { font-weight: 600; } dd { margin: 0; } dd ol { margin: .2rem 0; }
.diagram { margin: 1rem 0; }
.lanes { display: flex; justify-content: space-between; }
.lanes b { width: 8rem; text-align: center; border: 1px solid; border-radius: 4px; box-sizing: border-box; }
.lanes b:nth-child(2) { position: absolute; left: calc(4rem + (100% - 8rem) * .4 - 4rem); }
.lanes, .message { position: relative; }
.messages { list-style: none; margin: 0 4rem; padding: .4rem 0; border: solid var(--line); border-width: 0 2px;
  background: linear-gradient(var(--line) 0 0) 40% 0 / 2px 100% no-repeat; }
.message { box-sizing: border-box; margin-bottom: .5rem; padding: .1rem .9rem; border-bottom: 1.5px solid; }
.message::after { content: ""; position: absolute; bottom: -5.5px; border: 5px solid transparent; }
.command, .report { width: 40%; } .sent, .received { width: 60%; margin-left: 40%; }
.command::after, .received::after { right: -5px; border-left: 10px solid; }
.report::after, .sent::after { left: -5px; border-right: 10px solid; }
.report, .sent { text-align: right; }
.fault, .message.fail { border: 0; border-radius: 4px; text-align: center; }
.fault { width: 60%; margin-left: 40%; background: #e3a00848; }
.message .route { position: absolute; clip-path: inset(50%); }
`;
