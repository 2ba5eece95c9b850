import type { Theme } from "vitepress";
import DefaultTheme from "vitepress/theme";
import { MermaidDiagram } from "./mermaid-diagram.js";
import { PlaygroundPanel } from "./playground-panel.js";
import "./site.css";

export default {
  extends: DefaultTheme,
  enhanceApp({ app }) {
    app.component("MermaidDiagram", MermaidDiagram).component("PlaygroundPanel", PlaygroundPanel);
  },
} satisfies Theme;
