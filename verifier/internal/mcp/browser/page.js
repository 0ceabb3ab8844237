// Runs in every document before the page's own scripts.
(() => {
  const native = document.modelContext;

  // Pages written for the earlier drafts use navigator.modelContext, which the
  // browser has dropped. Their tools are handed to the native registry.
  if (native && !navigator.modelContext) {
    const registered = new Map();
    const legacy = {
      registerTool(tool, options = {}) {
        const controller = new AbortController();
        options.signal?.addEventListener("abort", () => controller.abort());
        registered.set(tool.name, controller);
        return native.registerTool(tool, { ...options, signal: controller.signal });
      },
      unregisterTool(name) {
        registered.get(name)?.abort();
        registered.delete(name);
      },
      clearContext() {
        for (const name of [...registered.keys()]) legacy.unregisterTool(name);
      },
      provideContext({ tools = [] } = {}) {
        legacy.clearContext();
        for (const tool of tools) legacy.registerTool(tool);
      },
    };
    Object.defineProperty(navigator, "modelContext", { value: legacy, configurable: true, writable: true });
  }

  const registry = () => [navigator.modelContext, document.modelContext].find((r) => r?.getTools);
  const watched = new WeakSet();
  const shown = (e) => {
    const box = e.getBoundingClientRect();
    return box.width > 0 && box.height > 0 && e.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  };
  const textOf = (e) => (e.matches("input, textarea, select") ? e.value : e.innerText ?? e.textContent).trim();

  // Everything that shows text, as [object, property] pairs, open shadow roots included.
  function* texts(root) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.nodeType === Node.TEXT_NODE) yield [node, "data"];
      else if (node.matches("input:not([type=file]), textarea")) yield* [[node, "value"], [node, "placeholder"]];
      else if (node.matches("iframe, canvas")) node.style.visibility = "hidden";
      else if (node.shadowRoot) yield* texts(node.shadowRoot);
    }
  }

  let found = [];
  let places = [];

  Object.defineProperty(window, "__mcpverify", {
    value: {
      // Null when the page has no WebMCP at all.
      async tools() {
        const r = registry();
        if (!r) return null;
        if (r !== native && !watched.has(r)) {
          watched.add(r);
          r.addEventListener?.("toolchange", () => __mcpverifyChanged(""));
        }
        const tools = (await r.getTools()).map(({ name, title, description, inputSchema, annotations }) => ({
          name,
          title: title || undefined,
          description,
          inputSchema: typeof inputSchema === "string" ? JSON.parse(inputSchema) : inputSchema,
          annotations,
        }));
        return JSON.stringify({ native: r === native, tools });
      },
      // For a polyfill, which takes its input as JSON text.
      async execute(name, input) {
        const r = registry();
        const output = await r.executeTool((await r.getTools()).find((tool) => tool.name === name), input);
        return typeof output === "string" ? output : JSON.stringify(output ?? null);
      },

      forget() { found = []; },
      keep(node) { found.push(node.nodeType === Node.ELEMENT_NODE ? node : node.parentElement); },
      findByTestId(id) { found = [...document.querySelectorAll(`[data-testid="${CSS.escape(id)}"]`)]; },
      // Narrows what was found to what is visible and has the text.
      narrow(text) {
        const visible = found.filter((e) => e && shown(e));
        found = visible.filter((e) => textOf(e).includes(text));
        return { matching: found.map(textOf), visible: visible.map(textOf) };
      },
      // The point to click, or null while the element is disabled or covered.
      aim() {
        const e = found[0];
        e.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
        const box = e.getBoundingClientRect();
        const x = box.left + box.width / 2, y = box.top + box.height / 2;
        const top = e.getRootNode().elementFromPoint(x, y);
        return !e.disabled && (e.contains(top) || top?.closest("label")?.control === e) ? { x, y } : null;
      },
      // Chooses an option, or readies a field for typing.
      focus(value) {
        const e = found[0];
        e.focus();
        if (!e.matches("select")) {
          e.select ? e.select() : getSelection().selectAllChildren(e);
          return "type";
        }
        const option = [...e.options].find((o) => o.value === value || o.label === value);
        if (!option) return "no such option";
        e.value = option.value;
        for (const kind of ["input", "change"]) e.dispatchEvent(new Event(kind, { bubbles: true }));
        return "chosen";
      },

      readTexts() {
        places = [...texts(document.documentElement)];
        return places.map(([node, property]) => node[property]);
      },
      writeTexts(values) {
        places.forEach(([node, property], i) => { if (node[property] !== values[i]) node[property] = values[i]; });
      },
    },
  });
})();
