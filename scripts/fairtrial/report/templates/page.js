(() => {
  "use strict";
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const TYPES = { csv: "text/csv", tex: "application/x-tex", svg: "image/svg+xml", pdf: "application/pdf" };

  // Downloads. A picture is its own file; all else is carried gzipped, in base64.
  async function contentOf(link) {
    const picture = !link.dataset.packed;
    const text = picture ? link.closest("figure").querySelector("img").src.split(",")[1] : link.dataset.packed;
    const bytes = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
    if (picture) return new Blob([bytes], { type: "image/png" });
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Blob([await new Response(stream).arrayBuffer()], { type: TYPES[link.download.split(".").pop()] });
  }

  async function download(link) {
    const href = URL.createObjectURL(await contentOf(link));
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  // Sorting: rising, falling, then as it was. Cells without a value stay last.
  const firstOrder = new WeakMap();
  const collator = new Intl.Collator("en", { numeric: true });

  function keyOf(cell) {
    const text = cell.textContent.trim();
    if (!cell.classList.contains("number")) return text || null;
    const number = text.replaceAll("−", "-").replaceAll(",", "").replace("∞", "1e999").match(/-?\d+\.?\d*(e-?\d+)?/);
    return number && Number(number[0]);
  }

  function sortBy(heading) {
    const body = heading.closest("table").tBodies[0];
    if (!firstOrder.has(body)) firstOrder.set(body, [...body.rows]);
    const [order, sign] = { ascending: ["descending", -1], descending: [null, 0] }[heading.ariaSort] ?? ["ascending", 1];
    for (const each of heading.parentNode.cells) each.ariaSort = each === heading ? order : null;
    const rows = firstOrder.get(body).map(row => [keyOf(row.cells[heading.cellIndex]), row]);
    const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
    if (sign) rows.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)));
    body.append(...rows.map(([, row]) => row));
  }

  // Filters. What names no dataset or no method is about all of them, and stays.
  const selects = all(".filters select");

  function filter() {
    const chosen = selects.filter(select => select.value);
    const fits = parts => chosen.every(({ name, value }) => {
      const named = parts.map(part => part.dataset[name]).filter(Boolean);
      return !named.length || named.includes(value);
    });
    for (const part of all(":is([data-dataset], [data-method]):not(td, th)")) part.hidden = !fits([part]);
    for (const table of all(".table table")) {
      const rows = [...table.tBodies[0].rows];
      for (const row of rows) row.hidden = !fits([...row.cells]);
      for (const heading of all("th[data-method]", table)) {
        for (const row of table.rows) row.cells[heading.cellIndex].hidden = !fits([heading]);
      }
      table.closest(".table").hidden = rows.every(row => row.hidden);
    }
    for (const pick of all(".picks p")) pick.hidden = all(".place", pick).every(place => place.hidden);
    // From the inside out, so that a part goes once all that it held has gone.
    for (const part of all(":is(.gallery, .cards, details, .part):not(.interactive *)").reverse()) {
      part.hidden = !fits([part]) || all(":scope > :not(summary, h2, h3, h4, h5, h6)", part).every(each => each.hidden);
    }
    const notice = document.getElementById("filtered");
    notice.hidden = !chosen.length;
    notice.textContent = `Showing only ${chosen.map(select => select.selectedOptions[0].text).join(" and ")}.`
      + " Sentences and figures about the whole study stay as they are.";
  }

  for (const select of selects) {
    select.addEventListener("change", () => {
      filter();
      if (select.name === "dataset" && select.value) for (const fold of all("details.dataset:not([hidden])")) fold.open = true;
    });
  }
  addEventListener("pageshow", () => selects.some(select => select.value) && filter());

  document.addEventListener("click", event => {
    const [link, heading, frame] = [".downloads [download]", ".table th", ".zoom"].map(each => event.target.closest(each));
    if (link) {
      event.preventDefault();
      download(link);
    }
    if (heading) sortBy(heading);
    if (frame) frame.ariaPressed = frame.ariaPressed !== "true";
  });
  document.addEventListener("keydown", event => {
    if (!event.target.matches(".zoom, .table th [role=button]") || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    event.target.click();
  });

  // The navigation marks the section in view, and keeps its link in view too.
  const bar = document.querySelector(".bar"), nav = bar.querySelector("nav"), links = all("a", nav);

  function markSection() {
    const passed = link => document.getElementById(decodeURIComponent(link.hash.slice(1))).getBoundingClientRect().top;
    const current = links.findLast(link => passed(link) < bar.offsetHeight + 40) ?? links[0];
    if (current.ariaCurrent) return;
    for (const link of links) link.ariaCurrent = link === current ? "true" : null;
    nav.scrollLeft = current.offsetLeft - nav.offsetLeft - (nav.clientWidth - current.offsetWidth) / 2;
  }
  addEventListener("scroll", markSection, { passive: true });
  new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);
  markSection();

  let shut = [];
  addEventListener("beforeprint", () => {
    shut.push(...all("details:not([open])"));
    for (const fold of shut) fold.open = true;
  });
  addEventListener("afterprint", () => {
    for (const fold of shut) fold.open = false;
    shut = [];
  });
})();
