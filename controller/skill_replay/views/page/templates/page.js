// Adds the filter, and unfolds the way to a link's target. The page reads the same without it.
"use strict";

const plain = (text) => text.normalize("NFKC").toLowerCase();
const all = (root, selector) => [...root.querySelectorAll(selector)];

// Read on first use, so that a large page opens without it.
function index(section) {
  return all(section, ".group").map((group) => {
    const label = group.querySelector(".sign").textContent;
    const blocks = all(group, ".block").map((block) => ({
      block,
      rows: all(block, ".row").map((row) => {
        const head = `${label} ${row.firstElementChild.textContent}`;
        const pairs = all(row, ".pair").map((pair) => ({ pair, text: plain(`${head} ${pair.textContent}`) }));
        return { row, pairs, text: pairs.length ? "" : plain(`${label} ${row.textContent}`) };
      }),
    }));
    return { group, blocks, wasOpen: group.open };
  });
}

// Shows what has every word, and returns how many rows that is.
function narrow(groups, words) {
  const matches = (text) => words.every((word) => text.includes(word));
  const show = (element, shown) => {
    if (element.hidden === shown) element.hidden = !shown;
    return shown;
  };
  const showRow = ({ row, pairs, text }) =>
    show(row, pairs.length ? pairs.filter((each) => show(each.pair, matches(each.text))).length > 0 : matches(text));
  let total = 0;
  for (const { group, blocks, wasOpen } of groups) {
    let count = 0;
    for (const { block, rows } of blocks) {
      const shown = rows.filter(showRow).length;
      show(block, shown > 0);
      block.classList.toggle("lazy", count >= 30);
      count += shown;
    }
    show(group, count > 0);
    group.open = words.length > 0 || wasOpen;
    for (const pairs of all(group, ".pairs")) show(pairs, [...pairs.children].some((pair) => !pair.hidden));
    for (const rest of all(group, ".rest")) rest.open = rest.firstElementChild.hidden = words.length > 0;
    group.querySelector(".count").textContent = count.toLocaleString("en");
    total += count;
  }
  return total;
}

function addFilter(filter) {
  const input = filter.querySelector("input");
  let groups, rows;
  const apply = () => {
    groups ??= index(filter.parentElement);
    rows ??= all(filter.parentElement, ".row").length;
    const words = plain(input.value).split(/\s+/).filter(Boolean);
    const shown = narrow(groups, words).toLocaleString("en");
    filter.querySelector("output").textContent = words.length ? `${shown} of ${rows.toLocaleString("en")} match` : "";
  };
  input.addEventListener("input", apply);
  filter.hidden = false;
  return () => {
    if (!input.value) return;
    input.value = "";
    apply();
  };
}

const clearers = all(document, ".filter").map(addFilter);

function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  clearers.forEach((clear) => clear());
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  const heading = target.matches("summary + *") ? target.previousElementSibling : target;
  if (heading === target) target.tabIndex = -1;
  heading.scrollIntoView();
  heading.focus({ preventScroll: true });
}

for (const link of all(document, "a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    location.hash = link.hash;
    reveal(link.hash.slice(1));
  });
}
reveal(location.hash.slice(1));
