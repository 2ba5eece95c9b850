import { defineComponent, h, onMounted, onUnmounted, ref } from "vue";
import markup from "../../playground/playground.html?raw";
import "../../playground/playground.css";

/** Starts the playground in the browser, and stops its worker when the reader leaves the page. */
export const PlaygroundPanel = defineComponent(() => {
  const root = ref<HTMLElement>();
  const leaving = new AbortController();
  onMounted(async () => {
    if (import.meta.env.SSR) return;
    const { startPlayground } = await import("../../playground/main.js");
    if (root.value) await startPlayground(root.value, leaving.signal);
  });
  onUnmounted(() => leaving.abort());
  return () => h("div", { ref: root, class: "playground vp-raw", innerHTML: markup });
});
