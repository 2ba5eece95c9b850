import scriptUrl from "@mermaid-js/tiny/dist/mermaid.tiny.js?url";
import { useData } from "vitepress";
import { defineComponent, h, onMounted, ref, watch } from "vue";

/** The part that we use of the global that Mermaid's prebuilt script sets. */
declare const mermaid: {
  initialize(config: object): void;
  render(id: string, source: string): Promise<{ svg: string }>;
};

let loading: Promise<unknown> | undefined;
let drawings = 0;

function load(): Promise<unknown> {
  loading ??= new Promise((onload, onerror) => {
    document.head.append(
      Object.assign(document.createElement("script"), { src: scriptUrl, onload, onerror }),
    );
  });
  return loading;
}

async function draw(source: string, darkMode: boolean): Promise<string> {
  await Promise.all([load(), document.fonts.ready]);
  const style = getComputedStyle(document.documentElement);
  const value = (name: string): string => style.getPropertyValue(name).trim();
  mermaid.initialize({
    startOnLoad: false,
    theme: "base",
    fontFamily: value("--vp-font-family-base"),
    // Labels wrap, or a phone would have to shrink them past reading.
    sequence: {
      wrap: true,
      width: 170,
      actorMargin: 110,
      height: 44,
      diagramMarginX: 8,
      mirrorActors: false,
    },
    themeVariables: {
      darkMode,
      background: value("--vp-c-bg"),
      primaryColor: value("--vp-c-bg-soft"),
      primaryBorderColor: value("--vp-c-brand-1"),
      primaryTextColor: value("--vp-c-text-1"),
      lineColor: value("--vp-c-text-2"),
      noteBkgColor: value("--vp-c-bg-soft"),
      noteBorderColor: value("--vp-c-border"),
      noteTextColor: value("--vp-c-text-1"),
    },
  });
  return (await mermaid.render(`diagram-${++drawings}`, source)).svg;
}

/** Shows its source until Mermaid has drawn it. Only pages with a diagram load Mermaid. */
export const MermaidDiagram = defineComponent({
  props: { source: { type: String, required: true } },
  setup(props) {
    const { isDark } = useData();
    const svg = ref<string>();
    const redraw = async (): Promise<void> => {
      svg.value = await draw(props.source, isDark.value);
    };
    onMounted(redraw);
    watch(isDark, redraw, { flush: "post" });
    return () =>
      h("figure", { class: "diagram" }, [
        svg.value ? h("div", { innerHTML: svg.value }) : h("pre", props.source),
      ]);
  },
});
